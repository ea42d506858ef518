describe_family.gaussian <- function(name) {
  make_glm_family(
    is_least_squares = TRUE,
    fit = fit_gaussian,
    fit_final = fit_least_squares,
    find_empty_response = find_empty_gaussian_response,
    make_likelihood = NULL,
    compute_log_likelihood = function(problem, eta) as.numeric(logLik(lm(problem$y - eta ~ 0, weights = problem$weights))),
    build_model_call = function(problem, environment) quote(lm(data = data)),
    count_bic_rows = function(problem) nrow(problem$x),
    compute_row_likelihoods = function(y, eta) list(residual = y - eta, variance = 1, loss = (y - eta)^2 / 2),
    compute_held_out_deviance = function(y, eta, weights) weights * (y - eta)^2,
    has_path_stalled = function(explained) diff(tail(explained, 2)) < 1e-5 * tail(explained, 1),
    glmnet_family = "gaussian", glmnet_control = list(thresh = 1e-24, maxit = 1e6)
  )
}

find_empty_gaussian_response <- function(problem) {
  y <- (problem$y - get_offset(problem))[get_prior_weights(problem) > 0]
  if (all(y == if (problem$intercept) y[1] else 0)) "constant_response"
}

fit_gaussian <- function(problem) {
  fit <- run_lm_fit(problem)
  as_estimate(problem, fit$coefficients, fit$rss)
}

run_lm_fit <- function(problem) {
  x <- build_design_matrix(problem)
  y <- problem$y - get_offset(problem)
  fit <- if (is.null(problem$weights)) lm.fit(x, y) else lm.wfit(x, y, problem$weights)
  fit$rss <- sum(if (is.null(fit$weights)) fit$residuals^2 else fit$weights * fit$residuals^2)
  fit
}

# `model_chi_square` is the statistic in the heuristic factor, 1 - k / model_chi_square.
fit_least_squares <- function(problem, options) {
  # A large mean of the response would cost the slopes as many digits.
  centre <- problem$intercept * mean(problem$y)
  problem$y <- problem$y - centre
  fit <- run_lm_fit(problem)
  if (problem$intercept) fit$coefficients[1] <- fit$coefficients[1] + centre
  variance <- if (fit$df.residual > 0) fit$rss / (fit$df.residual + get_df_adjustment(problem, options)) else NaN
  kept <- seq_len(fit$rank)
  explained <- sum(fit$effects[kept[kept > problem$intercept]]^2)
  c(as_estimate(problem, fit$coefficients, fit$rss), list(
    covariance = if (fit$rank) variance * chol2inv(fit$qr$qr[kept, kept, drop = FALSE]),
    residual_variance = variance,
    model_chi_square = explained / variance
  ))
}
