# The tuners, for any penalty whose own script defines
#
#   solve_penalty_path(problem, options, factors, lambda)
#
# It returns list(lambda, coefficients): a row per lambda, on the data's scale, with the intercept
# first. `lambda = NULL` asks for the penalty's default grid. `factors` has a mean of 1.

fit_penalty <- function(problem, options) {
  factors <- rescale_penalty_factors(get_penalty_factors(problem, options))
  require_response(problem)
  require_varying(problem, factors < Inf)
  require_finite(problem, if (options$lambda == 0) factors < Inf else factors == 0)
  path <- solve_penalty_path(problem, options, factors, options$lambda)
  build_penalised_fit(problem, path$coefficients, options$lambda)
}

fit_penalty_cv <- function(problem, options) {
  folds <- get_method_folds(problem, options$folds)
  folds <- match(folds, sort(unique(folds)))
  if (max(folds) < 3) refuse("too_few_rows", "cross-validation needs 3 or more folds")
  factors <- rescale_penalty_factors(get_penalty_factors(problem, options))
  grid <- unlist(options[["lambda"]]) # if NULL, the folds use the grid of the first path, that of all rows
  require_training_sets(problem, folds, factors, grid)
  cross_validate_paths(problem, folds, options$rule, FALSE, function(training) {
    path <- solve_penalty_path(training, options, factors, grid)
    grid <<- path$lambda
    path
  }, options)
}

# As glmnet rescales them; an excluded column counts as 1.
rescale_penalty_factors <- function(factors) {
  total <- sum(replace(factors, factors == Inf, 1))
  if (total > 0) factors * length(factors) / total else factors
}
