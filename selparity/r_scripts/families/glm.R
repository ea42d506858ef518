# What the families with a likelihood for each row share.

# `...` adds or replaces fields of family.R. These three are required:
#   glm_family       the family object for glm
#   compute_row_likelihoods(y, eta)   each row's half deviance (`loss`), score (`residual`) and
#                    curvature (`variance`); with a non-canonical link, also the expected
#                    curvature (`information`). R's families clamp the mean, which hides separation.
#   is_constant(y)   whether the response leaves nothing to estimate
# `compute_held_out_deviance(y, eta, weights)` may replace twice the weighted loss.
make_glm_family <- function(...) {
  given <- list(...)
  family <- list(
    is_least_squares = FALSE, has_intercept = TRUE, has_row_likelihood = TRUE, accepts_factor = FALSE,
    response_function = "cbind", infinite_status = "separation",
    get_formula_functions = function() list(),
    split_response = split_glm_response,
    find_empty_response = find_empty_glm_response,
    fit = fit_glm,
    fit_final = fit_maximum_likelihood,
    make_likelihood = make_glm_likelihood,
    build_model_call = build_glm_call,
    build_model_response = build_glm_response,
    count_bic_rows = function(problem) sum(get_prior_weights(problem) > 0),
    validate_aic_response = function(problem) NULL,
    validate_path_response = function(problem) NULL,
    compute_held_out_loss = compute_glm_held_out_loss,
    compute_total_loss = compute_glm_total_loss,
    compute_concordance = compute_glm_concordance,
    compute_log_likelihood = compute_glm_log_likelihood,
    compute_scores = compute_glm_scores,
    make_loss_function = make_glm_loss_function,
    has_path_stalled = function(explained) diff(tail(explained, 2)) < 1e-5,
    glmnet_family = given[["glm_family"]],
    glmnet_control = c(
      list(thresh = 1e-20, maxit = 3e5),
      # With a family object, glmnet runs an outer Newton loop, which has its own tolerance.
      if (!is.character(given[["glmnet_family"]])) list(epsnr = 1e-16, mxitnr = 200)
    ),
    build_glmnet_response = function(problem) problem$y,
    adjust_glmnet_arguments = function(arguments, problem, options) {
      c(arguments, list(intercept = problem$intercept))
    },
    has_deviance_overflow = function(cv, x) FALSE
  )
  replace(family, names(given), given)
}

split_glm_response <- function(response) {
  if (NCOL(response) == 2) {
    trials <- unname(rowSums(response))
    list(y = ifelse(trials > 0, unname(response[, 1]) / trials, 0), trials = trials)
  } else if (is.factor(response) || is.character(response)) {
    list(y = as.numeric(as.integer(as.factor(response)) > 1))
  } else {
    list(y = as.numeric(response))
  }
}

find_empty_glm_response <- function(problem) {
  if (get_family(problem)$is_constant(problem$y[get_prior_weights(problem) > 0])) "constant_response"
}

fit_glm <- function(problem) {
  fit <- glm.fit(build_design_matrix(problem), problem$y, get_prior_weights(problem),
    offset = problem$offset, family = get_family(problem)$glm_family, intercept = problem$intercept
  )
  as_estimate(problem, fit$coefficients, fit$deviance)
}

build_glm_call <- function(problem, environment) {
  environment$glm_family <- get_family(problem)$glm_family
  quote(glm(family = glm_family, data = data))
}

build_glm_response <- function(problem) {
  if (is.null(problem$trials)) problem$y else cbind(problem$y, 1 - problem$y) * problem$trials
}

compute_glm_held_out_loss <- function(problem, eta, held_out, merge_times) {
  family <- get_family(problem)
  weights <- get_prior_weights(problem)
  scored <- held_out & weights > 0
  if (is.null(family$compute_held_out_deviance)) {
    sum(2 * weights[scored] * family$compute_row_likelihoods(problem$y[scored], eta[scored])$loss)
  } else {
    sum(family$compute_held_out_deviance(problem$y[scored], eta[scored], weights[scored]))
  }
}

compute_glm_total_loss <- function(problem, eta) compute_glm_held_out_loss(problem, eta, TRUE)

compute_glm_concordance <- function(problem, eta) {
  survival::concordancefit(problem$y, eta, weights = problem$weights, timefix = FALSE, std.err = FALSE)$concordance
}

compute_glm_log_likelihood <- function(problem, eta) {
  response <- build_glm_response(problem)
  as.numeric(logLik(glm(response ~ 0 + offset(eta), get_family(problem)$glm_family, weights = problem$weights)))
}

compute_y_log_y <- function(y) ifelse(y > 0, y * log(y), 0)

# Returns a function of the coefficients that gives the deviance, the Newton step, how far that
# moves the linear predictor (NA if the information is singular), and the covariance matrix.
make_glm_likelihood <- function(problem) {
  x <- build_design_matrix(problem)
  w <- get_prior_weights(problem)
  compute_row_likelihoods <- get_family(problem)$compute_row_likelihoods
  function(b) {
    rows <- compute_row_likelihoods(problem$y, drop(x %*% b) + get_offset(problem))
    state <- list(deviance = 2 * sum(w * rows$loss), move = NA)
    if (!is.finite(state$deviance)) return(state)
    decomposition <- qr(sqrt(w * rows$variance) * x, tol = 1e-11)
    if (decomposition$rank < ncol(x)) return(state)
    root <- qr.R(decomposition)
    score <- crossprod(x, w * rows$residual)
    state$step <- drop(backsolve(root, backsolve(root, score, transpose = TRUE)))
    state$move <- max(abs(x %*% state$step))
    if (!is.null(rows$information)) root <- qr.R(qr(sqrt(w * rows$information) * x, tol = 0))
    state$covariance <- chol2inv(root)
    state
  }
}

# Returns a function of the coefficients that gives half the mean deviance, its gradient, and a
# function that computes the Hessian of some columns.
make_glm_loss_function <- function(problem, x) {
  compute_row_likelihoods <- get_family(problem)$compute_row_likelihoods
  shares <- get_prior_weights(problem) / sum(get_prior_weights(problem))
  function(b) {
    eta <- drop(x %*% b) + get_offset(problem)
    rows <- compute_row_likelihoods(problem$y, eta)
    list(
      value = sum(shares * rows$loss), gradient = -drop(crossprod(x, shares * rows$residual)),
      compute_hessian = function(columns) {
        crossprod(sqrt(shares * rows$variance) * x[, columns, drop = FALSE])
      }
    )
  }
}
