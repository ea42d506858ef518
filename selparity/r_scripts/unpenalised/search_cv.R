# Searches by cross-validated error, refitting every candidate on every training set.

search_by_cv <- function(problem, options) {
  folds <- get_method_folds(problem, options$folds)
  for (fold in sort(unique(folds))) {
    with_fold_context(fold, require_training_response(take_rows(problem, folds != fold)))
  }
  model <- get_start_model(problem, options)
  reduced <- function(model) take_columns(problem, get_term_columns(problem, model))
  compute_error <- function(model) compute_prediction_error(reduced(model), fit_unpenalised, folds)
  independent <- !anyNA(suppressWarnings(fit_unpenalised(problem))$slopes)
  limit <- compute_exact_fit_threshold(problem)
  open_moves <- if (options$direction == "forward") list_candidate_additions else list_candidate_drops

  models <- decisions <- list()
  error <- compute_error(model)
  repeat {
    fit <- fit_unpenalised(reduced(model))
    exact <- fit$deviance <= limit
    moves <- if (!exact) open_moves(problem, model)
    is_redundant <- vapply(moves, function(term) {
      !independent && fit_unpenalised(reduced(toggle_term(model, term)))$rank == fit$rank
    }, TRUE)
    if (options$direction == "backward" && any(is_redundant)) {
      term <- rev(moves[is_redundant])[1]
      chosen <- make_decision(compute_error(toggle_term(model, term)), term = term)
    } else {
      moves <- moves[!is_redundant]
      errors <- c(error, vapply(moves, function(term) compute_error(toggle_term(model, term)), 0))
      best <- which.min(errors)
      chosen <- make_decision(errors[best], compute_runner_up_margin(errors), if (best > 1) moves[best - 1])
    }
    models <- c(models, list(model))
    decisions <- c(decisions, list(chosen))
    if (is.null(chosen$term)) return(as_search(models, decisions, exact))
    model <- toggle_term(model, chosen$term)
    error <- chosen$criterion
  }
}
