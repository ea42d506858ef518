# cv.glmnet, with its relaxed and adaptive variants.

fit_elastic_net_cv <- function(problem, options, relax = FALSE, adaptive = FALSE) {
  if (!is.null(problem$classes)) return(fit_multinomial_cv(problem, options))
  folds <- get_method_folds(problem, options$folds)
  folds <- match(folds, sort(unique(folds)))
  if (max(folds) < 3) refuse("too_few_rows", "cross-validation needs 3 or more folds")
  factors <- get_penalty_factors(problem, options)
  require_measure_fold_size(get_measure(options), folds)
  require_training_sets(problem, folds, factors, unlist(options[["lambda"]]))

  cross_validate <- function(alpha, factors, rule, options) {
    lambda <- unlist(options[["lambda"]])
    run_with_solver <- function(compute_path) {
      cross_validate_paths(problem, folds, rule, relax, function(training) {
        compute_path(training, options, alpha, factors, lambda)
      }, options)
    }
    with_glmnet_fallback(
      options,
      if ((relax && !get_family(problem)$is_least_squares && options$tight) || has_unreliable_stop(problem, options)) {
        run_with_solver(compute_glmnet_path)
      } else {
        arguments <- build_glmnet_arguments(problem, options, alpha, factors)
        arguments[["lambda"]] <- lambda
        if (relax) arguments$gamma <- rev(get_gammas(options))
        arguments$type.measure <- sub("^c$", "C", get_measure(options))
        cv <- call_glmnet("cv.glmnet", c(arguments, list(foldid = folds, relax = relax, keep = TRUE)))
        if (options$tight && get_family(problem)$has_deviance_overflow(cv, arguments$x)) {
          warning("cv.glmnet's held-out deviance may overflow, so it was recomputed", call. = FALSE)
          run_with_solver(compute_glmnet_path)
        } else {
          read_cv_glmnet(problem, cv, rule)
        }
      },
      run_with_solver(compute_newton_path)
    )
  }
  if (adaptive) {
    ridge <- cross_validate(0, factors, "min", options[intersect(c("tight", "standardize"), names(options))])
    factors <- compute_adaptive_factors(problem, factors, ridge$slopes, !isFALSE(options$standardize))
  }
  cross_validate(options$alpha, factors, options$rule, options)
}

# cv.glmnet would fail on these without naming the fold, or fit nonsense.
require_training_sets <- function(problem, folds, factors, lambda = NULL) {
  unpenalised <- if (any(lambda == 0)) factors < Inf else factors == 0
  penalised <- factors > 0 & factors < Inf
  require_response(problem)
  require_varying(problem, penalised)
  get_family(problem)$validate_path_response(problem)
  require_finite(problem, unpenalised)
  for (fold in seq_len(max(folds))) {
    training <- take_rows(problem, folds != fold)
    with_fold_context(fold, {
      if (!is.null(find_empty_response(training))) {
        no_events <- find_empty_response(training) == "no_events"
        refuse("constant_fold", if (no_events) "there are no events" else "the response is constant")
      }
      require_varying(training, penalised)
      get_family(training)$validate_path_response(training)
      require_finite(training, unpenalised)
    })
  }
}

compute_adaptive_factors <- function(problem, factors, slopes, standardize = TRUE) {
  shares <- get_prior_weights(problem) / sum(get_prior_weights(problem))
  sizes <- abs(slopes) * compute_column_deviations(problem$x, shares)
  sizes[sizes < 1e-7 * max(sizes[factors > 0])] <- 0 # what is only rounding
  if (!standardize) sizes <- abs(slopes) * (sizes > 0)
  ifelse(factors == 0, 0, factors / sizes)
}

read_cv_glmnet <- function(problem, cv, rule) {
  chosen <- curve <- cv
  lambda <- paste0("lambda.", rule)
  if (is.null(cv$relaxed)) {
    extras <- list()
    path <- coef(cv$glmnet.fit)
  } else {
    chosen <- cv$relaxed
    extras <- list(gamma = chosen[[paste0("gamma.", rule)]])
    curve <- chosen$statlist[[match(extras$gamma, chosen$gamma)]]
    path <- coef(cv$glmnet.fit, gamma = extras$gamma)
  }
  index <- match(chosen[[lambda]], curve$lambda)
  slopes <- seq_len(ncol(problem$x)) + get_family(problem)$has_intercept
  details <- list(
    path_lambda = cv$glmnet.fit$lambda, path_slopes = t(as.matrix(path[slopes, , drop = FALSE])),
    path_intercepts = if (get_family(problem)$has_intercept) unname(path[1, ]) else numeric(ncol(path)),
    cv_lambda = curve$lambda, cv_mean = curve$cvm, cv_se = curve$cvsd,
    lambda_min = chosen$lambda.min, lambda_1se = chosen$lambda.1se
  )
  if (is.null(cv$relaxed)) details$path_deviance_ratio <- cv$glmnet.fit$dev.ratio
  coefficients <- path[, match(chosen[[lambda]], details$path_lambda)]
  fit <- build_penalised_fit(problem, c(if (!get_family(problem)$has_intercept) 0, coefficients), chosen[[lambda]])
  c(fit, list(extras = c(list(cv_error = curve$cvm[[index]]), extras), details = details))
}
