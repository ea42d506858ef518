# What lars lacks: weights, offsets and unpenalised columns are dealt with before it is called.

# The rows of positive weight, with the predictors scaled as lars would scale them.
prepare_lars_data <- function(problem) {
  w <- get_prior_weights(problem)
  x <- problem$x[w > 0, , drop = FALSE]
  y <- (problem$y - get_offset(problem))[w > 0]
  w <- w[w > 0]
  by_column <- function(values) rep(values, each = nrow(x))
  centred <- if (problem$intercept) x - by_column(colSums(w * x) / sum(w)) else x
  lengths <- sqrt(colSums(w * centred^2))
  lengths[colSums(x != by_column(x[1, ] * problem$intercept)) == 0] <- Inf # constant columns
  forced <- problem$forced[problem$assign]
  unit <- centred / by_column(lengths)
  list(
    x = x, y = y, w = w, unit = unit, lengths = lengths, intercept = problem$intercept,
    forced = forced, penalised = !forced & is.finite(lengths) & !find_duplicate_columns(unit),
    ill_conditioned = is_ill_conditioned(sqrt(w) * unit)
  )
}

# lars solves the normal equations, so its error grows as the square of the condition number.
# Singular values at rounding level are exact dependencies, which lars handles.
is_ill_conditioned <- function(x) {
  if (ncol(x) < 2) return(FALSE)
  values <- svd(x, 0, 0)$d
  any(values < 1e-3 * values[1] & values > 1e-11 * values[1])
}

# The lasso path as lars returns it, from a QR decomposition of the active columns at each knot.
# Between knots the active slopes are fit_least_squares - lambda * direction.
compute_lasso_knots_by_qr <- function(x, y) {
  correlations <- drop(crossprod(x, y))
  changed <- which.max(abs(correlations))
  lambda <- abs(correlations[changed])
  signs <- replace(0 * correlations, changed, sign(correlations[changed]))
  beta <- matrix(0, 1, ncol(x))
  for (iteration in seq_len(50 * ncol(x))) {
    active <- which(signs != 0)
    decomposition <- qr(x[, active, drop = FALSE], tol = 0)
    root <- qr.R(decomposition)
    rotated_signs <- backsolve(root, signs[active], transpose = TRUE)
    direction <- backsolve(root, rotated_signs)
    fit_least_squares <- qr.coef(decomposition, y)

    # An inactive column's correlation with the residual is at_zero + lambda * rate.
    residual_columns <- qr.resid(decomposition, x)
    at_zero <- drop(crossprod(residual_columns, qr.resid(decomposition, y)))
    rate <- drop(crossprod(qr.qty(decomposition, x)[seq_along(active), , drop = FALSE], rotated_signs))
    knots <- abs(at_zero) / (1 - sign(at_zero) * rate)
    knots[colSums(residual_columns^2) <= 1e-14 * colSums(x^2)] <- 0 # lm's tolerance for aliasing
    knots[active] <- ifelse(signs[active] * direction < 0, fit_least_squares / direction, 0)

    changed <- which.max(knots)
    knot <- min(max(knots[changed], 0), lambda[iteration])
    slopes <- replace(0 * signs, active, fit_least_squares - knot * direction)
    if (knot == 0) return(list(lambda = lambda, beta = rbind(beta, slopes)))
    beta <- rbind(beta, replace(slopes, changed, 0))
    lambda <- c(lambda, knot)
    signs[changed] <- if (signs[changed] == 0) sign(at_zero[changed]) else 0
  }
  stop("the lasso path did not reach lambda = 0 in ", iteration, " steps")
}

# The path on some rows: its knots, and at each the intercept and the slopes of `data$unit`.
compute_lars_knots <- function(data, rows = TRUE) {
  root <- sqrt(data$w[rows])
  free <- cbind(if (data$intercept) 1, data$unit[, data$forced, drop = FALSE])
  free <- qr(root * free[rows, , drop = FALSE])
  x <- root * data$unit[rows, data$penalised, drop = FALSE]
  y <- root * data$y[rows]
  rest <- qr.resid(free, y)
  size <- sqrt(mean(rest^2)) # lars' tolerances are absolute
  lambda <- 0
  beta <- matrix(0, 1, ncol(x))
  if (ncol(x) > 0 && size > 1e-13 * sqrt(mean(y^2))) {
    projected <- qr.resid(free, x)
    path <- if (data$ill_conditioned) {
      compute_lasso_knots_by_qr(projected, drop(rest) / size)
    } else {
      lars::lars(
        projected, rest / size,
        normalize = FALSE, intercept = FALSE, use.Gram = ncol(x) <= max(500, nrow(x))
      )
    }
    beta <- path$beta * size
    lambda <- c(path$lambda[seq_len(nrow(beta) - 1)] * size, 0)
  }
  unpenalised <- t(qr.coef(free, y - tcrossprod(x, beta)))
  unpenalised[is.na(unpenalised)] <- 0
  slopes <- matrix(0, nrow(beta), ncol(data$unit))
  slopes[, data$penalised] <- beta
  slopes[, data$forced] <- unpenalised[, data$intercept + seq_len(sum(data$forced))]
  intercept <- if (data$intercept) unpenalised[, 1] else numeric(nrow(beta))
  list(lambda = lambda, intercept = intercept, slopes = slopes)
}

compute_lars_intercept <- function(data, slopes) {
  if (data$intercept) weighted.mean(data$y - drop(data$x %*% slopes), data$w) else 0
}
