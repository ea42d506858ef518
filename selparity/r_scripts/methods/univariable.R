# Tests each term beside the forced terms and its own margins, and fits those that pass.
fit_univariable <- function(problem, options) {
  require_selectable(problem)
  problem <- set_estimator(problem, options)
  forced <- which(problem$forced)
  free <- which(!problem$forced)
  margins <- lapply(free, function(term) list_margins(problem, term))
  test_term <- make_addition_test(problem, options)
  p <- exp(as.numeric(unlist(Map(function(term, lower) test_term(sort(union(forced, lower)), term), free, margins))))
  passes <- !is.na(p) & p <= options$alpha
  is_added <- passes | free %in% unlist(margins[passes])
  fit <- fit_final_model(problem, c(forced, free[is_added]), options)
  declined <- p[!is_added & !is.na(p)]
  fit$steps <- list(
    term = free[is_added], action = rep(1L, sum(is_added)),
    criterion = replace(p, is.na(p), NaN)[is_added],
    margin = ifelse(passes, options$alpha - p, Inf)[is_added],
    stop_criterion = if (length(declined)) min(declined) else NaN,
    stop_margin = min(declined, Inf) - options$alpha
  )
  fit
}

# The other terms whose variables are all among those of `term`.
list_margins <- function(problem, term) {
  if (!problem$interactions) return(integer())
  variables <- strsplit(get_term_labels(problem), ":", fixed = TRUE)
  setdiff(which(vapply(variables, function(names) all(names %in% variables[[term]]), TRUE)), term)
}

# Returns a function that gives the log p-value of adding `term` to `model`; NA without a test.
make_addition_test <- function(problem, options) {
  if (isTRUE(problem$firth)) return(function(model, term) test_firth_term(problem, model, term)$log_p)
  fit_model <- make_model_fitter(problem)
  is_least_squares <- get_family(problem)$is_least_squares
  limit <- compute_exact_fit_threshold(problem)
  function(model, term) {
    fit <- fit_model(model)
    if (is_least_squares && deviance(fit) <= limit) return(NA)
    table <- add1(fit, get_term_labels(problem)[term], test = if (is_least_squares) "none" else "Chisq")
    if (is_least_squares && table$RSS[2] <= limit) table$RSS[2] <- 0
    compute_log_p_values(table, fit, TRUE, get_df_adjustment(problem, options))
  }
}
