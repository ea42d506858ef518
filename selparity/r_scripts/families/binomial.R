describe_family.binomial <- function(name) {
  make_glm_family(
    glm_family = binomial(),
    accepts_factor = TRUE,
    has_firth_correction = TRUE,
    compute_row_likelihoods = compute_binomial_row_likelihoods,
    get_curvature_bound = function(eta) 1 / 4,
    compute_scores = compute_binomial_scores,
    is_constant = function(y) all(y == 0) || all(y == 1),
    compute_held_out_deviance = compute_binomial_held_out_deviance,
    build_glmnet_response = function(problem) cbind(1 - problem$y, problem$y),
    glmnet_family = "binomial"
  )
}

compute_binomial_row_likelihoods <- function(y, eta) {
  list(
    residual = y * plogis(-eta) - (1 - y) * plogis(eta), variance = dlogis(eta),
    loss = compute_y_log_y(y) + compute_y_log_y(1 - y) -
      y * plogis(eta, log.p = TRUE) - (1 - y) * plogis(-eta, log.p = TRUE)
  )
}

# cv.glmnet clamps the probabilities.
compute_binomial_held_out_deviance <- function(y, eta, weights) {
  binomial()$dev.resids(y, pmin(pmax(plogis(eta), 1e-5), 1 - 1e-5), weights)
}
