# The reverse Huber penalty by iteratively reweighted coordinate descent, with an intercept.

solve_penalty_path <- function(problem, options, factors, lambda) {
  family <- match.fun(problem$family)()
  weights <- get_prior_weights(problem) / sum(get_prior_weights(problem))
  moments <- cov.wt(problem$x, weights, method = "ML")
  deviations <- sqrt(diag(moments$cov))
  z <- cbind(1, scale(problem$x, moments$center, deviations))
  factors <- c(0, factors)
  solve_at <- function(b, lambda) {
    thresholds <- ifelse(factors == 0, 0, lambda * factors)
    for (iteration in 1:10000) {
      mu <- family$linkinv(get_offset(problem) + drop(z %*% b))
      hessian <- crossprod(z, weights * family$variance(mu) * z)
      gradient <- drop(crossprod(z, weights * (problem$y - mu)))
      previous <- b
      for (j in seq_along(b)) {
        target <- gradient[j] - sum(hessian[j, ] * (b - previous)) + hessian[j, j] * b[j]
        size <- max(abs(target) - thresholds[j], 0) / hessian[j, j]
        if (size > options$delta) size <- abs(target) / (hessian[j, j] + thresholds[j] / options$delta)
        b[j] <- if (size < 1e-12) 0 else sign(target) * size
      }
      if (max(abs(b - previous)) < 1e-13) return(list(b = b, gradient = gradient))
    }
    refuse("no_convergence")
  }
  fit <- solve_at(numeric(ncol(z)), Inf)
  if (is.null(lambda)) {
    lambda <- max((abs(fit$gradient) / factors)[factors > 0]) * 1e-4^(0:99 / 99)
  }
  coefficients <- t(vapply(lambda, function(value) {
    fit <<- solve_at(fit$b, value)
    slopes <- fit$b[-1] / deviations
    c(fit$b[1] - sum(slopes * moments$center), slopes)
  }, numeric(ncol(z))))
  list(lambda = lambda, coefficients = coefficients)
}
