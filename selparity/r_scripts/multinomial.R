# glmnet and cv.glmnet with family = "multinomial". A path has `lambda`, `explained`, and
# `coefficients`: a list with a (1 + columns) x classes matrix per lambda, intercepts first.

fit_multinomial <- function(problem, options) {
  problem$x <- as_dense_matrix(problem$x)
  factors <- get_penalty_factors(problem, options)
  lambda <- options[["lambda"]]
  require_multinomial_estimates(problem, options, factors < Inf, factors < Inf & (factors == 0 | lambda == 0))
  path <- with_glmnet_fallback(
    options,
    read_multinomial_path(problem, call_glmnet("glmnet", build_multinomial_arguments(problem, options, factors))),
    compute_multinomial_newton_path(problem, options, factors)
  )
  build_multinomial_fit(problem, path, 1)
}

fit_multinomial_cv <- function(problem, options) {
  problem$x <- as_dense_matrix(problem$x)
  folds <- get_method_folds(problem, options$folds)
  folds <- match(folds, sort(unique(folds)))
  if (max(folds) < 3) refuse("too_few_rows", "cross-validation needs 3 or more folds")
  factors <- get_penalty_factors(problem, options)
  is_unpenalised <- factors < Inf & (factors == 0 | any(unlist(options[["lambda"]]) == 0))
  require_estimates <- function(training) {
    require_multinomial_estimates(training, options, factors > 0 & factors < Inf, is_unpenalised)
  }
  require_estimates(problem)
  for (fold in seq_len(max(folds))) with_fold_context(fold, require_estimates(take_rows(problem, folds != fold)))

  measure <- get_measure(options)
  cv <- with_glmnet_fallback(
    options,
    {
      arguments <- c(build_multinomial_arguments(problem, options, factors), list(foldid = folds, type.measure = measure))
      cv <- call_glmnet("cv.glmnet", arguments)
      c(cv[c("lambda", "cvm", "cvsd", "lambda.min", "lambda.1se")], list(path = read_multinomial_path(problem, cv$glmnet.fit)))
    },
    cross_validate_multinomial_paths(problem, folds, measure, function(training) {
      compute_multinomial_newton_path(training, options, factors)
    })
  )
  lambda <- cv[[paste0("lambda.", options$rule)]]
  fit <- build_multinomial_fit(problem, cv$path, match(lambda, cv$path$lambda))
  fit$extras <- list(cv_error = cv$cvm[[match(lambda, cv$lambda)]])
  stacked <- aperm(simplify2array(cv$path$coefficients)) # lambdas x classes x (1 + columns)
  fit$details <- list(
    path_lambda = cv$path$lambda, path_deviance_ratio = cv$path$explained,
    path_intercepts = matrix(stacked[, , 1], nrow(stacked)), path_slopes = stacked[, , -1, drop = FALSE],
    cv_lambda = cv$lambda, cv_mean = unname(cv$cvm), cv_se = unname(cv$cvsd),
    lambda_min = cv$lambda.min, lambda_1se = cv$lambda.1se
  )
  fit
}

build_multinomial_arguments <- function(problem, options, factors) {
  arguments <- build_glmnet_arguments(problem, options, options$alpha, factors)
  arguments[["lambda"]] <- unlist(options[["lambda"]])
  arguments
}

require_multinomial_estimates <- function(problem, options, is_included, is_unpenalised) {
  if (get_limits(problem, options)$is_finite) {
    refuse("unsupported", "lower_limits and upper_limits are not supported in multinomial models")
  }
  shares <- get_prior_weights(problem) / sum(get_prior_weights(problem))
  is_empty <- colSums(shares * build_class_indicators(problem)) == 0
  if (any(is_empty)) refuse("empty_class", sprintf("class '%s' has no rows", problem$classes[is_empty][1]))
  require_varying(problem, is_included)
  if (!any(is_unpenalised)) return(invisible())

  # glmnet would stop somewhere on the way to an infinite estimate, where the curvature vanishes.
  x <- cbind(if (problem$intercept) 1, problem$x[, is_unpenalised, drop = FALSE])[shares > 0, , drop = FALSE]
  decomposition <- qr(sqrt(shares[shares > 0]) * x)
  basis <- qr.Q(decomposition)[, seq_len(decomposition$rank), drop = FALSE] / sqrt(shares[shares > 0])
  loss <- make_multinomial_loss_function(take_rows(problem, shares > 0), basis)
  l1 <- rep(c(1e100, 0), ncol(basis) * c(1, length(problem$classes) - 1))
  curvature <- tryCatch(
    min(eigen(loss(minimise_penalised_loss(loss, 0 * l1, l1, 0 * l1))$compute_hessian(which(l1 == 0)), TRUE)$values),
    error = function(error) 0
  )
  if (curvature <= 1e-10) refuse("separation")
}

read_multinomial_path <- function(problem, fit) {
  if (!isTRUE(all(fit$dev.ratio > -1e-6))) signal_glmnet_failure("glmnet diverged: its deviance exceeds the null deviance")
  by_class <- lapply(fit$beta, function(slopes) as.matrix(slopes)[seq_len(ncol(problem$x)), , drop = FALSE])
  coefficients <- lapply(seq_along(fit$lambda), function(index) {
    unname(rbind(fit$a0[, index], do.call(cbind, lapply(by_class, function(slopes) slopes[, index]))))
  })
  list(lambda = fit$lambda, explained = fit$dev.ratio, coefficients = coefficients)
}

