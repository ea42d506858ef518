describe_family.cox <- function(name) {
  list(
    is_least_squares = FALSE, has_intercept = FALSE, has_row_likelihood = FALSE, accepts_factor = FALSE,
    response_function = "Surv", infinite_status = "monotone_likelihood",
    get_formula_functions = function() list(Surv = survival::Surv, strata = survival::strata, cluster = survival::cluster),
    split_response = split_survival_response,
    find_empty_response = function(problem) if (count_events(problem) == 0) "no_events",
    fit = fit_cox,
    fit_final = fit_cox_with_errors,
    make_likelihood = make_cox_likelihood,
    build_model_call = build_cox_call,
    build_model_response = build_survival_response,
    count_bic_rows = count_events,
    validate_aic_response = function(problem) NULL,
    validate_path_response = require_shared_risk_set,
    compute_held_out_loss = compute_cox_held_out_loss,
    compute_total_loss = compute_cox_total_loss,
    compute_concordance = compute_cox_concordance,
    compute_log_likelihood = function(problem, eta) {
      -fit_cox(replace(take_columns(problem, integer()), "offset", list(eta)))$deviance / 2
    },
    get_curvature_bound = function(eta) 1,
    compute_scores = compute_cox_scores,
    make_loss_function = make_cox_loss_function,
    has_path_stalled = function(explained) diff(tail(explained, 5), 4) < 1e-3 * tail(explained, 1),
    build_glmnet_response = build_cox_glmnet_response,
    adjust_glmnet_arguments = adjust_cox_glmnet_arguments,
    has_deviance_overflow = has_cox_deviance_overflow,
    glmnet_family = "cox", glmnet_control = list(thresh = 1e-20, maxit = 3e5)
  )
}

split_survival_response <- function(y) {
  y <- unname(unclass(y))
  c(list(y = y[, ncol(y) - 1], events = y[, ncol(y)]), if (ncol(y) == 3) list(starts = y[, 1]))
}

build_survival_response <- function(problem) {
  if (is.null(problem$starts)) return(survival::Surv(problem$y, problem$events))
  survival::Surv(problem$starts, problem$y, problem$events)
}

get_start_times <- function(problem) if (is.null(problem$starts)) rep(-Inf, length(problem$y)) else problem$starts

count_events <- function(problem) sum(problem$events[get_prior_weights(problem) > 0])

fit_cox <- function(problem) {
  fit <- run_coxph_fit(drop_zero_weight_rows(problem))
  as_estimate(problem, fit$coefficients, -2 * fit$loglik[length(fit$loglik)])
}

fit_cox_with_errors <- function(problem, options) {
  fit <- fit_maximum_likelihood(problem, options)
  if (fit$rank > 0 && (!is.null(problem$clusters) || any(get_prior_weights(problem) %% 1 != 0))) {
    fit$covariance <- compute_robust_cox_covariance(drop_zero_weight_rows(problem), fit$slopes)
  }
  fit
}

merge_survival_times <- function(problem) survival::aeqSurv(build_survival_response(problem))

with_merged_times <- function(problem) {
  response <- split_survival_response(merge_survival_times(problem))
  replace(problem, names(response), response)
}

run_coxph_fit <- function(problem, init = NULL, times = merge_survival_times(problem), ...) {
  offset <- get_offset(problem)
  fit_cox_keeping_rank(problem$x, times, problem$strata, offset - mean(offset), init,
    control = survival::coxph.control(...), weights = problem$weights, method = problem$ties,
    rownames = NULL, resid = !is.null(init), nocenter = c(-1, 0, 1)
  )
}

# On the way to an infinite estimate, a column's information vanishes, and coxph.fit reports the
# column as aliased. Only a column without information at 0 is aliased; the others keep their df.
fit_cox_keeping_rank <- function(x, y, strata, offset, init, control, ...) {
  fit_model <- if (ncol(y) == 3) survival::agreg.fit else survival::coxph.fit
  fit <- fit_model(x, y, strata, offset, init, control, ...)
  if (anyNA(fit$coefficients)) {
    control$iter.max <- 0L
    aliased <- diag(fit_model(x, y, strata, offset, NULL, control, ...)$var) == 0
    fit$coefficients[is.na(fit$coefficients) & !aliased] <- 0
  }
  fit
}

make_cox_likelihood <- function(problem) {
  times <- merge_survival_times(problem)
  centred <- scale(problem$x, scale = FALSE)
  strata <- if (is.null(problem$strata)) rep(1, nrow(times)) else problem$strata
  stops <- times[, ncol(times) - 1]
  first_event <- ave(ifelse(problem$events == 1, stops, Inf), strata, FUN = min)
  at_risk <- split(which(stops >= first_event), strata[stops >= first_event])
  function(b) {
    fit <- run_coxph_fit(problem, b, times, iter.max = 0)
    state <- list(deviance = -2 * fit$loglik[1], move = NA, covariance = as.matrix(fit$var))
    if (!isTRUE(all(diag(state$covariance) > 0))) return(state)
    state$step <- drop(fit$var %*% crossprod(centred, get_prior_weights(problem) * fit$residuals))
    change <- drop(problem$x %*% state$step)
    state$move <- max(vapply(at_risk, function(rows) diff(range(change[rows])), 0))
    state
  }
}

