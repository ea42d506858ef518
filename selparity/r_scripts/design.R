# R's own reading of a table and a formula, so that a check tests selparity's reading too.

# `problem` has a `formula` and a `table`, and may have `weights` and `folds` for each row of the
# table. `dot_columns` are the columns that `.` stands for; by default, all.
build_design <- function(problem) {
  formula <- problem$formula
  if (is.character(formula)) formula <- str2lang(formula)
  specials <- c(get_family(problem)$get_formula_functions(), get_spline_functions(formula))
  formula <- eval(formula, list2env(specials, parent = asNamespace("stats")))
  if (is.null(problem$dot_columns)) problem$dot_columns <- names(problem$table)
  blocks <- split_formula(formula, problem)
  parts <- lapply(blocks$formulas, read_formula, problem, blocks$complete)
  whole <- parts[[1]]
  whole[c("table", "formula", "dot_columns")] <- NULL
  if (length(parts) == 1) return(whole)

  gather <- function(name) lapply(parts, `[[`, name)
  whole$x <- do.call(cbind, gather("x"))
  whole$columns <- colnames(whole$x)
  whole$terms <- unlist(gather("terms"))
  whole$assign <- rep(seq_along(whole$terms), unlist(lapply(gather("assign"), tabulate)))
  whole$variables <- NULL
  whole
}

# terms() takes minutes over thousands of columns, so a long sum of plain names is read in blocks.
# `complete` is NA in the rows that any of those names drops, so that each block drops them.
split_formula <- function(formula, problem, block_size = 100) {
  unsplit <- list(formulas = list(formula))
  if (isTRUE(problem[["has_holdout"]])) return(unsplit) # it needs the terms of the whole model
  summands <- removed <- list()
  rest <- formula[[3]]
  while (length(rest) == 3 && deparse1(rest[[1]]) %in% c("+", "-")) {
    if (identical(rest[[1]], quote(`+`))) {
      summands[[length(summands) + 1]] <- rest[[3]]
    } else {
      removed[[length(removed) + 1]] <- rest[[3]]
      if (!all(vapply(summands, is_special_term, NA))) return(unsplit)
    }
    rest <- rest[[2]]
  }
  summands <- rev(c(summands, rest))
  special <- vapply(summands, is_special_term, NA)
  if (!all(vapply(c(summands[!special], removed), is.name, NA))) return(unsplit)
  dot <- setdiff(problem$dot_columns, all.vars(formula[[2]]))
  named <- lapply(summands[!special], as.character)
  named <- unique(unlist(lapply(named, function(name) if (name == ".") dot else name)))
  removed <- vapply(removed, as.character, "")
  plain <- setdiff(named, c(removed, deparse1(formula[[2]])))
  if (length(plain) <= block_size || "." %in% removed) return(unsplit)
  blocks <- unname(split(plain, (seq_along(plain) - 1) %/% block_size))
  formulas <- lapply(blocks, function(block) {
    block <- c(lapply(block, as.name), summands[special])
    formula[[3]] <- Reduce(function(left, right) call("+", left, right), block)
    formula
  })
  complete <- complete.cases(problem$table[union(named, removed)])
  list(formulas = formulas, complete = ifelse(complete, TRUE, NA))
}

is_special_term <- function(term) is.call(term) && deparse1(term[[1]]) %in% c("offset", "strata", "cluster")

# The model frame, made as lm makes it: the variables are evaluated, then incomplete rows dropped.
build_model_frame <- function(formula, problem, complete) {
  dot_table <- if ("." %in% all.names(formula)) problem$table[problem$dot_columns]
  model <- terms(formula, specials = c("strata", "cluster"), data = dot_table)
  extras <- list(weights = problem$weights, folds = problem$folds, complete = complete)
  extras$row <- seq_len(nrow(problem$table))
  training <- problem[["training_model"]] # set for validation rows, which take its levels
  do.call(model.frame, c(
    list(if (is.null(training)) model else training$terms, quote(problem$table), na.action = na.omit),
    if (is.null(training)) list(drop.unused.levels = TRUE) else list(xlev = training$levels),
    extras[lengths(extras) > 0]
  ))
}

rank_labels <- function(labels) as.integer(factor(labels))

read_formula <- function(formula, problem, complete) {
  family <- get_family(problem)
  frame <- build_model_frame(formula, problem, complete)
  model <- terms(frame)
  response <- family$split_response(model.response(frame))
  fitted_model <- list(terms = model, levels = lapply(Filter(is.factor, frame), levels))
  problem[names(response)] <- response
  problem["offset"] <- list(as.vector(model.offset(frame)))
  problem$kept_rows <- frame[["(row)"]]
  if (!is.null(problem$weights)) problem$weights <- as.double(model.weights(frame))
  if (!is.null(problem$folds)) problem$folds <- rank_labels(frame[["(folds)"]])
  frame <- frame[seq_len(length(attr(model, "variables")) - 1)]

  # Strata and clusters are no terms to choose from, and coxph codes factors as if it had an intercept.
  strata <- attr(model, "specials")$strata
  if (length(strata)) problem$strata <- as.integer(interaction(frame[strata], drop = TRUE))
  cluster <- attr(model, "specials")$cluster
  if (length(cluster)) {
    problem$clusters <- match(frame[[cluster]], unique(frame[[cluster]]))
    problem$groups <- number_groups(problem$clusters)
  }
  problem$intercept <- family$has_intercept && attr(model, "intercept") == 1
  if (!family$has_intercept) attr(model, "intercept") <- 1L
  uses <- matrix(attr(model, "factors") > 0, nrow = ncol(frame))
  kept <- which(colSums(uses[c(strata, cluster), , drop = FALSE]) == 0)
  used <- rowSums(uses[, kept, drop = FALSE]) > 0
  # model.matrix makes contrasts even for a factor that is in no term, and fails if it has one level.
  frame[!used] <- list(numeric(nrow(frame)))
  frame[] <- lapply(frame, function(values) if (is.character(values)) factor(values) else values)
  attr(frame, "terms") <- model
  design <- model.matrix(model, frame, problem[["training_model"]]$contrasts)
  if (isTRUE(problem[["has_holdout"]])) problem$fitted_model <- c(fitted_model, list(contrasts = attr(design, "contrasts")))
  columns <- attr(design, "assign") %in% kept

  problem$terms <- unquote_names(attr(model, "term.labels")[kept])
  problem$columns <- unquote_names(colnames(design)[columns])
  problem$x <- matrix(design[, columns], nrow(design), dimnames = list(NULL, problem$columns))
  problem$interactions <- any(attr(model, "order")[kept] > 1)
  problem$assign <- match(attr(design, "assign")[columns], kept)
  names(frame) <- paste0("v", seq_along(frame))
  problem$labels <- vapply(kept, function(k) paste(names(frame)[uses[, k]], collapse = ":"), "")
  problem$variables <- frame[used]
  problem
}

# Names lose their back quotes, and the escapes between those.
unquote_names <- function(names) {
  if (!any(grepl("`", names, fixed = TRUE))) return(names)
  quoted <- gregexpr("`([^`\\\\]|\\\\.)+`", names)
  regmatches(names, quoted) <- lapply(regmatches(names, quoted), function(parts) {
    vapply(parts, function(part) as.character(str2lang(part)), "")
  })
  names
}
