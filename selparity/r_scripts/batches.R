# One method on many problems, with the results stacked for Python.

# Returns NULL if the batch names a problem that this process has not cached.
fit_batch <- function(batch, method, options) {
  if (!is.null(batch$key) && is.null(batch$shared <- get_cached_problem(batch))) return(NULL)
  fits <- map_problems(batch, function(problem) {
    loaded <- length(loadedNamespaces())
    fit <- capture_outcome(fit_method(problem(), method, options))
    # Loading a package is no part of a method's time, so a short fit that did so is timed again.
    if (length(loadedNamespaces()) > loaded && fit$seconds < 3) {
      fit <- capture_outcome(fit_method(problem(), method, options))
    }
    fit
  })
  stack_fits(fits)
}

# Calls the function named `name` on the one problem of a batch; NULL as for fit_batch.
describe_problem <- function(batch, name, arguments) {
  if (!is.null(batch$key) && is.null(batch$shared <- get_cached_problem(batch))) return(NULL)
  map_problems(batch, function(problem) suppressWarnings(do.call(name, c(list(problem()), arguments))))
}

# `work` gets a function that builds the problem, so that it can catch what that signals.
map_problems <- function(batch, work) {
  parent <- batch$shared
  if (is.list(parent$x)) parent$x <- decode_matrix(parent$x)
  if (!is.null(parent$row_ids)) parent$groups <- number_groups(parent$row_ids)
  lapply(seq_along(batch$seeds), function(i) {
    on.exit(report_progress())
    work(function() {
      if (inherits(parent, "error")) stop(parent)
      if (is.null(batch$stacked)) {
        problem <- if (is.null(batch$rows)) parent else take_rows(parent, batch$rows[, i])
      } else {
        problem <- c(batch$shared, lapply(batch$stacked, function(values) values[, i]))
        dim(problem$x) <- c(length(problem$y), length(problem$columns))
        problem$groups <- number_groups(problem$row_ids)
      }
      if (is.null(colnames(problem$x))) colnames(problem$x) <- problem$columns
      problem$seed <- batch$seeds[i]
      problem
    })
  })
}

# Evaluates a fit, and records how it ended, its warnings and its CPU time.
capture_outcome <- function(fit) {
  warnings <- character()
  keep <- function(warning) {
    warnings <<- union(warnings, trimws(conditionMessage(warning)))
    tryInvokeRestart("muffleWarning")
  }
  start <- read_clocks()
  outcome <- tryCatch(
    c(withCallingHandlers(fit, warning = keep), status = "ok"),
    error = function(error) {
      if (inherits(error, "packageNotFoundError")) stop(error) # a setup error, not a failed fit
      status <- if (inherits(error, "refusal")) error$status else "failed"
      list(status = status, message = conditionMessage(error))
    }
  )
  # R's CPU clock ticks in milliseconds, which many fits never reach; the wall clock is finer.
  c(outcome, list(warnings = warnings, seconds = max(0, min(read_clocks() - start + c(0.002, 0)))))
}

read_clocks <- function() c(cpu = sum(proc.time()[1:2]), wall = unclass(Sys.time()))

# Each part becomes the values of all fits end to end, with each fit's count of them.
stack_fits <- function(fits) {
  stack <- function(records, names = unique(unlist(lapply(records, base::names)))) {
    sapply(names, simplify = FALSE, function(name) {
      values <- lapply(records, `[[`, name)
      list(values = unlist(values, use.names = FALSE), counts = lengths(values))
    })
  }
  part <- function(name) lapply(fits, `[[`, name)
  plain <- c(
    "status", "message", "warnings", "seconds", "notes",
    "classes", "intercept", "slopes", "selected", "lambda", "shrinkage"
  )
  list(
    fits = stack(fits, plain),
    steps = stack(part("steps")),
    extras = stack(part("extras")),
    details = if (length(fits) == 1) fits[[1]]$details
  )
}
