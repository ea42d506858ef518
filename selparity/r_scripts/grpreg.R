# The group lasso, MCP and SCAD by grpreg and grpsurv. A group is a term.

# Like compute_glmnet_path. The path ends where the model is saturated or has infinite estimates.
compute_grpreg_path <- function(problem, options, penalty, factors, lambda) {
  require_grpreg_support(problem)
  design <- build_grpreg_design(problem, factors)
  solve_at <- function(values) run_grpreg(problem, options, design, penalty, values)
  grid <- lambda
  if (length(lambda) < 2) { # a single lambda is reached along the default grid
    null_fit <- solve_at(1e30)
    if (!length(null_fit$lambda)) refuse("no_convergence", "the unpenalised terms alone saturate the model")
    default <- build_grpreg_grid(problem, options, design, null_fit$coefficients)
    if (is.null(lambda) && !default[1] > 0) {
      refuse("no_varying_column", "no penalised predictor varies with the response")
    }
    grid <- c(default[default > max(lambda, 0)], lambda)
    # At the first lambda of the default grid, rounding would decide whether a group enters.
    path <- solve_at(grid * ifelse(abs(grid - default[1]) <= 1e-9 * grid, 1 + 1e-6, 1))
  } else {
    path <- solve_at(grid)
  }
  solved <- seq_along(path$lambda)
  if (length(lambda) == 1) solved <- solved[solved == length(grid)]
  if (!length(solved)) refuse("no_convergence", "the model is saturated, or its estimates are infinite")
  slopes <- matrix(0, length(solved), ncol(problem$x))
  slopes[, design$columns] <- sweep(path$coefficients[solved, -1, drop = FALSE], 2, design$scales, "/")
  intercepts <- design$y_scale * path$coefficients[solved, 1] + design$y_centre
  slopes <- design$y_scale * slopes
  intercepts <- problem$intercept * (intercepts - drop(slopes %*% colMeans(problem$x)))
  list(lambda = grid[solved], coefficients = cbind(intercepts, slopes))
}

require_grpreg_support <- function(problem) {
  family <- get_family(problem)
  unsupported <- c(
    "weights or binomial trials" = any(get_prior_weights(problem) != 1),
    "an offset" = any(problem$offset != 0),
    "a model without an intercept" = !is_shift_invariant(problem),
    "a fractional response" = family$accepts_factor && any(problem$y > 0 & problem$y < 1),
    "Surv(start, stop, event)" = !is.null(problem$starts),
    "strata" = length(unique(problem$strata)) > 1,
    "ties='breslow'" = !family$has_row_likelihood && problem$ties != "efron"
  )
  if (any(unsupported)) refuse("unsupported", paste("grpreg does not support", names(which(unsupported))[1]))
}

# grpreg's thresholds are absolute, so it is given standardised data, which change no estimate.
build_grpreg_design <- function(problem, factors) {
  centred <- sweep(problem$x, 2, colMeans(problem$x))
  used <- factors < Inf & apply(problem$x, 2, function(column) any(column != column[1]))
  terms <- ifelse(factors == 0, 0, problem$assign)
  singles <- which(used & !terms %in% terms[used][duplicated(terms[used])])
  singles <- singles[order(factors[singles])]
  if (length(singles) > 1) used[singles] <- !find_duplicate_columns(centred[, singles])
  columns <- which(used)[order(terms[used])]
  scales <- sqrt(colMeans(centred[, columns, drop = FALSE]^2))
  x <- sweep(centred[, columns, drop = FALSE], 2, scales, "/")
  group <- match(terms[columns], unique(c(0, terms[columns]))) - 1
  members <- split(seq_along(columns)[group > 0], group[group > 0])
  bases <- lapply(members, function(member) {
    decomposition <- svd(x[, member], nv = 0)
    decomposition$u[, decomposition$d > 1e-10 * decomposition$d[1], drop = FALSE]
  })
  group_factors <- factors[columns][vapply(members, `[`, 0L, 1)]
  is_least_squares <- get_family(problem)$is_least_squares
  y_centre <- if (is_least_squares) mean(problem$y) else 0
  list(
    x = unname(x), columns = columns, scales = scales, group = group, bases = bases,
    multipliers = unname(group_factors * sqrt(vapply(bases, ncol, 0L))),
    y_centre = y_centre, y_scale = if (is_least_squares) sqrt(mean((problem$y - y_centre)^2)) else 1
  )
}

