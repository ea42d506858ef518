# The fit of the chosen terms, in the formula's order, with its shrinkage.

fit_final_model <- function(problem, terms, options) {
  problem <- set_estimator(problem, options)
  chosen <- which(problem$assign %in% terms)
  fit <- get_family(problem)$fit_final(take_columns(problem, chosen), options)
  known <- chosen[!is.na(fit$slopes)]
  spread <- function(values, at, rest) replace(rep(rest, ncol(problem$x)), at, values)
  errors <- c(if (!problem$intercept) NaN, if (length(fit$covariance)) sqrt(diag(fit$covariance)))
  result <- list(
    intercept = fit$intercept,
    slopes = spread(fit$slopes, chosen, 0),
    selected = seq_along(problem$terms) %in% terms,
    extras = list(standard_errors = c(errors[1], spread(errors[-1], known, NaN))),
    details = list(covariance = as.numeric(fit$covariance))
  )
  result$extras$residual_variance <- fit$residual_variance

  model <- take_columns(problem, known)
  factors <- NULL
  if (options$shrink != "none") {
    factors <- compute_shrinkage_factors(model, fit, problem$assign[known], options)
    result$extras$unshrunken_slopes <- replace_na_with_zero(result$slopes)
    result$shrinkage <- spread(factors, known, NaN)
    result$slopes[known] <- factors * result$slopes[known]
    result$intercept <- refit_intercept(model, result$slopes[known])
  }
  if (!is.null(options$post_cv)) {
    result$extras <- c(result$extras, compute_post_selection_errors(model, factors, options$post_cv))
  }
  result
}

fit_maximum_likelihood <- function(problem, options) {
  fit <- fit_to_convergence(problem)
  fit$model_chi_square <- fit_to_convergence(take_columns(problem, integer()))$deviance - fit$deviance
  fit
}

refit_intercept <- function(problem, slopes) {
  if (!problem$intercept) return(0)
  problem$offset <- get_offset(problem) + drop(problem$x %*% slopes)
  fit_to_convergence(take_columns(problem, integer()))$intercept
}
