# The lasso at the knot with the least Cp.

fit_lasso_cp <- function(problem, options) {
  if (nrow(problem$x) <= ncol(problem$x) + problem$intercept) refuse("too_few_rows")
  require_response(problem)
  path <- compute_lars_cp_path(problem)
  if (is.null(path)) path <- compute_general_cp_path(problem)
  last <- length(path$cp)
  if (path$rss[last] <= 1e-20 * path$null_rss) refuse("exact_fit")
  cp <- as.vector(path$cp)
  best <- which.min(cp)

  active <- find_active_columns(path$slopes)
  changes <- t(active[seq_len(best)[-1], , drop = FALSE] - active[seq_len(best - 1), , drop = FALSE])
  moves <- which(changes != 0)
  from <- col(changes)[moves]
  steps <- list(
    term = row(changes)[moves], action = changes[moves],
    criterion = cp[from + 1], margin = cp[from] - cp[best],
    stop_criterion = cp[best], stop_margin = min(cp[-best], Inf) - cp[best], of_columns = TRUE
  )
  details <- list(
    path_lambda = path$lambda, path_slopes = path$slopes, path_cp = cp, cp_variance = path$variance
  )
  slopes <- path$slopes[best, ]
  list(
    intercept = path$intercept(slopes), slopes = slopes, selected = find_selected_terms(problem, slopes),
    lambda = path$lambda[best], steps = steps, details = details
  )
}

# A column is active on the way to a knot even if its slope reaches 0 there.
find_active_columns <- function(slopes) {
  nonzero <- slopes != 0
  nonzero | nonzero[c(1, seq_len(nrow(slopes) - 1)), , drop = FALSE]
}

# lars as it is, or NULL where it does not apply, passes over a column or nears its tolerances.
compute_lars_cp_path <- function(problem) {
  plain <- is.null(problem$weights) && is.null(problem$offset) && !any(problem$forced)
  if (!plain || !problem$intercept || ncol(problem$x) == 0) return(NULL)
  centred <- t(problem$x) - colMeans(problem$x) # a row per column, so that vectors recycle
  lengths <- sqrt(rowSums(centred^2))
  if (any(lengths == 0) || is_ill_conditioned(centred / lengths)) return(NULL)
  path <- tryCatch(lars::lars(problem$x, problem$y), error = function(e) NULL)
  complete <- isTRUE(path$df[length(path$df)] == ncol(problem$x) + 1)
  if (!complete || min(path$lambda) < 1e-7 * max(1, path$lambda)) return(NULL)
  list(
    lambda = c(path$lambda, 0), slopes = path$beta[, , drop = FALSE],
    intercept = function(slopes) path$mu - sum(path$meanx * slopes),
    cp = path$Cp, variance = attr(path$Cp, "sigma2"), rss = path$RSS, null_rss = path$RSS[1]
  )
}

# Degrees of freedom are counted from the slopes: lars subtracts one for a collinear column.
compute_general_cp_path <- function(problem) {
  data <- prepare_lars_data(problem)
  knots <- compute_lars_knots(data)
  n <- length(data$y)
  last <- length(knots$lambda)
  fitted <- rep(knots$intercept, each = n) + tcrossprod(data$unit, knots$slopes)
  rss <- colSums(data$w * (data$y - fitted)^2)
  df <- data$intercept + rowSums(find_active_columns(knots$slopes))
  if (df[last] >= n) refuse("too_few_rows")
  variance <- rss[last] / (n - df[last])
  list(
    lambda = knots$lambda, slopes = sweep(knots$slopes, 2, data$lengths, "/"),
    intercept = function(slopes) compute_lars_intercept(data, slopes),
    cp = rss / variance - n + 2 * df, variance = variance, rss = rss,
    null_rss = sum(data$w * (data$y - compute_lars_intercept(data, 0 * data$unit[1, ]))^2)
  )
}