# grpreg's own grid. It is computed here because grpreg's first lambda has an error of about 1e-5,
# except for least squares and Cox models without unpenalised columns.
build_grpreg_grid <- function(problem, options, design, null_coefficients) {
  n <- nrow(design$x)
  residuals <- compute_grpreg_residuals(problem, design, null_coefficients[1, ])
  ratio <- if (get_family(problem)$has_row_likelihood) 1e-4 else 1e-3
  norms <- vapply(design$bases, function(basis) sqrt(sum(crossprod(basis, residuals)^2) / n), 0)
  options$lambda_min_ratio <- c(options$lambda_min_ratio, if (n > ncol(problem$x)) ratio else 0.05)[1]
  build_lambda_grid(max(0, norms / design$multipliers), problem$x, options)
}

compute_grpreg_residuals <- function(problem, design, coefficients) {
  eta <- drop(cbind(1, design$x) %*% coefficients)
  if (get_family(problem)$has_row_likelihood) {
    return(problem$y - design$y_centre - design$y_scale * match.fun(problem$family)()$linkinv(eta))
  }
  rows <- order(problem$y) # grpsurv breaks ties by the order of the rows
  hazards <- cumsum(problem$events[rows] / rev(cumsum(rev(exp(eta[rows])))))
  problem$events - exp(eta) * hazards[order(rows)]
}

# Returns the lambdas that converged, and their coefficients for the standardised data.
run_grpreg <- function(problem, options, design, penalty, lambda) {
  # grpreg fits no model where there is no penalised group.
  has_groups <- length(design$bases) > 0
  arguments <- list(
    X = design$x, penalty = penalty, warn = FALSE,
    group = if (has_groups) design$group else seq_along(design$group),
    lambda = if (has_groups) lambda / design$y_scale else 0 * lambda
  )
  if (has_groups) arguments$group.multiplier <- design$multipliers
  arguments$gamma <- options$gamma
  is_cox <- !get_family(problem)$has_row_likelihood
  arguments$y <- if (is_cox) cbind(problem$y, problem$events) else (problem$y - design$y_centre) / design$y_scale
  if (!is_cox) arguments$family <- problem$family
  # `max.iter` counts the sweeps of the whole path, and infinite estimates use up any number.
  for (limit in if (options$tight) c(1e5, 1e6, 1e7) else 1e4) {
    control <- if (options$tight) list(eps = 1e-11, max.iter = limit)
    fit <- tryCatch(
      do.call(if (is_cox) grpreg::grpsurv else grpreg::grpreg, c(arguments, control)),
      error = function(error) {
        if (!grepl("failed to converge for any", conditionMessage(error))) stop(error)
      }
    )
    if (is.null(fit)) next
    coefficients <- unname(cbind(if (is_cox) 0, t(fit$beta)))
    if (penalty != "grLasso") coefficients <- flatten_plateaus(coefficients)
    count <- nrow(coefficients)
    is_exhausted <- options$tight && sum(fit$iter) >= limit
    # A Cox model's path also ends where the log hazard has a standard deviation above 20.
    extreme <- if (is_cox) which(colMeans((design$x %*% fit$beta)^2) > 20^2)
    if (length(extreme)) count <- extreme[1]
    if (!is_exhausted || length(extreme) || has_infinite_grpreg_estimates(problem, design, lambda[count], options$gamma, coefficients[count, ])) {
      solved <- seq_len(count - (is_exhausted || length(extreme)))
      path <- list(lambda = lambda[solved], coefficients = coefficients[solved, , drop = FALSE])
      is_clamped <- options$tight && get_family(problem)$accepts_factor
      return(if (is_clamped) refine_clamped_path(problem, design, options$gamma, penalty == "grSCAD", path) else path)
    }
  }
  if (is.null(fit)) return(list())
  stop("grpreg did not converge in max.iter=", limit, " iterations")
}

