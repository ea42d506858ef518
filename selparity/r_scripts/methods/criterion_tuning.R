# The choice of a point on a penalised path by AIC, BIC or validation rows.

# For any penalty whose own script defines solve_penalty_path; see penalty.R.
fit_penalty_by_criterion <- function(problem, options) {
  factors <- rescale_penalty_factors(get_penalty_factors(problem, options))
  require_path(problem, factors)
  path <- solve_penalty_path(problem, options, factors, unlist(options[["lambda"]]))
  choose_path_point(problem, options, path)
}

fit_elastic_net_by_criterion <- function(problem, options, factors = get_penalty_factors(problem, options)) {
  choose_path_point(problem, options, solve_glmnet_path(problem, options, factors), factors = factors)
}

fit_adaptive_lasso_by_criterion <- function(problem, options) {
  ridge <- fit_elastic_net_cv(problem, modifyList(options, list(alpha = 0, rule = "min")))
  factors <- compute_adaptive_factors(problem, get_penalty_factors(problem, options), ridge$slopes)
  fit_elastic_net_by_criterion(problem, options, factors)
}

fit_relaxed_lasso_by_criterion <- function(problem, options) {
  path <- solve_glmnet_path(problem, options, get_penalty_factors(problem, options))
  choose_path_point(problem, options, c(path, refit_path(problem, path, options)), get_gammas(options))
}

require_path <- function(problem, factors) {
  require_response(problem)
  require_varying(problem, factors > 0 & factors < Inf)
  get_family(problem)$validate_path_response(problem)
  require_finite(problem, factors == 0)
}

solve_glmnet_path <- function(problem, options, factors) {
  require_path(problem, factors)
  lambda <- unlist(options[["lambda"]])
  with_glmnet_fallback(
    options,
    compute_glmnet_path(problem, options, options$alpha, factors, lambda),
    compute_newton_path(problem, options, options$alpha, factors, lambda)
  )
}

# A tie goes to the larger lambda, and then to the earlier gamma.
choose_path_point <- function(problem, options, path, gammas = NULL, factors = NULL) {
  grid <- expand.grid(gamma = if (is.null(gammas)) 1 else gammas, lambda = path$lambda)
  coefficients <- if (is.null(gammas)) path$coefficients else matrix(blend_relaxed_path(path, grid), nrow(grid))
  is_holdout <- options$criterion == "holdout"
  values <- if (is_holdout) {
    compute_holdout_errors(problem, coefficients)
  } else {
    compute_information_criteria(problem, options, coefficients, grid$lambda, factors)
  }
  best <- find_first_minimum(values)
  fit <- build_penalised_fit(problem, coefficients[best, ], grid$lambda[best])
  fit$notes <- path$notes
  fit$extras <- setNames(list(values[[best]]), if (is_holdout) "holdout_error" else "information_criterion")
  if (!is.null(gammas)) fit$extras$gamma <- grid$gamma[best]
  chosen_path <- coefficients[grid$gamma == grid$gamma[best], , drop = FALSE]
  fit$details <- list(
    path_lambda = path$lambda, path_intercepts = unname(chosen_path[, 1]),
    path_slopes = chosen_path[, -1, drop = FALSE], path_deviance_ratio = path$deviance_ratio
  )
  fit
}

compute_information_criteria <- function(problem, options, coefficients, lambda, factors) {
  family <- get_family(problem)
  losses <- compute_total_losses(problem, coefficients)
  if (family$is_least_squares) losses <- nrow(problem$x) * log(losses / nrow(problem$x))
  df <- if (identical(options[["alpha"]], 0)) {
    compute_ridge_df(problem, options, lambda, rescale_penalty_factors(factors))
  } else {
    rowSums(coefficients[, -1, drop = FALSE] != 0)
  }
  k <- if (options$criterion == "aic") 2 else log(family$count_bic_rows(problem))
  losses + k * (df + problem$intercept)
}

# The trace of the hat matrix, without the intercept.
compute_ridge_df <- function(problem, options, lambda, factors) {
  has_limits <- !is.null(options[["lower_limits"]]) || !is.null(options[["upper_limits"]])
  if (!get_family(problem)$is_least_squares || any(factors == 0) || has_limits) {
    refuse("unsupported", "ridge has degrees of freedom only in a plain linear model")
  }
  problem$x <- as_dense_matrix(problem$x)
  shares <- get_prior_weights(problem) / sum(get_prior_weights(problem))
  centre <- function(values) values - sum(shares * values)
  y <- problem$y - get_offset(problem)
  y_scale <- sqrt(sum(shares * (if (problem$intercept) centre(y) else y)^2))
  is_used <- factors < Inf & apply(problem$x[shares > 0, , drop = FALSE], 2, function(x) diff(range(x)) > 0)
  x <- problem$x[, is_used, drop = FALSE]
  variances <- colSums(shares * apply(x, 2, centre)^2)
  if (problem$intercept) x <- apply(x, 2, centre)
  x <- if (isFALSE(options[["standardize"]])) x else sweep(x, 2, sqrt(variances), "/")
  gram <- crossprod(sqrt(shares) * x)
  df <- vapply(lambda, function(value) {
    sum(diag(solve(gram + diag(value / y_scale * factors[is_used], ncol(x)), gram)))
  }, 0)
  # glmnet's own grid starts at the null model, whatever lambda it reports there.
  if (is.null(options[["lambda"]])) df[1] <- 0
  df
}
