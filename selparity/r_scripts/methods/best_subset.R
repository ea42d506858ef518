# The best of all subsets: by leaps where it is right, and otherwise by fitting every one.

fit_best_subset <- function(problem, options) {
  require_selectable(problem)
  if (!is.null(options[["size"]]) || options$criterion %in% c("cv", "holdout")) {
    return(fit_from_sequence(problem, options, find_subset_sequence))
  }
  subsets <- fit_candidate_subsets(problem)
  models <- subsets$models
  rss <- subsets$rss
  rank <- subsets$rank
  full <- subsets$full
  n <- nrow(problem$x)
  used <- sum(get_prior_weights(problem) > 0)
  values <- switch(options$criterion,
    aic = n * log(rss / n) + 2 * rank,
    bic = n * log(rss / n) + log(n) * rank,
    cp = rss / (full$deviance / (used - full$rank)) - n + 2 * rank,
    adjr2 = 1 - (rss / (used - rank)) / (compute_null_deviance(problem) / (used - problem$intercept))
  )
  losses <- if (options$criterion == "adjr2") -values else values
  # The models come smallest first, so that is where a tie goes.
  # Near an exact fit, adjusted R squared rounds to 1, so its ties are judged on the log scale.
  scores <- if (options$criterion == "adjr2") n * log(rss / (used - rank)) else losses
  best <- which(scores <= min(scores) + 1e-13 * (n + abs(min(scores))))[1]

  fit <- fit_final_model(problem, models[[best]], options)
  fit$steps <- list(stop_criterion = values[best], stop_margin = compute_runner_up_margin(losses))
  fit
}

# The subset with the least RSS for each number of terms; on a tie, the one with earlier terms.
find_subset_sequence <- function(problem) {
  require_response(problem)
  subsets <- fit_candidate_subsets(problem)
  by_size <- split(seq_along(subsets$models), lengths(subsets$models))
  subsets$models[vapply(by_size, function(indices) indices[find_first_minimum(subsets$rss[indices])], 0L)]
}

fit_candidate_subsets <- function(problem) {
  full <- fit_unpenalised(problem)
  check_residual_df(problem, full)
  if (sum(!problem$forced) > 50) {
    refuse("unsupported", "R can search 50 terms at most: beyond that, leaps does not finish in practice")
  }
  # leaps moves a factor's columns one by one, and miscounts when columns are dependent.
  plain <- ncol(problem$x) == length(problem$terms) && !problem$interactions && !anyNA(full$slopes)
  models <- if (plain && sum(!problem$forced) > 2) {
    # When its search fails, leaps only warns, and returns arbitrary subsets.
    tryCatch(find_leaps_subsets(problem), warning = function(failure) {
      if (sum(!problem$forced) > 20) stop("leaps failed: ", conditionMessage(failure))
      list_all_subsets(problem)
    })
  } else {
    list_all_subsets(problem)
  }

  fits <- lapply(models, function(model) fit_unpenalised(take_columns(problem, get_term_columns(problem, model))))
  rss <- vapply(fits, `[[`, 0, "deviance")
  rank <- vapply(fits, `[[`, 0, "rank")
  list(models = models, rss = rss, rank = rank, full = full)
}

# The two best subsets of each size, and the smallest model, which leaps leaves out.
find_leaps_subsets <- function(problem) {
  # leaps fails on columns of very different scales, and no subset's rank depends on the units.
  data <- prepare_lars_data(problem)
  x <- data$unit
  colnames(x) <- seq_len(ncol(x))
  search <- leaps::regsubsets(x, drop(scale(data$y, center = problem$intercept)), data$w,
    nbest = 2, nvmax = ncol(x), force.in = if (any(problem$forced)) which(problem$forced),
    intercept = problem$intercept, really.big = TRUE
  )
  held <- summary(search)$which[, colnames(x), drop = FALSE]
  models <- lapply(asplit(held, 1), function(row) which(as.vector(row)))
  unique(c(list(which(problem$forced)), models))
}

# Every subset that holds the forced terms, and in which each interaction has its margins.
list_all_subsets <- function(problem) {
  forced <- which(problem$forced)
  free <- which(!problem$forced)
  if (length(free) > 20) {
    refuse("unsupported", "with factors or dependent columns, R can search 20 terms at most")
  }
  variables <- strsplit(get_term_labels(problem), ":", fixed = TRUE)
  margins <- lapply(variables, function(own) {
    which(vapply(variables, function(other) all(other %in% own), TRUE))
  })
  subsets <- lapply(0:length(free), function(size) {
    combn(length(free), size, function(chosen) sort.int(c(forced, free[chosen])), simplify = FALSE)
  })
  models <- unlist(subsets, recursive = FALSE)
  Filter(function(model) all(unlist(margins[model]) %in% model), models)
}
