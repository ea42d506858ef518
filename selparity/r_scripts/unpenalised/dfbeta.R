# Leave-one-out slopes from one fit: b - dfbeta. The rows of a fold are copies of one row, or one
# subject's, and leave together. The fits get centred columns, which changes no slope.

approximate_held_out_slopes <- function(model, slopes, folds) {
  kept <- get_prior_weights(model) > 0
  rows <- drop_zero_weight_rows(model)
  rows$x <- t(t(rows$x) - compute_column_centres(rows))
  groups <- match(folds[kept], unique(folds[kept]))
  changes <- 0 * model$x
  if (get_family(model)$has_row_likelihood) {
    fit <- fit_for_dfbeta(rows)
    leverages <- hatvalues(fit)
    complements <- 1 - rowsum(leverages, groups)[, 1]
    if (get_family(model)$is_least_squares && any(complements < 1e-3)) return(refit_held_out_slopes(model, folds))
    sums <- rowsum((1 - leverages) * as.matrix(dfbeta(fit))[, model$intercept + seq_along(slopes), drop = FALSE], groups)
    sums <- sums / complements
    sums[complements < 1e-8, ] <- 0 # a row of leverage 1 has no residual
  } else {
    sums <- rowsum(compute_cox_dfbeta(rows, slopes), groups)
  }
  changes[kept, ] <- sums[groups, ]
  t(slopes - t(changes))
}

# glm keeps the weights of its last iteration but one, so it starts from the estimate.
fit_for_dfbeta <- function(problem) {
  x <- build_design_matrix(problem)
  weights <- get_prior_weights(problem)
  if (get_family(problem)$is_least_squares) return(lm(problem$y - get_offset(problem) ~ 0 + x, weights = weights))
  estimate <- fit_to_convergence(problem)
  glm(problem$y ~ 0 + x, get_family(problem)$glm_family,
    weights = weights, offset = get_offset(problem), start = c(if (problem$intercept) estimate$intercept, estimate$slopes)
  )
}

compute_cox_dfbeta <- function(problem, slopes) {
  strata <- survival::strata
  stratum <- if (is.null(problem$strata)) rep(1, nrow(problem$x)) else problem$strata
  fit <- survival::coxph(
    merge_survival_times(problem) ~ problem$x + strata(stratum) + offset(get_offset(problem)),
    weights = problem$weights, ties = problem$ties, init = slopes, robust = FALSE, x = TRUE
  )
  as.matrix(residuals(fit, type = "dfbeta"))
}
