# A problem as glmnet's arguments, and glmnet's result as a fit.

# One value per column, from an option that has a single value, or values by name or by position.
expand_column_values <- function(problem, given, default) {
  given <- unlist(given)
  values <- rep_len(if (length(given) && is.null(names(given))) given else default, ncol(problem$x))
  for (labels in list(problem$terms[problem$assign], colnames(problem$x))) {
    named <- labels %in% names(given)
    values[named] <- given[labels[named]]
  }
  values
}

# A forced term's factor is 0.
get_penalty_factors <- function(problem, options) {
  replace(expand_column_values(problem, options$penalty_factor, 1), problem$forced[problem$assign], 0)
}

get_limits <- function(problem, options) {
  lower <- expand_column_values(problem, options$lower_limits, -Inf)
  upper <- expand_column_values(problem, options$upper_limits, Inf)
  list(lower = lower, upper = upper, is_finite = any(is.finite(c(lower, upper))), has_zero = any(c(lower, upper) == 0))
}

require_varying <- function(problem, columns) {
  rows <- get_prior_weights(problem) > 0
  varies <- function(column) diff(range(problem$x[rows, column])) > 0
  if (is.na(Position(varies, which(columns)))) refuse("no_varying_column", "no predictor varies")
}

# glmnet would stop somewhere on the way to an infinite estimate.
require_finite <- function(problem, unpenalised) {
  if (!get_family(problem)$is_least_squares && any(unpenalised)) fit_to_convergence(take_columns(problem, unpenalised))
}

build_glmnet_arguments <- function(problem, options, alpha, factors) {
  family <- get_family(problem)
  x <- problem$x
  if (alpha == 1) x <- zero_columns(x, find_duplicate_lasso_columns(problem, factors, options))
  if (ncol(x) == 1 || all(factors == 0)) { # glmnet wants two columns, and one that is penalised
    x <- cbind(x, 0)
    factors <- c(factors, if (factors[1] > 0) factors[1] else 1)
  }
  arguments <- list(
    x = x, y = family$build_glmnet_response(problem), family = family$glmnet_family,
    alpha = alpha, penalty.factor = factors
  )
  if (!is.null(problem$weights) || !is.null(problem$trials)) {
    arguments$weights <- get_prior_weights(problem)
  }
  arguments$offset <- problem$offset
  arguments <- family$adjust_glmnet_arguments(arguments, problem, options)
  if (isFALSE(options$standardize)) arguments$standardize <- FALSE
  arguments$nlambda <- options$nlambda
  arguments$lambda.min.ratio <- options$lambda_min_ratio
  limits <- get_limits(problem, options)
  if (limits$is_finite) {
    arguments$lower.limits <- head(c(limits$lower, -Inf), ncol(x))
    arguments$upper.limits <- head(c(limits$upper, Inf), ncol(x))
  }
  control <- c(
    if (options$tight) family$glmnet_control,
    # `pmax` would otherwise limit the columns that coordinate descent may try on the way.
    if (!is.null(options$dfmax)) list(dfmax = options$dfmax, pmax = ncol(x))
  )
  c(arguments, if (length(control)) build_glmnet_control(control))
}

# `maxit` counts the passes of a whole path. Beyond it, compute_newton_path is faster.
build_glmnet_control <- function(control) {
  if ("control" %in% names(formals(glmnet::glmnet))) list(control = control) else control
}

# Coordinate descent would share a slope among copies of a column in no particular way.
find_duplicate_lasso_columns <- function(problem, factors, options = list()) {
  if (get_limits(problem, options)$is_finite) return(logical(length(factors))) # a copy can exceed a limit
  x <- problem$x[get_prior_weights(problem) > 0, , drop = FALSE]
  if (isFALSE(options$standardize)) factors <- factors / signif(compute_column_deviations(x, rep(1 / nrow(x), nrow(x))), 12)
  ranked <- order(factors)
  if (is_sparse(x)) {
    return(find_duplicate_sparse_columns(x[, ranked, drop = FALSE], is_shift_invariant(problem))[order(ranked)])
  }
  if (is_shift_invariant(problem)) x <- sweep(x, 2, colMeans(x))
  find_duplicate_columns(x[, ranked, drop = FALSE])[order(ranked)]
}

