# Shrinkage factors by cross-validation (van Houwelingen and Sauerbrei, 2013), from literal refits.
# `model` is the problem with the chosen columns alone, none of them aliased.

compute_shrinkage_factors <- function(model, fit, assign, options) {
  k <- ncol(model$x)
  if (k == 0) return(numeric())
  if (options$shrink == "heuristic") {
    if (identical(fit$residual_variance, NaN)) refuse("too_few_rows")
    factors <- rep(1 - k / fit$model_chi_square, k)
  } else {
    groups <- switch(options$shrink,
      global = rep(1, k),
      parameterwise = seq_len(k),
      joint = assign_joint_groups(model$terms, options$groups)[assign]
    )
    groups <- match(groups, unique(groups))
    folds <- draw_folds(model, options$shrink_folds)
    slopes <- if (identical(options$shrink_method, "dfbeta")) {
      approximate_held_out_slopes(model, fit$slopes[!is.na(fit$slopes)], folds)
    } else {
      refit_held_out_slopes(model, folds)
    }
    is_centred <- !isFALSE(options$shrink_center)
    held_out <- if (is_centred) compute_cross_fitted_terms(model, folds, slopes) else list(z = model$x * slopes)
    factors <- fit_calibration(model, held_out$r, t(rowsum(t(held_out$z), groups)))[groups]
  }
  switch(options$clip, none = factors, zero = pmax(factors, 0), unit = pmin(pmax(factors, 0), 1))
}

# Each term is a group of its own, unless it is named in one.
assign_joint_groups <- function(terms, named) {
  groups <- seq_along(terms)
  for (g in seq_along(named)) groups[terms %in% named[[g]]] <- -g
  groups
}

# Each row's slopes from outside its fold.
refit_held_out_slopes <- function(model, folds) {
  slopes <- model$x
  for (fold in sort(unique(folds))) {
    out <- folds == fold
    fit <- with_fold_context(fold, fit_training_set(take_rows(model, !out)))
    slopes[out, ] <- rep(replace_na_with_zero(fit$slopes), each = sum(out))
  }
  slopes
}

# z holds each row's centred predictors times its held-out slopes. For least squares, the centres
# come from outside the fold too, and r is the response centred in the same way.
compute_cross_fitted_terms <- function(model, folds, slopes = refit_held_out_slopes(model, folds)) {
  z <- t(t(model$x) - compute_column_centres(model))
  if (!get_family(model)$is_least_squares) return(list(z = z * slopes))
  r <- y <- model$y - get_offset(model)
  for (fold in if (model$intercept) unique(folds)) {
    out <- folds == fold
    training <- take_rows(model, !out)
    z[out, ] <- t(t(model$x[out, , drop = FALSE]) - compute_column_centres(training))
    r[out] <- y[out] - weighted.mean(y[!out], get_prior_weights(training))
  }
  list(z = z * slopes, r = r)
}

fit_training_set <- function(training) {
  require_training_response(training)
  fit_to_convergence(training)
}

compute_column_centres <- function(problem) {
  if (!is_shift_invariant(problem)) return(0)
  weights <- get_prior_weights(problem)
  drop(crossprod(problem$x, weights)) / sum(weights)
}

# Without a centred response `r`, the model's own response is regressed on z.
fit_calibration <- function(model, r, z) {
  if (!is.null(r)) {
    return(replace_na_with_zero(unname(lm.wfit(z, r, get_prior_weights(model))$coefficients)))
  }
  replace_na_with_zero(fit_to_convergence(replace_predictors(model, z))$slopes)
}

# The chosen model's cross-validated error. It is optimistic: the choice has seen every row.
compute_post_selection_errors <- function(model, factors, count) {
  folds <- draw_folds(model, count)
  if (!get_family(model)$is_least_squares) {
    return(list(post_cv_error = compute_prediction_error(model, fit_training_set, folds)))
  }
  held_out <- compute_cross_fitted_terms(model, folds)
  error <- function(factors) {
    weighted.mean(drop(held_out$r - held_out$z %*% factors)^2, get_prior_weights(model))
  }
  errors <- list(post_cv_error = error(rep(1, ncol(model$x))))
  if (!is.null(factors)) errors$post_cv_shrunken_error <- error(factors)
  errors
}
