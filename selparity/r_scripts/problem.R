# A problem is a list. Parts that do not apply are NULL.
#
#   columns        the names of the design's columns
#   x, y, family   the design without an intercept (see sparse.R); y is the share of successes, or the time
#   weights, offset, trials, events, starts, strata, clusters, ties
#   intercept      whether the model has one
#   terms, assign  the terms' labels, and each column's term
#   forced         per term
#   interactions   whether some term needs another
#   selection_fault   why terms cannot be selected on these fixed columns, if so
#   seed, folds    the seed of drawn folds, and the user's own folds
#   groups         each row's cluster or, in a resample with copies, its original, numbered by first appearance
#   variables, labels   from a formula: its variables, and its terms written over them

# Declines a problem. `status` is a reason that both engines know, such as "separation".
refuse <- function(status, message = "") {
  stop(errorCondition(message, status = status, class = "refusal"))
}

number_groups <- function(row_ids) if (anyDuplicated(row_ids)) match(row_ids, unique(row_ids))

take_rows <- function(problem, rows) {
  originals <- (if (is.null(problem$groups)) seq_len(nrow(problem$x)) else problem$groups)[rows]
  problem$groups <- number_groups(originals)
  for (name in c("y", "weights", "offset", "trials", "events", "starts", "strata", "clusters", "folds")) {
    if (!is.null(problem[[name]])) problem[[name]] <- problem[[name]][rows]
  }
  problem$x <- problem$x[rows, , drop = FALSE]
  if (!is.null(problem$variables)) problem$variables <- problem$variables[rows, , drop = FALSE]
  problem
}

get_prior_weights <- function(problem) {
  weights <- if (is.null(problem$weights)) rep(1, nrow(problem$x)) else problem$weights
  if (is.null(problem$trials)) weights else weights * problem$trials
}

get_offset <- function(problem) {
  if (is.null(problem$offset)) numeric(nrow(problem$x)) else problem$offset
}

# Copies of a row share a fold, so that no row is in both the training and the test set.
draw_folds <- function(problem, count) {
  groups <- if (is.null(problem$groups)) seq_len(nrow(problem$x)) else problem$groups
  if (identical(count, "loo")) return(groups)
  n <- max(groups)
  if (count > n) refuse("too_few_rows", sprintf("%d rows cannot fill %d folds", n, count))
  set.seed(problem$seed)
  sample(rep_len(seq_len(count), n))[groups]
}

get_method_folds <- function(problem, count) {
  own <- !is.null(problem$folds) && !identical(count, "loo")
  if (own) problem$folds else draw_folds(problem, count)
}

replace_na_with_zero <- function(values) replace(values, is.na(values), 0)
