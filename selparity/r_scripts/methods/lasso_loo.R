# The lasso at the global minimum of the leave-one-out error, from a lars path per left-out row.
# Between the knots of all those paths, every held-out error is linear in lambda.

fit_lasso_loo <- function(problem, options) {
  folds <- draw_folds(problem, "loo")[get_prior_weights(problem) > 0]
  if (length(unique(folds)) < 3) refuse("too_few_rows")
  require_response(problem)
  data <- prepare_lars_data(problem)
  whole <- compute_lars_knots(data)
  held_out <- lapply(split(seq_along(folds), folds), function(copies) {
    knots <- compute_lars_knots(data, -copies)
    row <- copies[1]
    error <- data$y[row] - knots$intercept - drop(knots$slopes %*% data$unit[row, ])
    list(lambda = knots$lambda, error = sqrt(sum(data$w[copies]) / sum(data$w)) * error)
  })
  lambda <- c(whole$lambda[1], unlist(lapply(held_out, `[[`, "lambda")))
  lambda <- sort(unique(lambda), decreasing = TRUE)
  lambda <- lambda[c(-diff(lambda) > 1e-11 * lambda[-1], TRUE)] # knots apart only by rounding
  curve <- compute_loo_curve(held_out, lambda)
  best <- minimise_piecewise_quadratic(lambda, curve)

  slopes <- apply(whole$slopes, 2, interpolate_knots, whole$lambda, best$lambda) / data$lengths
  details <- list(
    path_lambda = whole$lambda, path_slopes = sweep(whole$slopes, 2, data$lengths, "/"),
    cv_lambda = lambda, cv_mean = curve$value
  )
  list(
    intercept = compute_lars_intercept(data, slopes), slopes = slopes,
    selected = find_selected_terms(problem, slopes), lambda = best$lambda,
    extras = list(cv_error = best$error), details = details
  )
}

# A share t of the way to the next lambda, the error is value + 2 t linear + t^2 square.
compute_loo_curve <- function(held_out, lambda) {
  value <- linear <- square <- 0
  for (row in held_out) {
    error <- interpolate_knots(row$error, row$lambda, lambda)
    change <- c(diff(error), 0)
    value <- value + error^2
    linear <- linear + error * change
    square <- square + change^2
  }
  list(value = value, linear = linear, square = square)
}

# Only local minima compete, so that rounding cannot favour a neighbour of the best one.
minimise_piecewise_quadratic <- function(lambda, curve) {
  share <- ifelse(curve$square > 0, pmin(pmax(-curve$linear / curve$square, 0), 1), 0)
  error <- curve$value + share * (2 * curve$linear + share * curve$square)
  falling <- c(TRUE, head(share, -1) == 1)
  minima <- which(falling | (share > 0 & share < 1))
  minima <- minima[share[minima] < 1]
  best <- minima[which.min(error[minima])]
  list(lambda = lambda[best] + share[best] * c(diff(lambda), 0)[best], error = error[best])
}
