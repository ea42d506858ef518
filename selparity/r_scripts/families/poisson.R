describe_family.poisson <- function(name) {
  make_glm_family(
    glm_family = poisson(),
    compute_row_likelihoods = compute_poisson_row_likelihoods,
    get_curvature_bound = function(eta) max(exp(eta)),
    is_constant = function(y) all(y == 0),
    validate_aic_response = require_integer_counts,
    has_path_stalled = function(explained) diff(tail(explained, 5), 4) < 1e-4 * tail(explained, 1),
    # cv.glmnet leaves a fold out of the mean where its deviance overflows.
    has_deviance_overflow = function(cv, x) !isTRUE(max(abs(cv$fit.preval)) < 700),
    glmnet_family = "poisson"
  )
}

compute_poisson_row_likelihoods <- function(y, eta) {
  list(residual = y - exp(eta), variance = exp(eta), loss = compute_y_log_y(y) - y * eta - (y - exp(eta)))
}

# R's Poisson AIC is infinite for a count that is not an integer.
require_integer_counts <- function(problem) {
  y <- problem$y[get_prior_weights(problem) > 0]
  if (any(abs(y - round(y)) > 1e-7 * pmax(1, y))) refuse("fractional_counts")
}
