# The stability and the performance of a whole procedure, on resamples that R draws itself.

# `fit` is the procedure's own result on all rows; `resampling` has bootstrap, optimism and subsample.
assess_fit <- function(problem, method, options, fit, resampling) {
  refit_options <- options[names(options) != "validate"]
  refit <- function(rows) {
    outcome <- capture_outcome(fit_method(take_rows(problem, rows), method, refit_options))
    if (outcome$status == "ok") c(outcome, list(rows = rows))
  }
  fit_resamples <- function(count, subsample = NULL) {
    Filter(Negate(is.null), lapply(draw_resamples(problem, count, subsample), refit))
  }
  results <- list()
  if (!is.null(resampling$bootstrap)) {
    fits <- fit_resamples(resampling$bootstrap, resampling$subsample)
    results <- summarise_stability(problem, fits, options, is.null(resampling$subsample))
  }
  if (is.null(resampling$optimism) && is.null(fit$fold_coefficients)) return(results)

  scores <- list(apparent = compute_scores(problem, predict_linear(problem, fit)))
  if (!is.null(resampling$optimism)) {
    optimisms <- sapply(fit_resamples(resampling$optimism), function(resampled) {
      eta <- predict_linear(problem, resampled)
      compute_scores(take_rows(problem, resampled$rows), eta[resampled$rows]) - compute_scores(problem, eta)
    })
    scores$optimism <- apply(optimisms, 1, function(values) mean(values[is.finite(values)]))
    scores$corrected <- scores$apparent - scores$optimism
  }
  if (!is.null(fit$fold_coefficients)) {
    by_row <- fit$fold_coefficients[get_validation_folds(problem, options), , drop = FALSE]
    x <- scale(as_dense_matrix(problem$x), center = !get_family(problem)$has_intercept, scale = FALSE)
    scores$cross_validated <- compute_scores(problem, rowSums(cbind(1, x) * by_row))
  }
  for (estimate in names(scores)) {
    results[paste("performance", names(scores[[estimate]]), estimate, sep = ".")] <- scores[[estimate]]
  }
  results
}

draw_resamples <- function(problem, count, subsample) {
  rows <- seq_len(nrow(problem$x))
  units <- unname(split(rows, if (is.null(problem$clusters)) rows else match(problem$clusters, unique(problem$clusters))))
  n <- length(units)
  set.seed(problem$seed)
  replicate(count, simplify = FALSE, {
    unlist(units[if (is.null(subsample)) sample(n, replace = TRUE) else sample(n, round(subsample * n))])
  })
}

predict_linear <- function(problem, fit) fit$intercept + as.vector(problem$x %*% replace_na_with_zero(fit$slopes))

# The last two measures are those of Heinze, Wallisch and Dunkler (2018).
summarise_stability <- function(problem, fits, options, has_intervals) {
  stack <- function(get_values) do.call(rbind, lapply(fits, get_values))
  selected <- stack(function(fit) {
    if (is.null(fit$selected)) seq_along(problem$terms) %in% problem$assign[which(fit$slopes != 0)] else fit$selected
  })
  results <- list(inclusion = colMeans(selected), pairwise_inclusion = crossprod(selected) / nrow(selected))
  if (has_intervals && is.null(fits[[1]]$classes)) {
    estimates <- stack(function(fit) c(fit$intercept, replace_na_with_zero(fit$slopes)))
    bounds <- apply(estimates, 2, quantile, c(0.025, 0.975), names = FALSE)
    if (!problem$intercept) bounds[, 1] <- NaN
    results[c("low", "high")] <- list(bounds[1, ], bounds[2, ])
    global_options <- list(shrink = "none", residual_df = "n-k-1", firth = isTRUE(options$firth), tight = options$tight)
    global <- capture_outcome(fit_method(problem, "fit_full", global_options))
    if (global$status == "ok") {
      target <- c(if (problem$intercept) global$intercept else NaN, global$slopes)
      frequencies <- c(1, results$inclusion[problem$assign])
      results$rmsd_ratio <- sqrt(colMeans(sweep(estimates, 2, target)^2)) / global$extras$standard_errors
      results$conditional_bias <- 100 * (colMeans(estimates) / frequencies / target - 1)
    }
  }
  setNames(results, paste0("bootstrap.", names(results)))
}

# `eta` leaves out the offset.
compute_scores <- function(problem, eta) {
  problem <- replace_predictors(problem, cbind(eta))
  problem$intercept <- get_family(problem)$has_intercept
  suppressWarnings(get_family(problem)$compute_scores(drop_zero_weight_rows(problem)))
}

# The regression on the one column, and the deviance without it; NaN where there is no estimate.
fit_calibration_model <- function(problem) {
  fit_or_decline <- function(problem) {
    declined <- list(intercept = NaN, slopes = NaN, deviance = NaN)
    if (!is.null(find_empty_response(problem))) return(declined)
    tryCatch(fit_to_convergence(problem), refusal = function(refusal) declined)
  }
  fit <- fit_or_decline(problem)
  coefficients <- c(calibration_intercept = fit$intercept, calibration_slope = fit$slopes)
  if (is.na(fit$slopes)) coefficients[] <- NaN
  null_deviance <- fit_or_decline(take_columns(problem, integer()))$deviance
  n <- sum(get_prior_weights(problem))
  list(
    coefficients = coefficients[c(problem$intercept, TRUE)], null_deviance = null_deviance,
    nagelkerke = (1 - exp((fit$deviance - null_deviance) / n)) / (1 - exp(-null_deviance / n))
  )
}

# Equal rows can get predictors that differ by rounding.
rank_predictors <- function(eta) {
  sorted <- sort(eta)
  cumsum(c(0, diff(sorted) > 1e-10 * diff(range(eta))))[match(eta, sorted)]
}

compute_glm_scores <- function(problem) {
  eta <- problem$x[, 1] + get_offset(problem)
  weights <- get_prior_weights(problem)
  deviance <- 2 * sum(weights * get_family(problem)$compute_row_likelihoods(problem$y, eta)$loss)
  calibration <- fit_calibration_model(problem)
  error <- if (get_family(problem)$is_least_squares) c(mean_squared_error = deviance / sum(weights))
  c(r_squared = 1 - deviance / calibration$null_deviance, error, calibration$coefficients)
}

compute_binomial_scores <- function(problem) {
  weights <- get_prior_weights(problem) * c(problem$y, 1 - problem$y)
  problem <- take_rows(problem, rep(seq_along(problem$y), 2))
  problem[c("y", "weights", "trials")] <- list(rep(1:0, each = length(weights) / 2), weights, NULL)
  problem <- drop_zero_weight_rows(problem)
  eta <- problem$x[, 1] + get_offset(problem)
  calibration <- fit_calibration_model(problem)
  c(
    c_index = compute_glm_concordance(problem, rank_predictors(eta)),
    r_squared = calibration$nagelkerke,
    brier = weighted.mean((problem$y - plogis(eta))^2, problem$weights),
    calibration$coefficients
  )
}

compute_cox_scores <- function(problem) {
  calibration <- fit_calibration_model(problem)
  c_index <- compute_cox_concordance(problem, rank_predictors(problem$x[, 1] + get_offset(problem)))
  c(c_index = c_index, r_squared = calibration$nagelkerke, calibration$coefficients)
}
