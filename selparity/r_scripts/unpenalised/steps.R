# The record of a search: the models that it went through, and the reason for each move.

require_selectable <- function(problem) {
  if (!is.null(problem$selection_fault)) refuse("unsupported", problem$selection_fault)
  require_response(problem)
}

# `start_terms` resumes a search from a given model, as the proof of a tie needs.
get_start_model <- function(problem, options) {
  if ("start_terms" %in% names(options)) return(as.integer(unlist(options[["start_terms"]])))
  if (options$start != "full") return(which(problem$forced))
  check_residual_df(problem, fit_unpenalised(problem))
  seq_along(problem$terms)
}

# `decisions` has a criterion and a margin for each model: those of leaving it, or of stopping.
as_search <- function(models, decisions, exact) {
  last <- length(models)
  added <- Map(setdiff, models[-1], models[-last])
  dropped <- Map(setdiff, models[-last], models[-1])
  criterion <- vapply(decisions, `[[`, 0, "criterion")
  margin <- vapply(decisions, `[[`, 0, "margin")
  steps <- list(
    term = unlist(Map(c, added, dropped)),
    action = lengths(added) - lengths(dropped),
    criterion = criterion[-last],
    margin = margin[-last],
    stop_criterion = criterion[last],
    stop_margin = margin[last]
  )
  list(models = models, steps = steps, exact = exact)
}

make_decision <- function(criterion, margin = Inf, term = NULL) {
  list(criterion = criterion, margin = margin, term = term)
}

# How far the least value lies below the next.
compute_runner_up_margin <- function(values) {
  best <- which.min(values)
  if (length(best) == 0) return(Inf)
  runner_up <- min(values[-best], Inf, na.rm = TRUE)
  if (runner_up == values[[best]]) 0 else runner_up - values[[best]]
}

toggle_term <- function(model, term) if (term %in% model) setdiff(model, term) else c(model, term)