# coxph's default with clusters, or where some weight is not a whole number.
compute_robust_cox_covariance <- function(problem, slopes) {
  # coxph inverts the information matrix, so it gets orthogonal columns.
  decomposition <- qr(scale(problem$x[, !is.na(slopes), drop = FALSE], scale = FALSE), tol = 0)
  x <- qr.Q(decomposition)
  root <- qr.R(decomposition)
  init <- drop(root %*% slopes[!is.na(slopes)])
  units <- if (is.null(problem$clusters)) seq_len(nrow(x)) else problem$clusters
  # coxph's score residuals lose all digits when the risks span many orders of magnitude.
  if (diff(range(x %*% init)) > 25 && sum(problem$events) <= 2e6 / nrow(x)) {
    state <- make_cox_loss_function(with_merged_times(problem), x)(init)
    influence <- solve(state$compute_hessian(TRUE), t(rowsum(state$compute_score_residuals(), units)), tol = 0)
    return(tcrossprod(backsolve(root, influence)))
  }
  strata <- survival::strata
  stratum <- if (is.null(problem$strata)) rep(1, nrow(x)) else problem$strata
  fit <- survival::coxph(
    merge_survival_times(problem) ~ x + strata(stratum) + offset(get_offset(problem)),
    weights = problem$weights, ties = problem$ties, init = init, cluster = units
  )
  backsolve(root, t(backsolve(root, fit$var)))
}

build_cox_call <- function(problem, environment) {
  list2env(list(strata = survival::strata, coxph = make_search_coxph()), environment)
  bquote(coxph(data = data, ties = .(problem$ties), robust = FALSE))
}

# coxph for a search's candidates, whose estimates can be infinite. Their variances and Wald tests
# can then fail, and a search uses neither.
make_search_coxph <- function() {
  coxph <- survival::coxph
  overrides <- list(
    coxph.fit = fit_cox_keeping_rank, agreg.fit = fit_cox_keeping_rank,
    coxph.wtest = function(...) list(test = NA)
  )
  environment(coxph) <- list2env(overrides, parent = environment(coxph))
  coxph
}

# coxph merges nearly equal times; glmnet does not.
compute_cox_held_out_loss <- function(problem, eta, held_out, merge_times) {
  if (merge_times) problem <- with_merged_times(problem)
  compute_breslow_deviance(problem, eta, TRUE) - compute_breslow_deviance(problem, eta, !held_out)
}

compute_cox_total_loss <- function(problem, eta) {
  compute_breslow_deviance(with_merged_times(problem), eta, TRUE)
}

compute_cox_concordance <- function(problem, eta) {
  y <- build_survival_response(problem)
  strata <- if (is.null(problem$strata)) rep(1, length(eta)) else as.integer(factor(problem$strata))
  # With std.err = FALSE, survival 3.8 miscounts strata and crashes on intervals.
  survival::concordancefit(y, eta, strata, problem$weights, reverse = TRUE, timefix = FALSE)$concordance
}

compute_breslow_deviance <- function(problem, eta, rows) {
  times <- problem$y
  weights <- get_prior_weights(problem)
  rows <- which(rows & weights > 0)
  strata <- if (is.null(problem$strata)) list(rows) else split(rows, problem$strata[rows])
  sum(vapply(strata, function(i) {
    deaths <- weights[i] * problem$events[i]
    centred <- eta[i] - median(eta[i])
    log_risk <- compute_log_risk_totals(problem$starts[i], times[i], log(weights[i]) + centred)
    d <- rowsum(deaths, -times[i]) # rowsum sorts its groups, so the latest time comes first
    2 * (sum((d * (log_risk - log(d)))[d > 0]) - sum(deaths * centred))
  }, 0))
}

# The log of the total risk at each distinct stop time, latest first.
compute_log_risk_totals <- function(starts, stops, log_risks) {
  if (is.null(starts)) {
    latest_first <- order(-stops)
    return(compute_log_cumsum_exp(log_risks[latest_first])[!duplicated(stops[latest_first], fromLast = TRUE)])
  }
  vapply(sort(unique(stops), decreasing = TRUE), function(time) {
    values <- log_risks[starts < time & time <= stops]
    max(values) + log(sum(exp(values - max(values))))
  }, 0)
}

# log(cumsum(exp(values))). A row of high leverage would make the direct sums underflow to 0.
compute_log_cumsum_exp <- function(values) {
  largest <- max(values)
  if (largest - values[1] < 600) return(largest + log(cumsum(exp(values - largest))))
  Reduce(function(a, b) max(a, b) + log1p(exp(-abs(a - b))), values, accumulate = TRUE)
}

