# Only the methods of multinomial.R fit this family, so it defines only the fields that they use.
describe_family.multinomial <- function(name) {
  list(
    is_least_squares = FALSE, has_intercept = TRUE, has_row_likelihood = TRUE, accepts_factor = TRUE,
    response_function = "cbind",
    get_formula_functions = function() list(),
    split_response = function(response) {
      response <- factor(response)
      list(y = as.integer(response) - 1, classes = levels(response))
    },
    compute_held_out_loss = function(problem, eta, held_out, merge_times) {
      sum((get_prior_weights(problem) * compute_class_losses(problem, eta, "deviance"))[held_out])
    },
    has_path_stalled = function(explained) diff(tail(explained, 2)) < 1e-5,
    glmnet_family = "multinomial",
    glmnet_control = list(thresh = 1e-22, maxit = 1e5),
    build_glmnet_response = build_class_indicators,
    adjust_glmnet_arguments = function(arguments, problem, options) {
      c(arguments, list(intercept = problem$intercept))
    }
  )
}

build_class_indicators <- function(problem) outer(problem$y + 1, seq_along(problem$classes), "==") + 0

# `eta` has a column per class.
compute_log_probabilities <- function(eta) {
  eta <- eta - eta[cbind(seq_len(nrow(eta)), max.col(eta, "first"))]
  eta - log(rowSums(exp(eta)))
}

# Each row's loss, as cv.glmnet scores it.
compute_class_losses <- function(problem, eta, measure) {
  indicators <- build_class_indicators(problem)
  probabilities <- exp(compute_log_probabilities(eta))
  switch(measure,
    deviance = -2 * log(pmin(pmax(rowSums(indicators * probabilities), 1e-5), 1 - 1e-5)),
    mse = rowSums((indicators - probabilities)^2),
    mae = rowSums(abs(indicators - probabilities)),
    class = as.numeric(max.col(eta, "first") != problem$y + 1)
  )
}

# Like make_glm_loss_function. The coefficients are those of the first class, then the second, ...
make_multinomial_loss_function <- function(problem, x) {
  indicators <- build_class_indicators(problem)
  shares <- get_prior_weights(problem) / sum(get_prior_weights(problem))
  column_of <- rep(seq_len(ncol(x)), ncol(indicators))
  class_of <- rep(seq_len(ncol(indicators)), each = ncol(x))
  function(b) {
    logs <- compute_log_probabilities(x %*% matrix(b, ncol(x), ncol(indicators)))
    probabilities <- exp(logs)
    list(
      value = -sum(shares * indicators * logs),
      gradient = as.vector(crossprod(x, shares * (probabilities - indicators))),
      compute_hessian = function(indices) {
        columns <- x[, column_of[indices], drop = FALSE]
        scaled <- columns * probabilities[, class_of[indices], drop = FALSE]
        is_same_class <- outer(class_of[indices], class_of[indices], "==")
        is_same_class * crossprod(shares * scaled, columns) - crossprod(sqrt(shares) * scaled)
      }
    )
  }
}