build_multinomial_fit <- function(problem, path, index) {
  slopes <- path$coefficients[[index]][-1, , drop = FALSE]
  list(
    classes = problem$classes, intercept = path$coefficients[[index]][1, ], slopes = slopes,
    selected = find_selected_terms(problem, rowSums(slopes != 0)), lambda = path$lambda[index]
  )
}

# glmnet's objective, by Newton's method. glmnet cycles over the classes, and so needs millions of
# passes where some classes are separated from the others, as in iris.
compute_multinomial_newton_path <- function(problem, options, factors) {
  alpha <- options$alpha
  lambda <- unlist(options[["lambda"]])
  is_default_grid <- is.null(lambda)
  if (is_default_grid) lambda <- compute_lambda_grid(problem, options, alpha, factors)
  problem <- drop_zero_weight_rows(problem)
  shares <- get_prior_weights(problem) / sum(get_prior_weights(problem))
  means <- colSums(shares * problem$x)
  scales <- sqrt(colSums(shares * sweep(problem$x, 2, means)^2))
  used <- factors < Inf & apply(problem$x, 2, function(column) any(column != column[1]))
  if (alpha == 1) used <- used & !find_duplicate_lasso_columns(problem, factors, options)
  centres <- means * problem$intercept
  x <- cbind(1, scale(problem$x[, used, drop = FALSE], centres[used], scales[used]))
  factors[factors == Inf] <- 1
  factors <- c(0, (if (any(factors > 0)) factors / mean(factors) else factors)[used])
  units <- c(1, if (isFALSE(options$standardize)) 1 / scales[used] else rep(1, sum(used)))
  loss <- make_multinomial_loss_function(problem, x)

  # The first class is the reference for each unpenalised column, until the result is centred.
  minimise <- function(b, penalty) {
    is_held <- outer(penalty == 0, seq_len(ncol(b)) == 1, "&")
    if (!problem$intercept) is_held[1, ] <- TRUE
    b[penalty == 0, ] <- b[penalty == 0, ] - b[penalty == 0, 1]
    l1 <- ifelse(is_held, 1e100, alpha * penalty * units)
    l2 <- rep((1 - alpha) * penalty * units^2, ncol(b))
    matrix(minimise_penalised_loss(loss, as.vector(b), as.vector(l1), l2), nrow(b))
  }
  b <- minimise(matrix(0, ncol(x), length(problem$classes)), c(0, rep(1e100, sum(used))))
  null_loss <- loss(b)$value
  path <- list(explained = numeric(), coefficients = list())
  for (index in seq_along(lambda)) {
    penalty <- factors * if (is_default_grid && index == 1) 9.9e35 else lambda[index]
    b <- minimise(b, penalty)
    shifts <- rowMeans(b) * (factors == 0)
    for (j in which(factors > 0 & (alpha == 1 | penalty == 0))) {
      shifts[j] <- find_penalty_centre(units[j] * b[j, ], alpha) / units[j]
    }
    slopes <- matrix(0, length(used), ncol(b))
    slopes[used, ] <- (b - shifts)[-1, ] / scales[used]
    intercepts <- b[1, ] - colSums(centres * slopes)
    path$coefficients[[index]] <- unname(rbind(intercepts - mean(intercepts), slopes))
    path$explained[index] <- 1 - loss(b)$value / null_loss
    df <- sum(rowSums(slopes != 0) > 0)
    if (is_default_grid && is_path_complete(get_family(problem), path$explained, df, options)) break
  }
  c(path, list(lambda = lambda[seq_len(index)]))
}

# The shift of a column's coefficients that minimises their penalty.
find_penalty_centre <- function(values, alpha) {
  if (alpha == 1) return(median(values))
  compute_derivative <- function(shift) sum((1 - alpha) * (shift - values) + alpha * sign(shift - values))
  uniroot(compute_derivative, range(values) + c(-1, 1), tol = 1e-15)$root
}

# cv.glmnet written out, for paths from another solver.
cross_validate_multinomial_paths <- function(problem, folds, measure, compute_path) {
  whole <- compute_path(problem)
  losses <- matrix(0, length(folds), length(whole$lambda))
  for (fold in seq_len(max(folds))) {
    path <- compute_path(take_rows(problem, folds != fold))
    by_lambda <- do.call(rbind, lapply(path$coefficients, as.vector))
    interpolated <- matrix(apply(by_lambda, 2, interpolate_knots, path$lambda, whole$lambda), length(whole$lambda))
    held_out <- take_rows(problem, folds == fold)
    losses[folds == fold, ] <- apply(interpolated, 1, function(b) {
      eta <- cbind(1, held_out$x) %*% matrix(b, ncol = length(problem$classes))
      compute_class_losses(held_out, eta, measure)
    })
  }
  units <- if (length(folds) < 3 * max(folds)) seq_along(folds) else folds
  weights <- drop(rowsum(get_prior_weights(problem), units))
  losses <- rowsum(get_prior_weights(problem) * losses, units) / ifelse(weights > 0, weights, 1)
  cvm <- apply(losses, 2, weighted.mean, weights)
  cvsd <- sqrt(apply(sweep(losses, 2, cvm)^2, 2, weighted.mean, weights) / (max(units) - 1))
  best <- which(cvm <= min(cvm) * (1 + 1e-13))[1]
  list(
    path = whole, lambda = whole$lambda, cvm = cvm, cvsd = cvsd,
    lambda.min = whole$lambda[best], lambda.1se = whole$lambda[which(cvm <= cvm[best] + cvsd[best])[1]]
  )
}
