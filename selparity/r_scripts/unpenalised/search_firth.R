# Searches by p-value, AIC or BIC under Firth's correction. logistf's own backward and forward
# take no factors and ignore marginality, so each candidate is fitted here.

search_with_firth <- function(problem, options, decide) {
  model <- get_start_model(problem, options)
  models <- decisions <- list()
  repeat {
    model <- get_term_indices(problem, attr(terms(build_formula(problem, model)), "term.labels"))
    model <- model[!is.na(model)]
    drops <- if (options$direction != "forward") list_candidate_drops(problem, model)
    additions <- if (options$direction != "backward") list_candidate_additions(problem, model)
    seen <- any(vapply(models, setequal, TRUE, model))
    chosen <- if (seen) make_decision(NaN) else decide(problem, model, drops, additions, options)
    models <- c(models, list(model))
    decisions <- c(decisions, list(chosen))
    if (is.null(chosen$term)) return(as_search(models, decisions, FALSE))
    model <- toggle_term(model, chosen$term)
  }
}

decide_by_firth_test <- function(problem, model, drops, additions, options) {
  test_terms <- function(terms) {
    tests <- lapply(terms, function(term) test_firth_term(problem, setdiff(model, term), term))
    list(df = vapply(tests, `[[`, 0, "df"), log_p = vapply(tests, `[[`, 0, "log_p"))
  }
  tests <- test_terms(drops)
  if (any(tests$df == 0)) return(make_decision(NaN, term = rev(drops[tests$df == 0])[1]))
  dropping <- select_move_by_p(drops, tests$log_p, get_level(options, "alpha_out"), FALSE)
  if (!is.null(dropping$term)) return(dropping)
  adding <- select_move_by_p(additions, test_terms(additions)$log_p, get_level(options, "alpha_in"), TRUE)
  if (!is.null(adding$term) || adding$margin < dropping$margin) adding else dropping
}

decide_by_firth_aic <- function(problem, model, drops, additions, options) {
  models <- c(list(model), lapply(c(drops, additions), toggle_term, model = model))
  fits <- lapply(models, function(terms) fit_firth(take_columns(problem, get_term_columns(problem, terms))))
  ranks <- vapply(fits, `[[`, 0, "rank")
  aic <- vapply(fits, `[[`, 0, "deviance") + get_aic_penalty(problem, options) * ranks
  moves <- c(NA, drops, additions)
  is_redundant <- ranks == ranks[1] & !is.na(moves)
  if (any(is_redundant & moves %in% drops)) {
    last <- max(which(is_redundant & moves %in% drops))
    return(make_decision(aic[last], term = moves[last]))
  }
  moves <- moves[!is_redundant]
  aic <- aic[!is_redundant]
  best <- which.min(aic)
  make_decision(aic[best], compute_runner_up_margin(aic), if (best > 1) moves[best])
}
