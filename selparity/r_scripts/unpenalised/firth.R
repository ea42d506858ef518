# Firth's logistic regression, with logistf.

# Under `problem$firth`, fit_unpenalised and fit_to_convergence give Firth's estimates.
set_estimator <- function(problem, options) {
  if (!isTRUE(options$firth)) return(problem)
  if (!isTRUE(get_family(problem)$has_firth_correction)) {
    refuse("unsupported", sprintf("firth=true is not supported for %s models", problem$family))
  }
  problem$firth <- TRUE
  problem
}

# The deviance is -2 log L without the penalty; `log_likelihood` includes the penalty.
fit_firth <- function(problem) {
  data <- build_firth_data(problem)
  fit <- run_logistf(data, length(data$known))
  coefficients <- rep(NA_real_, ncol(problem$x) + problem$intercept)
  coefficients[data$known] <- data$transform %*% fit$coefficients
  eta <- drop(data$x %*% fit$coefficients) + data$offset
  deviance <- -2 * sum(data$weights * plogis((2 * data$y - 1) * eta, log.p = TRUE))
  c(as_estimate(problem, coefficients, deviance), list(
    covariance = data$transform %*% fit$var %*% t(data$transform),
    log_likelihood = fit$loglik[[1]] - sum(log(abs(diag(data$transform))))
  ))
}

# logistf takes only responses of 0 and 1, and no aliased columns. Its tolerances are absolute, so
# it gets orthogonal columns of equal scale; `transform` maps their coefficients to the design's.
build_firth_data <- function(problem) {
  weights <- get_prior_weights(problem)
  x <- build_design_matrix(problem)
  decomposition <- qr(sqrt(weights / sum(weights)) * x, tol = 1e-11)
  kept <- seq_len(decomposition$rank)
  known <- decomposition$pivot[kept]
  transform <- matrix(0, 0, 0)
  if (length(kept)) transform <- backsolve(decomposition$qr[kept, kept, drop = FALSE], diag(length(kept)))
  weights <- c(weights * problem$y, weights * (1 - problem$y))
  rows <- rep(seq_len(nrow(x)), 2)[weights > 0]
  data <- list(
    x = (x[, known, drop = FALSE] %*% transform)[rows, , drop = FALSE],
    y = rep(1:0, each = nrow(x))[weights > 0], weights = weights[weights > 0],
    offset = get_offset(problem)[rows], known = known, transform = transform, init = numeric(length(kept))
  )
  if (problem$intercept) {
    intercept <- qlogis(weighted.mean(data$y, data$weights)) - weighted.mean(data$offset, data$weights)
    data$init[1] <- intercept / transform[1, 1]
  }
  data
}

# Estimates the first `free_count` coefficients; the others are 0, but count in the penalty.
run_logistf <- function(data, free_count) {
  if (free_count == 0) return(evaluate_firth_estimate(data, data$init, 0)) # logistf needs one
  frame <- data.frame(y = data$y, x = I(data$x), w = data$weights, shift = data$offset)
  control <- logistf::logistf.control(
    maxit = 10000, lconv = 1e-12 * sum(data$weights) + 1e-10,
    gconv = 1e-12 * sum(data$weights) + 1e-10, xconv = 1e-11, collapse = FALSE
  )
  free <- if (free_count < ncol(data$x)) seq_len(free_count)
  fit <- logistf::logistf(y ~ 0 + x + offset(shift), frame,
    weights = w, init = data$init, pl = FALSE, control = control,
    modcontrol = logistf::logistf.mod.control(terms.fit = free)
  )
  state <- evaluate_firth_estimate(data, unname(fit$coefficients), free_count)
  if (isTRUE(state$move < 1e-8)) return(fit)
  warning("logistf stopped short of the maximum, so further scoring steps were taken")
  if (!is.finite(state$loglik)) state <- evaluate_firth_estimate(data, data$init, free_count)
  refine_firth_estimate(data, state, free_count)
}

# logistf stops at once, wherever it is, when a fitted probability rounds to 1.
refine_firth_estimate <- function(data, state, free_count) {
  for (iteration in 1:10000) {
    if (!is.finite(state$move)) break
    if (state$move < 1e-11) return(state)
    for (halving in 0:40) {
      trial <- evaluate_firth_estimate(data, state$coefficients + state$step / 2^halving, free_count)
      if (trial$loglik >= state$loglik - 1e-12 * (abs(state$loglik) + 1)) break
    }
    state <- trial
  }
  refuse("no_convergence")
}

# logistf's `loglik` and `var` at `b`, the scoring step, and its relative change of the predictor.
evaluate_firth_estimate <- function(data, b, free_count) {
  eta <- drop(data$x %*% b) + data$offset
  root <- sqrt(data$weights * dlogis(eta)) * data$x
  loglik <- sum(data$weights * plogis((2 * data$y - 1) * eta, log.p = TRUE))
  decomposition <- qr(root, tol = 1e-14)
  if (decomposition$rank < length(b)) return(list(loglik = -Inf, move = NA))
  state <- list(coefficients = b, var = diag(0, length(b)), loglik = loglik + sum(log(abs(diag(decomposition$qr)))))
  if (free_count == 0) return(state)
  leverages <- rowSums(qr.Q(decomposition)^2)
  x <- data$x[, seq_len(free_count), drop = FALSE]
  score <- crossprod(x, data$weights * (data$y - plogis(eta)) + leverages * (0.5 - plogis(eta)))
  state$var <- chol2inv(qr.R(qr(sqrt((data$weights + leverages) * dlogis(eta)) * x, tol = 0)))
  state$step <- replace(0 * b, seq_len(free_count), state$var %*% score)
  state$move <- max(abs(data$x %*% state$step)) / max(abs(eta), 1)
  state
}

# The penalised likelihood-ratio test of adding `term` to `model`, as in logistf's add1 and drop1:
# both fits have the larger model's penalty. `log_p` is NA if the term adds no degree of freedom.
test_firth_term <- function(problem, model, term) {
  data <- build_firth_data(take_columns(problem, get_term_columns(problem, c(model, term))))
  smaller_rank <- sum(data$known <= sum(problem$assign %in% model) + problem$intercept)
  df <- length(data$known) - smaller_rank
  if (df == 0) return(list(df = 0, log_p = NA_real_))
  statistic <- 2 * (run_logistf(data, smaller_rank + df)$loglik[[1]] - run_logistf(data, smaller_rank)$loglik[[1]])
  list(df = df, log_p = pchisq(statistic, df, lower.tail = FALSE, log.p = TRUE))
}
