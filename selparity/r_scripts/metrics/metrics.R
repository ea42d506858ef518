# A metric's twin is metric_NAME(fit, replicate). A fit has intercept, slopes (0 outside the
# model), lambda, shrinkage and extras; a replicate is what a design drew, and its family.

# Selection

compute_percentage <- function(flags) 100 * mean(flags)

# A multinomial fit's slopes have a column per class.
find_kept_columns <- function(fit) rowSums(as.matrix(fit$slopes) != 0) > 0

metric_tp <- function(fit, replicate) compute_percentage(find_kept_columns(fit)[replicate$beta != 0])
metric_fp <- function(fit, replicate) compute_percentage(find_kept_columns(fit)[replicate$beta == 0])
metric_size <- function(fit, replicate) sum(find_kept_columns(fit))
metric_inclusion <- function(fit, replicate) 100 * find_kept_columns(fit)

metric_true_model <- function(fit, replicate) {
  compute_percentage(all(find_kept_columns(fit) == (replicate$beta != 0)))
}

# The slopes that the selected predictors have in the population.
compute_optimal_slopes <- function(fit, replicate) {
  kept <- fit$slopes != 0
  slopes <- numeric(length(kept))
  if (any(kept)) {
    covariance <- replicate$covariance
    slopes[kept] <- solve(covariance[kept, kept], (covariance %*% replicate$beta)[kept])
  }
  slopes
}

metric_r2_loss <- function(fit, replicate) {
  signal <- compute_signal_variance(replicate$beta, replicate$covariance)
  kept <- compute_signal_variance(compute_optimal_slopes(fit, replicate), replicate$covariance)
  (signal - kept) / (signal + replicate$sigma2)
}

metric_redundant <- function(fit, replicate) {
  effects <- abs(compute_optimal_slopes(fit, replicate)) * sqrt(diag(replicate$covariance))
  signal <- sqrt(compute_signal_variance(replicate$beta, replicate$covariance))
  sum(fit$slopes != 0 & effects <= 1e-10 * signal)
}

# Estimation

metric_bias <- function(fit, replicate) fit$slopes - replicate$beta
metric_squared_error <- function(fit, replicate) (fit$slopes - replicate$beta)^2
metric_ce <- function(fit, replicate) sqrt(mean((fit$slopes - replicate$beta)^2))

metric_va <- function(fit, replicate) {
  if (all(replicate$beta == 0)) return(NA)
  if (all(fit$slopes == 0)) return(0)
  both <- cbind(fit$slopes, replicate$beta)
  100 * cov2cor(t(both) %*% replicate$covariance %*% both)[1, 2]^2
}

metric_selected_coverage <- function(fit, replicate) {
  errors <- fit$extras$standard_errors
  if (is.null(errors)) return(rep(NA, length(fit$slopes)))
  df <- if (get_family(replicate)$is_least_squares) nrow(replicate$x) - sum(!is.na(errors)) else Inf
  estimates <- fit$extras$unshrunken_slopes
  if (is.null(estimates)) estimates <- fit$slopes
  100 * (abs(estimates - replicate$beta) <= qt(0.975, df) * errors[-1])
}

metric_coverage <- function(fit, replicate) {
  covered <- metric_selected_coverage(fit, replicate)
  if (is.null(fit$extras$standard_errors)) return(covered)
  ifelse(is.na(covered) & fit$slopes == 0, 100 * (replicate$beta == 0), covered)
}

# Prediction

metric_model_error <- function(fit, replicate) {
  (fit$intercept - replicate$intercept)^2 +
    compute_signal_variance(fit$slopes - replicate$beta, replicate$covariance)
}

metric_relative_test_error <- function(fit, replicate) {
  1 + metric_model_error(fit, replicate) / replicate$sigma2
}

metric_prediction_error <- function(fit, replicate) {
  replicate$sigma2 + metric_model_error(fit, replicate)
}

remove_offset <- function(rows) if (is.null(rows$offset)) rows$y else rows$y - rows$offset

compute_squared_errors <- function(fit, rows) {
  (remove_offset(rows) - fit$intercept - drop(rows$x %*% fit$slopes))^2
}

metric_test_error <- function(fit, replicate) mean(compute_squared_errors(fit, replicate$test))

metric_r2 <- function(fit, replicate) {
  y <- remove_offset(replicate)
  1 - sum(compute_squared_errors(fit, replicate)) / sum((y - mean(y))^2)
}

# What the method itself reports

get_reported_value <- function(value) if (is.null(value)) NA else value

metric_validated_error <- function(fit, replicate) get_reported_value(fit$extras[["prediction_error"]])
metric_optimistic_cv_error <- function(fit, replicate) get_reported_value(fit$extras[["post_cv_error"]])
metric_tuning_error <- function(fit, replicate) get_reported_value(fit$extras[["cv_error"]])
metric_residual_variance <- function(fit, replicate) get_reported_value(fit$extras[["residual_variance"]])
metric_chosen_alpha <- function(fit, replicate) get_reported_value(fit$extras[["alpha"]])
metric_penalty <- function(fit, replicate) get_reported_value(fit$lambda)
metric_mean_factor <- function(fit, replicate) mean(get_reported_value(fit$shrinkage), na.rm = TRUE)

metric_apparent_reduction <- function(fit, replicate) {
  get_reported_value(fit$extras[["post_cv_error"]]) - get_reported_value(fit$extras[["post_cv_shrunken_error"]])
}
