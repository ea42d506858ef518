# A design's twin is draw_KIND(parameters, seed, model_seed). It returns a replicate: the data
# (x, y) and what is known of the truth (beta, intercept, sigma2, covariance).

draw_predictors <- function(n, covariance) {
  matrix(rnorm(n * ncol(covariance)), n) %*% chol(covariance)
}

compute_signal_variance <- function(beta, covariance) drop(beta %*% covariance %*% beta)

make_equicorrelation_matrix <- function(count, rho) {
  correlations <- matrix(rho, count, count)
  diag(correlations) <- 1
  correlations
}

get_fixed_slopes <- function(parameters) {
  beta <- parameters[["beta"]]
  c(beta, numeric(max(parameters[["p"]], length(beta)) - length(beta)))
}

build_fixed_covariance <- function(parameters) {
  if (!is.null(parameters[["covariance"]])) return(do.call(rbind, parameters[["covariance"]]))
  p <- length(get_fixed_slopes(parameters))
  rho <- if (is.null(parameters[["rho"]])) 0 else parameters[["rho"]]
  covariance <- if (identical(parameters[["structure"]], "ar1")) {
    rho^abs(outer(1:p, 1:p, "-"))
  } else {
    make_equicorrelation_matrix(p, rho)
  }
  for (entry in parameters[["correlations"]]) {
    covariance[entry[1], entry[2]] <- covariance[entry[2], entry[1]] <- entry[3]
  }
  covariance
}
