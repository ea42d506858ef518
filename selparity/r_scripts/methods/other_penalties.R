# The paths of the built-in penalties that glmnet does not define. A plug-in's script replaces this.

solve_penalty_path <- function(problem, options, factors, lambda) {
  factors <- get_penalty_factors(problem, options) # as given: grpreg does not rescale them
  switch(options$penalty_name,
    "group-lasso" = compute_grpreg_path(problem, options, "grLasso", factors, lambda),
    mcp = compute_grpreg_path(problem, options, "grMCP", factors, lambda),
    scad = compute_grpreg_path(problem, options, "grSCAD", factors, lambda),
    garrote = compute_garrote_path(problem, options, factors, lambda),
    stop("the R script of penalty '", options$penalty_name, "' does not define solve_penalty_path")
  )
}

# The lasso of non-negative factors, each of which multiplies a slope of the unpenalised fit.
compute_garrote_path <- function(problem, options, factors, lambda) {
  included <- factors < Inf
  if (sum(get_prior_weights(problem) > 0) <= sum(included) + problem$intercept) {
    refuse("too_few_rows", "the garrote needs more rows than coefficients")
  }
  initial <- fit_to_convergence(take_columns(problem, included))$slopes
  initial <- replace(numeric(length(factors)), included, replace_na_with_zero(initial))
  problem$x <- sweep(problem$x, 2, initial, "*")
  options$standardize <- FALSE
  options$lower_limits <- unname(ifelse(factors == 0, -Inf, 0))
  path <- with_glmnet_fallback(
    options,
    compute_glmnet_path(problem, options, 1, factors, lambda),
    compute_newton_path(problem, options, 1, factors, lambda)
  )
  path$coefficients <- sweep(path$coefficients, 2, c(1, initial), "*")
  path
}
