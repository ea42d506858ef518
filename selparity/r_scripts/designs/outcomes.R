draw_binomial <- function(parameters, seed, model_seed) {
  draw_outcome(parameters, seed, function(eta) list(y = as.numeric(runif(length(eta)) < plogis(eta))))
}

draw_poisson <- function(parameters, seed, model_seed) {
  draw_outcome(parameters, seed, function(eta) list(y = qpois(runif(length(eta)), exp(eta))))
}

draw_cox <- function(parameters, seed, model_seed) {
  draw_outcome(parameters, seed, function(eta) {
    event <- rexp(length(eta)) / exp(eta)
    censoring <- rexp(length(eta)) / parameters[["censoring_rate"]]
    list(y = pmin(event, censoring), events = as.numeric(event <= censoring))
  })
}

# `respond` draws the response for a linear predictor. The test rows follow the others.
draw_outcome <- function(parameters, seed, respond) {
  truth <- list(
    beta = get_fixed_slopes(parameters), intercept = parameters[["intercept"]],
    covariance = build_fixed_covariance(parameters)
  )
  draw_rows <- function(n) {
    x <- draw_predictors(n, truth$covariance)
    c(list(x = x), respond(truth$intercept + drop(x %*% truth$beta)))
  }
  set.seed(seed)
  training <- draw_rows(parameters[["n"]])
  c(training, truth, list(test = draw_rows(parameters[["n_test"]])))
}
