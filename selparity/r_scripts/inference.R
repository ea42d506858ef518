# The coefficient table and log-likelihood of the unshrunken model of the `selected` terms.

compute_inference <- function(problem, selected, options) {
  chosen <- which(problem$assign %in% which(selected))
  model <- take_columns(set_estimator(problem, options), chosen)
  family <- get_family(model)
  fit <- family$fit_final(model, options)
  known <- c(problem$intercept, !is.na(fit$slopes))
  estimates <- c(fit$intercept, fit$slopes)[known]
  errors <- if (any(known)) sqrt(diag(fit$covariance)) else numeric()
  df <- Inf
  if (family$is_least_squares) df <- sum(get_prior_weights(model) > 0) - fit$rank + get_df_adjustment(model, options)
  spread <- function(values) replace(rep(NaN, 1 + ncol(problem$x)), c(1, 1 + chosen)[known], values)
  table <- list(
    statistic = estimates / errors,
    p_value = 2 * pt(-abs(estimates / errors), df),
    conf_low = estimates + qt(0.025, df) * errors,
    conf_high = estimates + qt(0.975, df) * errors
  )
  if (is.null(fit$log_likelihood)) {
    eta <- fit$intercept + drop(model$x %*% replace_na_with_zero(fit$slopes)) + get_offset(model)
    fit$log_likelihood <- family$compute_log_likelihood(drop_zero_weight_rows(model), eta[get_prior_weights(model) > 0])
  }
  c(setNames(lapply(table, spread), paste0("coefficient_table.", names(table))), log_likelihood = fit$log_likelihood)
}
