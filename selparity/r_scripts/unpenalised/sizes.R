# The choice of a model from a sequence with one model of each size, the smallest first.

fit_from_sequence <- function(problem, options, find_sequence) {
  models <- find_sequence(problem)
  if (!is.null(options[["size"]])) {
    chosen <- match(options[["size"]], lengths(models))
    if (is.na(chosen)) refuse("unsupported", sprintf("no model has size=%d", options[["size"]]))
    return(fit_final_model(problem, models[[chosen]], options))
  }
  is_holdout <- options$criterion == "holdout"
  errors <- if (is_holdout) {
    compute_holdout_errors(problem, fit_sequence(problem, models))
  } else {
    cross_validate_sizes(problem, options, lengths(models), find_sequence)
  }
  chosen <- find_first_minimum(errors)
  fit <- fit_final_model(problem, models[[chosen]], options)
  fit$extras[[if (is_holdout) "holdout_error" else "cv_error"]] <- errors[[chosen]]
  fit
}

# A row for each model, with the intercept first; NA if the model has no finite estimate.
fit_sequence <- function(problem, models) {
  do.call(rbind, lapply(models, function(model) {
    columns <- which(problem$assign %in% model)
    tryCatch(
      {
        fit <- suppressWarnings(fit_to_convergence(take_columns(problem, columns)))
        c(fit$intercept, replace(numeric(ncol(problem$x)), columns, replace_na_with_zero(fit$slopes)))
      },
      refusal = function(refusal) rep(NA, ncol(problem$x) + 1)
    )
  }))
}

cross_validate_sizes <- function(problem, options, sizes, find_sequence) {
  folds <- get_method_folds(problem, options$folds)
  total <- 0
  for (fold in sort(unique(folds))) {
    training <- take_rows(problem, folds != fold)
    models <- with_fold_context(fold, find_sequence(training))
    losses <- compute_total_losses(take_rows(problem, folds == fold), fit_sequence(training, models))
    total <- total + losses[match(sizes, lengths(models))]
  }
  total / sum(get_prior_weights(problem))
}
