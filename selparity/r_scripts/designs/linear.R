draw_equicorrelated <- function(parameters, seed, model_seed) {
  p <- parameters[["p"]]
  q <- parameters[["q"]]
  covariance <- matrix(0, p + q, p + q)
  covariance[1:p, 1:p] <- make_equicorrelation_matrix(p, parameters[["rho_x"]])
  covariance[-(1:p), -(1:p)] <- make_equicorrelation_matrix(q, parameters[["rho_z"]])
  set.seed(model_seed)
  beta <- c(rnorm(p), numeric(q))
  squared_scale <- compute_signal_variance(beta, covariance) / parameters[["snr"]]
  draw_linear(parameters, seed, covariance, 0, beta, squared_scale)
}

draw_gaussian <- function(parameters, seed, model_seed) {
  beta <- get_fixed_slopes(parameters)
  covariance <- build_fixed_covariance(parameters)
  squared_scale <- if (is.null(parameters[["snr"]])) {
    parameters[["sigma2"]]
  } else {
    compute_signal_variance(beta, covariance) / parameters[["snr"]]
  }
  draw_linear(parameters, seed, covariance, parameters[["intercept"]], beta, squared_scale)
}

draw_linear <- function(parameters, seed, covariance, intercept, beta, squared_scale) {
  n <- parameters[["n"]]
  df <- parameters[["df"]]
  set.seed(seed)
  draw_rows <- function(n) {
    x <- draw_predictors(n, covariance)
    list(x = x, y = intercept + drop(x %*% beta) + sqrt(squared_scale) * draw_errors(n, parameters[["errors"]], df))
  }
  training <- draw_rows(n)
  holdout <- if (!is.null(parameters[["n_validation"]])) draw_rows(parameters[["n_validation"]])
  list(
    x = training$x, y = training$y, holdout_x = as.vector(holdout$x), holdout_y = holdout$y,
    beta = beta, intercept = intercept, covariance = covariance,
    sigma2 = if (df > 2) squared_scale / (1 - 2 / df) else Inf
  )
}

draw_errors <- function(n, errors, df) {
  switch(if (is.null(errors)) "t" else errors,
    normal = rnorm(n),
    t = rt(n, df),
    uniform = sqrt(12) * (runif(n) - 0.5),
    laplace = (rexp(n) - rexp(n)) / sqrt(2),
    exponential = rexp(n) - 1,
    lognormal = (rlnorm(n) - exp(0.5)) / sqrt(exp(1) * (exp(1) - 1))
  )
}
