# cv.glmnet's `type.measure`, for the cross-validation that relaxed.R writes out.

get_measure <- function(options) if (is.null(options$measure)) "deviance" else options$measure

is_rank_measure <- function(measure) measure %in% c("auc", "c")

# With smaller folds, cv.glmnet warns and replaces the AUC by the deviance.
require_measure_fold_size <- function(measure, folds) {
  size <- switch(measure, auc = 10, c = 3, 0)
  if (length(folds) < size * max(folds)) {
    refuse("too_few_rows", sprintf("measure=%s needs %d rows per fold; use fewer folds", measure, size))
  }
}

# The measure on the rows `held_out`, given the linear predictor of all rows.
compute_measure <- function(eta, problem, held_out, measure) {
  family <- get_family(problem)
  w <- get_prior_weights(problem)[held_out]
  if (measure == "deviance") {
    return(family$compute_held_out_loss(problem, eta, held_out, merge_times = FALSE) / sum(w))
  }
  y <- problem$y[held_out]
  eta <- eta[held_out]
  if (measure == "c") return(compute_weighted_concordance(build_survival_response(problem)[held_out], eta, w))
  mean <- if (family$is_least_squares) eta else family$glm_family$linkinv(eta)
  class_count <- 1 + (family$accepts_factor && is.character(family$glmnet_family))
  switch(measure,
    mse = class_count * weighted.mean((y - mean)^2, w),
    mae = class_count * weighted.mean(abs(y - mean), w),
    class = weighted.mean(ifelse(mean > 0.5, 1 - y, y), w),
    auc = compute_weighted_concordance(
      survival::Surv(rep(1:2, each = length(y)), rep(1:0, each = length(y))), c(mean, mean), c(w * y, w * (1 - y))
    )
  )
}

compute_weighted_concordance <- function(response, risks, weights) {
  used <- weights > 0
  if (sum(used) < 2 || !any(response[used, "status"] == 1)) return(NaN)
  # With std.err = FALSE, survival 3.8-12 crashes on (start, stop] rows.
  survival::concordancefit(response[used], risks[used],
    weights = weights[used], reverse = TRUE, std.err = ncol(response) == 3
  )$concordance
}