# After a numerical error or `maxit` passes, glmnet only warns, and returns the path so far.
call_glmnet <- function(name, arguments) {
  symbols <- lapply(setNames(nm = names(arguments)), as.name)
  withCallingHandlers(
    eval(as.call(c(as.name(name), symbols)), arguments, asNamespace("glmnet")),
    warning = function(w) {
      if (grepl("error code|not reached after maxit|empty model", conditionMessage(w))) {
        signal_glmnet_failure(paste("glmnet did not converge:", conditionMessage(w)))
      }
      if (grepl("grouped=FALSE enforced", conditionMessage(w))) invokeRestart("muffleWarning")
    }
  )
}

signal_glmnet_failure <- function(message) stop(errorCondition(message, class = "glmnet_failure"))

# Evaluates `fallback` if glmnet fails in `primary`. `r-default` is glmnet alone, so it fails too.
with_glmnet_fallback <- function(options, primary, fallback) {
  if (!options$tight) return(primary)
  tryCatch(primary, glmnet_failure = function(failure) {
    warning(conditionMessage(failure), "; Newton's method was used instead", call. = FALSE)
    fallback
  })
}

# Like compute_newton_path, by glmnet.
compute_glmnet_path <- function(problem, options, alpha, factors, lambda = NULL) {
  arguments <- build_glmnet_arguments(problem, options, alpha, factors)
  fit <- call_glmnet("glmnet", c(arguments, if (!is.null(lambda)) list(lambda = lambda)))
  if (is.null(lambda) && has_unreliable_stop(problem, options)) fit <- complete_glmnet_path(fit, arguments, options)
  # Started far from the optimum, glmnet can diverge with no warning.
  if (!isTRUE(all(fit$dev.ratio > -1e-6))) {
    signal_glmnet_failure("glmnet did not converge: its deviance exceeds the null deviance")
  }
  slopes <- t(as.matrix(fit$beta))[, seq_len(ncol(problem$x)), drop = FALSE]
  path <- list(
    lambda = fit$lambda, coefficients = cbind(if (is.null(fit$a0)) 0 else fit$a0, slopes),
    deviance_ratio = fit$dev.ratio
  )
  if (is.null(lambda) && has_unreliable_stop(problem, options)) truncate_path(path, options) else path
}

# With a limit of 0, glmnet ends a path only if the fit gets worse, which rounding decides wherever
# the fit is constant. With a family object, it ignores `dfmax`.
has_unreliable_stop <- function(problem, options) {
  ignores_dfmax <- !is.null(options$dfmax) && !is.character(get_family(problem)$glmnet_family)
  options$tight && (ignores_dfmax || get_limits(problem, options)$has_zero)
}

complete_glmnet_path <- function(fit, arguments, options) {
  grid <- build_lambda_grid(fit$lambda[1], arguments$x, options)
  last <- length(fit$lambda)
  is_complete <- last == length(grid) || is_path_saturated(fit$dev.ratio[last], fit$df[last], options)
  if (is_complete || !any(c(arguments$lower.limits, arguments$upper.limits) == 0)) return(fit)
  warning("glmnet ended its path on a rounding error, so the whole grid was fitted", call. = FALSE)
  replace(call_glmnet("glmnet", c(arguments, list(lambda = c(9.9e35, grid[-1])))), "lambda", list(grid))
}

truncate_path <- function(path, options) {
  df <- rowSums(path$coefficients[, -1, drop = FALSE] != 0)
  is_last <- seq_along(df) >= 5 & is_path_saturated(path$deviance_ratio, df, options)
  lapply(path, head, match(TRUE, is_last, length(df)))
}

is_path_saturated <- function(explained, df, options) explained > 0.999 | df > min(options$dfmax, Inf)

build_lambda_grid <- function(largest, x, options) {
  ratio <- c(options$lambda_min_ratio, if (nrow(x) < ncol(x)) 1e-2 else 1e-4)[1]
  count <- c(options$nlambda, 100)[1]
  largest * ratio^((seq_len(count) - 1) / (count - 1))
}

build_penalised_fit <- function(problem, coefficients, lambda) {
  coefficients <- as.vector(coefficients)
  slopes <- coefficients[1 + seq_len(ncol(problem$x))]
  list(
    intercept = coefficients[1], slopes = slopes,
    selected = find_selected_terms(problem, slopes), lambda = lambda
  )
}
