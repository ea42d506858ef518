# Validation rows. A problem holds them as flat vectors: holdout_x, holdout_y, and so on.

holdout_fields <- c("x", "y", "weights", "offset", "trials", "events", "starts", "strata", "clusters")

# The validation rows as a problem of their own.
get_holdout <- function(problem) {
  if (is.null(problem[["holdout_x"]])) {
    refuse("unsupported", "the method requires validation rows; got holdout=None")
  }
  for (name in holdout_fields) problem[name] <- list(problem[[paste0("holdout_", name)]])
  problem$x <- matrix(problem$x, length(problem$y))
  problem
}

# Builds the validation rows from the user's arguments, with the training rows' levels and
# transformations, and compares them with selparity's.
attach_holdout <- function(problem, batch) {
  if (is.null(batch$candidate[["holdout_x"]])) return(problem)
  holdout <- get_holdout(c(batch$shared, batch$candidate))[holdout_fields]
  inputs <- batch[["holdout_inputs"]]
  if (!is.null(inputs)) {
    settings <- c(batch$shared, list(training_model = problem[["fitted_model"]]))
    candidate <- c(holdout, list(kept_rows = unlist(inputs$kept_rows)))
    holdout <- withCallingHandlers(
      verify_problem(
        suppressWarnings(read_inputs(settings, inputs)), list(shared = batch$shared, candidate = candidate)
      ),
      refusal = function(refusal) refuse(refusal$status, paste("holdout:", conditionMessage(refusal)))
    )
  }
  for (name in holdout_fields) problem[[paste0("holdout_", name)]] <- as.vector(holdout[[name]])
  problem
}

# The weighted sum of squares, or the deviance as cv.glmnet scores it, of each row of
# `coefficients`, whose first column is the intercept.
compute_total_losses <- function(problem, coefficients) {
  family <- get_family(problem)
  eta <- get_offset(problem) + as.matrix(cbind(1, problem$x) %*% t(coefficients))
  if (family$is_least_squares) return(colSums(get_prior_weights(problem) * (problem$y - eta)^2))
  apply(eta, 2, function(predictor) {
    if (anyNA(predictor)) NA else family$compute_total_loss(problem, predictor)
  })
}

compute_holdout_errors <- function(problem, coefficients) {
  holdout <- get_holdout(problem)
  compute_total_losses(holdout, coefficients) / sum(get_prior_weights(holdout))
}

# The first of the values that equal the least up to rounding.
find_first_minimum <- function(values) {
  least <- min(values, na.rm = TRUE)
  which(values == least | values <= least + 1e-11 * abs(least))[1]
}
