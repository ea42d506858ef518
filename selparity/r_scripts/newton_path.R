# glmnet's objective, minimised by Newton's method on an active set. Coordinate descent needs
# millions of passes on nearly collinear columns, so this replaces it where it does not converge.

# Returns `lambda`, `deviance_ratio`, and `coefficients` with a row per lambda and the intercept first.
compute_newton_path <- function(problem, options, alpha, factors, lambda = NULL) {
  family <- get_family(problem)
  may_stop_early <- is.null(lambda)
  if (may_stop_early) lambda <- compute_lambda_grid(problem, options, alpha, factors)
  problem <- drop_zero_weight_rows(problem)
  problem$x <- as_dense_matrix(problem$x)
  shares <- get_prior_weights(problem) / sum(get_prior_weights(problem))
  means <- colSums(shares * problem$x)
  scales <- sqrt(colSums(shares * sweep(problem$x, 2, means)^2))
  used <- factors < Inf & apply(problem$x, 2, function(column) any(column != column[1]))
  if (alpha == 1) used <- used & !find_duplicate_lasso_columns(problem, factors, options)
  centres <- means * is_shift_invariant(problem)
  x <- scale(problem$x[, used, drop = FALSE], centres[used], scales[used])
  factors[factors == Inf] <- 1
  factors <- if (any(factors > 0)) (factors / mean(factors))[used] else factors[used]
  limits <- get_limits(problem, options)
  units <- if (isFALSE(options$standardize)) 1 / scales[used] else rep(1, sum(used))
  if (problem$intercept) {
    x <- cbind(1, x)
    units <- c(1, units)
    factors <- c(0, factors)
  }

  y_scale <- 1
  if (family$is_least_squares) {
    y <- problem$y - get_offset(problem)
    y <- y - (y_centre <- problem$intercept * sum(shares * y))
    y_scale <- sqrt(sum(shares * y^2))
    problem$y <- y / y_scale
    problem$offset <- NULL
  }
  loss <- family$make_loss_function(problem, x)
  lower <- c(if (problem$intercept) -Inf, (limits$lower * scales)[used] / y_scale)
  upper <- c(if (problem$intercept) Inf, (limits$upper * scales)[used] / y_scale)
  minimise <- function(b, l1, l2) minimise_penalised_loss(loss, b, l1, l2, lower, upper)
  b <- minimise(numeric(ncol(x)), ifelse(seq_len(ncol(x)) > problem$intercept, 1e100, 0), 0 * factors)
  null_loss <- loss(b)$value

  coefficients <- matrix(0, length(lambda), 1 + length(used))
  explained <- numeric()
  for (index in seq_along(lambda)) {
    # glmnet's first fit has a huge lambda. Ridge's slopes there still give adaptive factors.
    penalty <- factors * if (may_stop_early && index == 1) 9.9e35 else lambda[index] / y_scale
    b <- minimise(b, alpha * penalty * units, (1 - alpha) * penalty * units^2)
    slopes <- replace(0 * means, used, y_scale * tail(b, sum(used)) / scales[used])
    intercept <- if (problem$intercept) y_scale * b[1] - sum(means * slopes) else 0
    if (family$is_least_squares) intercept <- intercept + y_centre
    coefficients[index, ] <- c(intercept, slopes)
    explained[index] <- 1 - loss(b)$value / null_loss
    if (may_stop_early && is_path_complete(family, explained, sum(slopes != 0), options, limits$has_zero)) break
  }
  lapply(list(lambda = lambda, coefficients = coefficients, deviance_ratio = explained), head, index)
}

# glmnet finds the largest lambda, on a path too short to reach the slow part.
compute_lambda_grid <- function(problem, options, alpha, factors) {
  arguments <- build_glmnet_arguments(problem, options, alpha, factors)
  arguments[c("nlambda", "lambda.min.ratio")] <- list(3, 0.99)
  build_lambda_grid(call_glmnet("glmnet", arguments)$lambda[1], arguments$x, options)
}

# glmnet's early stop, given the share of deviance explained at each lambda so far.
is_path_complete <- function(family, explained, df = 0, options = list(), ignores_gain = FALSE) {
  length(explained) >= 5 &&
    (is_path_saturated(tail(explained, 1), df, options) || (!ignores_gain && family$has_path_stalled(explained)))
}

# Minimises loss(b) + sum(l1 |b| + l2 b^2 / 2), starting from `b`. With the signs fixed the
# objective is smooth. A coefficient leaves when it reaches 0 or a limit, and once the others have
# converged, the coefficient that most violates its optimality condition enters.
minimise_penalised_loss <- function(loss, b, l1, l2, lower = -Inf, upper = Inf) {
  compute_objective <- function(state, b) state$value + sum(l1 * abs(b) + l2 * b^2 / 2)
  state <- loss(b)
  signs <- sign(b)
  is_held <- b == lower | b == upper
  last_decrement <- Inf
  for (iteration in seq_len(200 + 20 * length(b))) {
    active <- which((signs != 0 | l1 == 0) & !is_held)
    step <- 0 * b
    gradient <- state$gradient + l2 * b + l1 * signs
    if (length(active)) {
      hessian <- state$compute_hessian(active)
      # The damping changes no optimum, and lets a step follow a null direction until a sign changes.
      diag(hessian) <- diag(hessian) * (1 + 1e-14) + l2[active]
      step[active] <- -solve(hessian, gradient[active], tol = 0)
    }
    decrement <- abs(sum(gradient * step))
    if (decrement < 1e-28 || (decrement < 1e-16 && decrement >= last_decrement / 2)) {
      # The objective's rate of decrease as a coefficient rises, and as it falls.
      rising <- (b < upper) * -(state$gradient + l2 * b + ifelse(b < 0, -l1, l1))
      falling <- (b > lower) * (state$gradient + l2 * b + ifelse(b > 0, l1, -l1))
      violations <- replace(pmax(rising, falling), active, 0)
      if (all(violations <= 1e-13)) return(pmin(pmax(b + step * (l1 == 0), lower), upper))
      entering <- which.max(violations)
      if (b[entering] == 0) signs[entering] <- -sign(state$gradient[entering])
      is_held[entering] <- FALSE
      last_decrement <- Inf
      next
    }
    ends <- ifelse(l1 > 0 & signs * step < 0, 0, ifelse(step > 0, upper, lower))
    limits <- ifelse(step == 0, Inf, (ends - b) / step)
    step_size <- min(1, limits)
    for (halving in 1:60) {
      trial <- ifelse(limits <= step_size, ends, b + step_size * step)
      trial_state <- loss(trial)
      if (isTRUE(compute_objective(trial_state, trial) <= compute_objective(state, b) + 1e-11)) break
      step_size <- step_size / 2
    }
    last_decrement <- if (any(limits <= step_size)) Inf else decrement
    b <- trial
    state <- trial_state
    signs <- sign(b)
    is_held <- b == lower | b == upper
  }
  stop("neither glmnet nor Newton's method converged")
}
