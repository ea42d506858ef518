# Compares R's problem with selparity's, and caches the outcome for the calls that follow.

problem_cache <- new.env()

# Returns R's problem for `batch$key`, or the error that prevents one, or NULL on a cache miss.
# selparity's values (`batch$candidate`) are only compared: no fit ever uses them.
get_cached_problem <- function(batch) {
  if (is.null(batch$inputs)) {
    return(if (identical(problem_cache$key, batch$key)) problem_cache$problem)
  }
  rm(list = ls(problem_cache), envir = problem_cache)
  problem_cache$problem <- tryCatch(
    attach_holdout(verify_problem(suppressWarnings(read_inputs(batch$shared, batch$inputs)), batch), batch),
    error = function(error) {
      if (inherits(error, c("refusal", "packageNotFoundError"))) return(error)
      simpleError(paste("R cannot read the data:", conditionMessage(error)))
    }
  )
  problem_cache$key <- batch$key
  problem_cache$problem
}

# For engines that do not call `fit_batch`. Returns NULL on a cache miss.
verify_batch <- function(batch) {
  if (is.null(problem <- get_cached_problem(batch))) return(NULL)
  capture_outcome(if (inherits(problem, "error")) stop(problem) else list())
}

verify_problem <- function(problem, batch) {
  reject <- function(...) refuse("data_mismatch", sprintf(...))
  candidate <- c(batch$shared, batch$candidate)
  candidate$x <- decode_matrix(candidate$x)
  if (nrow(problem$x) != nrow(candidate$x)) {
    rows <- list(problem$kept_rows, candidate$kept_rows)
    reject(
      "R keeps %d rows and selparity %d; the first that only one keeps is row %d",
      nrow(problem$x), nrow(candidate$x), min(setdiff(do.call(union, rows), do.call(intersect, rows)))
    )
  }
  for (part in c("terms", "columns")) {
    index <- find_different_name(problem[[part]], candidate[[part]])
    if (!is.na(index)) {
      reject(
        "R reads the %s as %s; selparity as %s", part,
        format_names(problem[[part]], index), format_names(candidate[[part]], index)
      )
    }
    problem[part] <- list(candidate[[part]])
  }
  colnames(problem$x) <- problem$columns
  if (!identical(as.integer(problem$assign), as.integer(candidate$assign))) {
    reject("R and selparity assign the columns to different terms")
  }
  if (problem$intercept != candidate$intercept) reject("only one of R and selparity has an intercept")
  compare_values <- function(label, reference, candidate) {
    if (is.null(reference) != is.null(candidate)) reject("only one of R and selparity has %s", label)
    if (length(rows <- find_different_values(reference, candidate))) {
      reject(
        "R and selparity read different values for %s in %d of %d rows, first in row %d",
        label, length(rows), nrow(problem$x), problem$kept_rows[rows[1]]
      )
    }
  }
  labels <- c(
    y = "the response", trials = "the trials", events = "the event status",
    weights = "the weights", offset = "the offset", strata = "the strata", folds = "the folds",
    starts = "the start times", clusters = "the clusters"
  )
  # glm codes the only level in use as 0, and selparity keeps its position among the levels.
  is_constant <- function(y) all(y == 0) || all(y == 1)
  if (get_family(problem)$accepts_factor && is_constant(problem$y) && is_constant(candidate$y)) {
    labels <- labels[-1]
  }
  for (part in names(labels)) {
    values <- list(problem[[part]], candidate[[part]])
    # Only the grouping of the rows matters, not the numbers of the groups.
    if (part %in% c("strata", "clusters", "folds")) values <- lapply(values, function(codes) {
      if (!is.null(codes)) match(codes, unique(codes))
    })
    compare_values(labels[[part]], values[[1]], values[[2]])
  }
  compared <- seq_along(problem$columns)
  if (is_sparse(problem$x)) { # extracting every column would take time proportional to the cells
    compared <- unique(get_entry_columns(Matrix::drop0(problem$x - candidate$x)))
  }
  for (j in compared) {
    compare_values(paste("column", problem$columns[j]), problem$x[, j], candidate$x[, j])
  }
  problem
}

# Returns the first index at which the names differ, or NA. Collation equates Unicode forms.
find_different_name <- function(reference, candidate) {
  count <- max(length(reference), length(candidate))
  names <- lapply(list(reference, candidate), function(names) {
    gsub("[`\\\\]", "", as.character(names))[seq_len(count)]
  })
  match(FALSE, (names[[1]] <= names[[2]] & names[[1]] >= names[[2]]) %in% TRUE)
}

format_names <- function(names, index) {
  shown <- abs(seq_along(names) - index) <= 3
  if (!any(shown)) return("none")
  toString(c(if (!shown[1]) "...", names[shown], if (!shown[length(shown)]) "..."))
}

# Returns the rows that differ by more than rounding: R's parser may be one ulp off, and poly()
# and scale() sum in another order. The median deviation keeps an outlier from widening the bound.
find_different_values <- function(reference, candidate) {
  if (identical(reference, candidate)) return(integer())
  excess <- abs(reference - candidate) - 1e-14 * abs(reference)
  excess[!is.finite(excess)] <- Inf
  if (all(excess <= 0)) return(integer())
  which(excess > 1e-9 * mad(unique(reference[is.finite(reference)]), constant = 1) | excess == Inf)
}
