# Searches by p-value, with add1 and drop1: F tests for lm, likelihood ratios for glm and coxph.

search_by_p <- function(problem, options) {
  if (isTRUE(problem$firth)) return(search_with_firth(problem, options, decide_by_firth_test))
  fit_model <- make_model_fitter(problem)
  limit <- compute_exact_fit_threshold(problem)
  model <- get_start_model(problem, options)
  models <- decisions <- list()
  repeat {
    fit <- fit_model(model)
    model <- get_model_terms(problem, fit)
    seen <- any(vapply(models, setequal, TRUE, model))
    exact <- get_family(problem)$is_least_squares && deviance(fit) <= limit
    chosen <- if (seen || exact) make_decision(NaN) else decide_by_p(problem, fit, model, options)
    models <- c(models, list(model))
    decisions <- c(decisions, list(chosen))
    if (is.null(chosen$term)) return(as_search(models, decisions, exact))
    model <- toggle_term(model, chosen$term)
  }
}

get_level <- function(options, name) if (is.null(options[[name]])) options[["alpha"]] else options[[name]]

# Drops if it can, and adds otherwise.
decide_by_p <- function(problem, fit, model, options) {
  df_adjustment <- get_df_adjustment(problem, options)
  test <- if (get_family(problem)$is_least_squares) "none" else "Chisq"
  dropping <- adding <- make_decision(NaN)

  drops <- if (options$direction != "forward") list_candidate_drops(problem, model)
  if (length(drops)) {
    held <- attr(terms(fit), "term.labels")
    table <- drop1(fit, held[match(drops, get_term_indices(problem, held))], test = test)
    if (any(table$Df[-1] == 0)) return(make_decision(NaN, term = rev(drops[table$Df[-1] == 0])[1]))
    dropping <- select_move_by_p(drops, compute_log_p_values(table, fit, FALSE, df_adjustment), get_level(options, "alpha_out"), FALSE)
    if (!is.null(dropping$term)) return(dropping)
  }
  additions <- if (options$direction != "backward") list_candidate_additions(problem, model)
  if (length(additions)) {
    table <- add1(fit, get_term_labels(problem)[additions], test = test)
    adding <- select_move_by_p(additions, compute_log_p_values(table, fit, TRUE, df_adjustment), get_level(options, "alpha_in"), TRUE)
  }
  if (!is.null(adding$term) || adding$margin < dropping$margin) adding else dropping
}

# On the log scale, so that p-values too small for a double still differ. NA for a move that
# adds no degree of freedom, or leaves none for the error.
compute_log_p_values <- function(table, fit, adding, df_adjustment) {
  df <- table$Df[-1]
  df[df <= 0] <- NA
  if (is.null(table$RSS)) return(pchisq(table$LRT[-1], df, lower.tail = FALSE, log.p = TRUE))
  rss <- if (adding) table$RSS[-1] else table$RSS[1]
  residual_df <- fit$df.residual - adding * df
  residual_df <- replace(residual_df, residual_df <= 0, NA) + df_adjustment
  f <- (table$`Sum of Sq`[-1] / df) / (rss / residual_df)
  pf(f, df, residual_df, lower.tail = FALSE, log.p = TRUE)
}

select_move_by_p <- function(terms, log_p, alpha, adding) {
  ranked <- order(if (adding) log_p else -log_p, na.last = NA)
  if (length(ranked) == 0) return(make_decision(NaN))
  p <- exp(log_p[ranked])
  if ((p[1] <= alpha) != adding) return(make_decision(p[1], abs(p[1] - alpha)))
  make_decision(p[1], min(abs(p[1] - c(alpha, p[-1]))), terms[ranked[1]])
}
