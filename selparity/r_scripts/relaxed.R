# cv.glmnet written out, for paths from another solver, and for relax = TRUE in the families whose
# refits can be infinite. glmnet would blend in wherever its iterations had got to; here such a
# model has no refit, like one too large.

cross_validate_paths <- function(problem, folds, rule, relax, compute_path, options = list()) {
  measure <- get_measure(options)
  require_measure_fold_size(measure, folds)
  fit_path <- function(training) {
    path <- compute_path(training)
    if (relax) c(path, refit_path(training, path, options)) else path
  }
  whole <- fit_path(problem)
  grid <- expand.grid(gamma = if (relax) get_gammas(options) else 1, lambda = whole$lambda)
  by_row <- get_family(problem)$has_row_likelihood && length(folds) < 3 * max(folds)
  units <- if (by_row) seq_along(folds) else folds
  weights <- drop(rowsum(get_prior_weights(problem), units))
  losses <- matrix(0, max(units), nrow(grid))
  notes <- whole$notes
  for (fold in seq_len(max(folds))) {
    path <- with_fold_context(fold, fit_path(take_rows(problem, folds != fold)))
    notes <- union(notes, path$notes)
    eta <- get_offset(problem) + as_dense_matrix(cbind(1, problem$x) %*% t(blend_relaxed_path(path, grid)))
    for (unit in unique(units[folds == fold & get_prior_weights(problem) > 0])) {
      losses[unit, ] <- apply(eta, 2, compute_measure, problem, units == unit, measure)
    }
  }
  if (is_rank_measure(measure)) weights[is.na(losses[, 1])] <- 0
  if (all(weights == 0)) refuse("too_few_rows", "no fold has a comparable pair of rows")
  cvm <- apply(losses, 2, weighted.mean, weights)
  cvsd <- sqrt(apply(sweep(losses, 2, cvm)^2, 2, weighted.mean, weights) / (max(units) - 1))
  loss <- if (is_rank_measure(measure)) -cvm else cvm
  best <- which(loss <= min(loss) + 1e-13 * abs(min(loss)))[1]
  within_one_se <- min(best, which(loss <= loss[best] + cvsd[best]))
  chosen <- if (rule == "min") best else within_one_se
  fit <- build_penalised_fit(problem, blend_relaxed_path(whole, grid[chosen, ]), grid$lambda[chosen])
  fit$notes <- notes
  fit$extras <- c(list(cv_error = cvm[chosen]), if (relax) list(gamma = grid$gamma[chosen]))
  curve <- grid$gamma == grid$gamma[chosen]
  coefficients <- matrix(blend_relaxed_path(whole, grid[curve, ]), length(whole$lambda))
  fit$details <- list(
    path_lambda = whole$lambda, path_intercepts = coefficients[, 1], path_slopes = coefficients[, -1, drop = FALSE],
    cv_lambda = whole$lambda, cv_mean = cvm[curve], cv_se = cvsd[curve],
    lambda_min = grid$lambda[best], lambda_1se = grid$lambda[within_one_se]
  )
  if (!relax) fit$details$path_deviance_ratio <- whole$deviance_ratio
  fit
}

get_gammas <- function(options) if (is.null(options$gammas)) c(1, 0.75, 0.5, 0.25, 0) else unlist(options$gammas)

# The unpenalised refits of a path's models, with a row per lambda and the intercept first.
refit_path <- function(problem, path, options) {
  slopes <- path$coefficients[, -1, drop = FALSE]
  models <- lapply(seq_along(path$lambda), function(index) unname(which(slopes[index, ] != 0)))
  notes <- character()
  refits <- lapply(unique(models), function(model) {
    if (length(model) > nrow(problem$x) - 3) return(NULL)
    tryCatch(
      {
        estimate <- suppressWarnings(fit_to_convergence(take_columns(problem, model)))
        if (length(model) && get_limits(problem, options)$is_finite) {
          factors <- replace(rep(Inf, ncol(slopes)), model, 1)
          return(drop(compute_newton_path(problem, options, 1, factors, 0)$coefficients))
        }
        c(estimate$intercept, replace(numeric(ncol(slopes)), model, replace_na_with_zero(estimate$slopes)))
      },
      refusal = function(refusal) {
        stuck <- refusal$status == "no_convergence"
        notes <<- union(notes, if (stuck) "passed_no_convergence" else "passed_infinite_estimates")
        NULL
      }
    )
  })[match(models, unique(models))]
  if (all(lengths(refits) == 0)) refuse("too_few_rows")
  list(refit_lambda = path$lambda[lengths(refits) > 0], refits = do.call(rbind, refits), notes = notes)
}

blend_relaxed_path <- function(path, grid) {
  penalised <- apply(path$coefficients, 2, interpolate_knots, path$lambda, grid$lambda)
  if (is.null(path$refits)) return(penalised)
  gamma <- pmax(grid$gamma, 1e-5)
  gamma * penalised + (1 - gamma) * apply(path$refits, 2, interpolate_knots, path$refit_lambda, grid$lambda)
}
