# How well a binomial, Poisson or Cox model predicts a replicate's test rows.

compute_test_predictor <- function(fit, replicate) fit$intercept + drop(replicate$test$x %*% fit$slopes)

# The test rows as a problem, with the linear predictor as its one column.
build_test_problem <- function(fit, replicate) {
  family <- replicate$family
  list(
    x = cbind(compute_test_predictor(fit, replicate)), y = replicate$test$y, events = replicate$test$events,
    family = family, intercept = get_family(replicate)$has_intercept, ties = "efron"
  )
}

metric_brier <- function(fit, replicate) {
  mean((replicate$test$y - plogis(compute_test_predictor(fit, replicate)))^2)
}

metric_deviance <- function(fit, replicate) {
  test <- build_test_problem(fit, replicate)
  get_family(test)$compute_total_loss(test, test$x[, 1]) / nrow(test$x)
}

metric_concordance <- function(fit, replicate) {
  test <- build_test_problem(fit, replicate)
  get_family(test)$compute_concordance(test, rank_predictors(test$x[, 1]))
}

metric_calibration_slope <- function(fit, replicate) {
  test <- build_test_problem(fit, replicate)
  if (!is.null(find_empty_response(test))) return(NA)
  tryCatch(fit_to_convergence(test)$slopes, refusal = function(refusal) NA)
}
