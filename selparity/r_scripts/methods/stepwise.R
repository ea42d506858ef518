fit_stepwise <- function(problem, options) {
  require_selectable(problem)
  problem <- set_estimator(problem, options)
  if (!is.null(options[["size"]]) || options$criterion == "holdout") {
    return(fit_from_sequence(problem, options, function(problem) find_search_sequence(problem, options)))
  }
  if (identical(options[["alpha"]], "auto")) return(fit_at_best_level(problem, options))
  search <- switch(options$criterion, p = search_by_p, cv = search_by_cv, search_by_aic)
  found <- search(problem, options)
  fit <- fit_final_model(problem, found$models[[length(found$models)]], options)
  fit$steps <- found$steps
  fit$notes <- c(if (found$exact) "ended_in_exact_fit", collect_search_notes(problem, found$models))
  fit
}

# The models of a search by p-value that never stops.
find_search_sequence <- function(problem, options) {
  options$alpha <- if (options$direction == "forward") 1 else -1
  models <- search_by_p(problem, options)$models
  models[order(lengths(models))]
}

# The level whose whole procedure, shrinkage included, predicts best; the smallest on a tie.
fit_at_best_level <- function(problem, options) {
  folds <- draw_folds(problem, options$alpha_folds)
  errors <- vapply(options$levels, function(level) {
    inner <- modifyList(options, list(alpha = level, post_cv = NULL))
    compute_prediction_error(problem, function(training) fit_stepwise(training, inner), folds)
  }, 0)
  options$alpha <- min(options$levels[errors <= min(errors) + 1e-10 * abs(min(errors))])
  fit <- fit_stepwise(problem, options)
  fit$extras$alpha <- options$alpha
  fit
}