# If every event is alone in its risk set, the partial likelihood is constant.
require_shared_risk_set <- function(problem) {
  problem <- drop_zero_weight_rows(problem)
  strata <- if (is.null(problem$strata)) 0 * problem$y else problem$strata
  starts <- get_start_times(problem)
  count_before <- function(times, i) findInterval(problem$y[i], sort(times[i]), left.open = TRUE)
  sizes <- ave(seq_along(starts), strata, FUN = function(i) count_before(starts, i) - count_before(problem$y, i))
  if (all(sizes[problem$events == 1] == 1)) {
    refuse("no_varying_column", "no penalised predictor varies with the response")
  }
}

build_cox_glmnet_response <- function(problem) {
  times <- c(problem$y, problem$starts)
  # glmnet rejects times of 0 or less, and the partial likelihood depends only on their order.
  if (any(problem$y <= 0) || any(problem$starts < 0)) {
    times <- rank(times, ties.method = "min") / length(times)
    problem$y <- head(times, length(problem$events))
    if (!is.null(problem$starts)) problem$starts <- tail(times, length(problem$events))
  }
  response <- build_survival_response(problem)
  if (is.null(problem$strata)) response else glmnet::stratifySurv(response, problem$strata)
}

adjust_cox_glmnet_arguments <- function(arguments, problem, options) {
  # No slope changes, but glmnet's Cox solver is very slow on columns with large means.
  if (options$tight && !is_sparse(arguments$x)) arguments$x <- sweep(arguments$x, 2, colMeans(arguments$x))
  arguments$cox.ties <- get_cox_ties_argument(problem)
  arguments
}

# cv.glmnet's deviance is wrong, even negative, once a linear predictor is some tens from the others.
has_cox_deviance_overflow <- function(cv, x) {
  !isTRUE(max(abs(cv$fit.preval), abs(as_dense_matrix(x %*% as.matrix(cv$glmnet.fit$beta)))) < 20)
}

# glmnet has only Breslow's method before version 5. Without tied events, Efron's is the same.
get_cox_ties_argument <- function(problem, parameters = names(formals(glmnet::glmnet))) {
  if ("cox.ties" %in% parameters) return(problem$ties)
  events <- problem$events == 1 & get_prior_weights(problem) > 0
  if (problem$ties == "efron" && anyDuplicated(cbind(problem$y, problem$strata)[events, , drop = FALSE])) {
    refuse("unsupported", paste(
      "glmnet", packageDescription("glmnet")$Version, "does not implement ties=efron, and the data",
      "have tied event times; use ties=breslow, or glmnet 5.0 or later"
    ))
  }
  NULL
}

# Each event has a row of `membership`: the log share with which each row is in its risk set.
make_cox_loss_function <- function(problem, x) {
  shares <- get_prior_weights(problem) / sum(get_prior_weights(problem))
  times <- problem$y
  strata <- if (is.null(problem$strata)) 0 * times else as.integer(factor(problem$strata))
  events <- which(problem$events == 1)
  if (length(events) > 2e6 / length(times)) {
    stop("glmnet did not converge, and Newton's method is limited to events * rows <= 2e6")
  }
  same_stratum <- outer(strata[events], strata, "==")
  tied <- same_stratum & outer(times[events], times, "==") & rep(problem$events == 1, each = length(events))
  tie_counts <- rowSums(tied)
  tie_index <- rowSums(tied & outer(events, seq_along(times), ">"))
  event_shares <- drop(tied %*% shares) / tie_counts
  removed <- (problem$ties == "efron") * tie_index / tie_counts
  at_risk <- outer(times[events], times, "<=") & outer(times[events], get_start_times(problem), ">")
  membership <- log((same_stratum & at_risk) - removed * tied)
  saturated <- sum(event_shares * log(event_shares * tie_counts * (1 - removed)))
  function(b) {
    eta <- drop(x %*% b) + get_offset(problem)
    log_risk <- membership + rep(eta + log(shares), each = length(events))
    largest <- log_risk[cbind(seq_along(events), max.col(log_risk, "first"))]
    risk <- exp(log_risk - largest)
    totals <- rowSums(risk)
    expected <- drop(crossprod(risk, event_shares / totals))
    list(
      value = sum(event_shares * (largest + log(totals))) - sum((shares * eta)[events]) - saturated,
      gradient = drop(crossprod(x, expected - shares * problem$events)),
      compute_score_residuals = function() {
        means <- risk %*% x / totals
        residuals <- crossprod(risk, event_shares / totals * means) - expected * x
        tied_means <- tied[, events, drop = FALSE] %*% means / tie_counts
        residuals[events, ] <- residuals[events, ] + shares[events] * (x[events, ] - tied_means)
        residuals
      },
      compute_hessian = function(columns) {
        active <- x[, columns, drop = FALSE]
        crossprod(sqrt(expected) * active) - crossprod(sqrt(event_shares) / totals * risk %*% active)
      }
    )
  }
}