# grpreg treats a probability as 0 or 1 where the linear predictor is beyond 10. That moves finite
# estimates by about 1e-4, and makes infinite ones look finite.
refine_clamped_path <- function(problem, design, gamma, knot, path) {
  original <- path$coefficients
  for (index in which(colSums(abs(tcrossprod(cbind(1, design$x), original)) > 10 - 1e-6) > 0)) {
    if (index > 1 && identical(original[index, ], original[index - 1, ])) {
      path$coefficients[index, ] <- path$coefficients[index - 1, ]
    } else if (has_infinite_grpreg_estimates(problem, design, path$lambda[index], gamma, original[index, ])) {
      return(lapply(path, head, index - 1))
    } else {
      warning("grpreg rounded some probabilities to 0 or 1, so its fit was refined by Newton's method", call. = FALSE)
      path$coefficients[index, ] <- refine_logistic_fit(problem, design, path$lambda[index], gamma, knot, original[index, ])
    }
  }
  path
}

# Solves the optimality conditions of the groups that are not 0. The penalty's derivative falls from
# lambda to 0 while a quarter of the group's size goes from `knot * lambda` to `gamma * lambda`.
refine_logistic_fit <- function(problem, design, lambda, gamma, knot, coefficients) {
  group <- c(0, design$group)
  active <- group %in% c(0, group[coefficients != 0])
  x <- cbind(1, design$x)[, active, drop = FALSE]
  group <- group[active]
  b <- coefficients[active]
  for (iteration in 1:200) {
    eta <- drop(x %*% b)
    gradient <- drop(crossprod(x, problem$y - plogis(eta))) / nrow(x)
    hessian <- crossprod(sqrt(dlogis(eta)) * x) / nrow(x)
    for (label in setdiff(group, 0)) {
      member <- group == label
      gram <- crossprod(x[, member]) / nrow(x)
      size <- sqrt(sum(b[member] * gram %*% b[member]))
      direction <- drop(gram %*% b[member]) / size
      first <- level <- lambda * design$multipliers[label]
      if (!is.null(gamma)) first <- min(level, max(0, (gamma * level - size / 4) / (gamma - knot)))
      second <- if (first > 0 && first < level) -1 / (4 * (gamma - knot)) else 0
      gradient[member] <- gradient[member] - first * direction
      hessian[member, member] <- hessian[member, member] + first / size * gram + (second - first / size) * tcrossprod(direction)
    }
    step <- drop(MASS::ginv(hessian, 1e-13) %*% gradient)
    b <- b + step / max(1, abs(x %*% step) / (1 + abs(eta) / 4))
    if (max(abs(step) / (1 + abs(b))) < 1e-9) return(replace(coefficients, active, b))
  }
  stop("neither grpreg nor Newton's method converged")
}

# The path is constant while no group is shrunk. Convergence error must not decide a tuner's tie.
flatten_plateaus <- function(coefficients) {
  if (nrow(coefficients) == 1) return(coefficients)
  is_new <- c(TRUE, rowSums(abs(diff(coefficients)) > 1e-8 * (1 + abs(coefficients[-1, , drop = FALSE]))) > 0)
  coefficients[which(is_new)[cumsum(is_new)], , drop = FALSE]
}

# Whether the groups that the penalty no longer shrinks at the last lambda separate the response.
has_infinite_grpreg_estimates <- function(problem, design, lambda, gamma, coefficients) {
  family <- get_family(problem)
  if (family$is_least_squares || is.null(gamma)) return(FALSE)
  eta <- drop(cbind(1, design$x) %*% coefficients)
  bound <- family$get_curvature_bound(eta)
  norms <- vapply(seq_along(design$bases), function(group) {
    sqrt(mean((design$x %*% (coefficients[-1] * (design$group == group)))^2))
  }, 0)
  is_flat <- c(TRUE, bound * norms >= gamma * lambda * design$multipliers)
  if (!family$has_row_likelihood) problem$y <- rank(problem$y, ties.method = "first")
  columns <- seq_len(ncol(problem$x)) %in% design$columns[is_flat[design$group + 1]]
  inherits(tryCatch(suppressWarnings(require_finite(problem, columns)), refusal = identity), "refusal")
}
