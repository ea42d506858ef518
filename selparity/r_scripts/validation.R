# Fitting any method, and the error of a whole procedure on rows that it has not seen.

# `method` is the name of a function of `problem` and `options`.
fit_method <- function(problem, method, options) {
  problem <- convert_storage(problem, method)
  method <- get(method, mode = "function")
  procedure <- function(problem) {
    set.seed(problem$seed)
    method(problem, options)
  }
  fit <- procedure(problem)
  if (!is.null(options$validate)) {
    options$post_cv <- NULL
    by_fold <- list()
    record_fit <- function(training) by_fold[[length(by_fold) + 1]] <<- procedure(training)
    fit$extras$prediction_error <- compute_prediction_error(problem, record_fit, get_validation_folds(problem, options))
    if (is.null(fit$classes)) {
      coefficients <- lapply(by_fold, function(each) unname(c(each$intercept, replace_na_with_zero(each$slopes))))
      fit$details$fold_coefficients <- do.call(rbind, coefficients)
    }
  }
  fit
}

get_validation_folds <- function(problem, options) {
  if (identical(options$validate, "folds")) match(problem$folds, sort(unique(problem$folds))) else draw_folds(problem, options$validate)
}

# The mean held-out squared error or deviance of `procedure`, which gives an intercept and slopes.
compute_prediction_error <- function(problem, procedure, folds) {
  total <- 0
  for (fold in sort(unique(folds))) {
    held_out <- folds == fold
    fit <- with_fold_context(fold, procedure(take_rows(problem, !held_out)))
    products <- as.matrix(problem$x %*% replace_na_with_zero(fit$slopes)) # a column per class, or one
    eta <- drop(sweep(products, 2, fit$intercept, "+")) + get_offset(problem)
    total <- total + compute_held_out_loss(problem, eta, held_out)
  }
  total / sum(get_prior_weights(problem))
}

# Evaluates `work`, and names the fold if it declines.
with_fold_context <- function(fold, work) {
  withCallingHandlers(work, refusal = function(refusal) {
    refuse(refusal$status, paste0("without fold ", fold, ": ", conditionMessage(refusal)))
  })
}

# Deviances are scored as cv.glmnet scores them.
compute_held_out_loss <- function(problem, eta, held_out, merge_times = TRUE) {
  get_family(problem)$compute_held_out_loss(problem, eta, held_out, merge_times)
}
