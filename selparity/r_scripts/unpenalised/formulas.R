# The problem as lm, glm and coxph take it: a data frame, and formulas over its variables.
# The variables are named v1, v2, ..., so that no name from the user's data is ever parsed.
# A model is a vector of term numbers.

get_term_labels <- function(problem) {
  if (!is.null(problem$variables)) return(problem$labels)
  if (problem$interactions) refuse("unsupported", "R needs a formula for interactions")
  sprintf("v%d", seq_along(problem$terms))
}

# R may write v1:v2 as v2:v1.
get_term_indices <- function(problem, labels) {
  if (!problem$interactions) return(match(labels, get_term_labels(problem)))
  sorted <- function(labels) {
    variables <- strsplit(labels, ":", fixed = TRUE)
    vapply(variables, function(names) paste(sort(names), collapse = ":"), "")
  }
  match(sorted(labels), sorted(get_term_labels(problem)))
}

get_model_terms <- function(problem, fit) {
  model <- get_term_indices(problem, attr(fit$terms, "term.labels"))
  model <- model[!is.na(model)]
  if (length(fit$coefficients) > sum(problem$assign %in% model) + problem$intercept) {
    refuse("unsupported", "R gives a factor other columns once another term is left out")
  }
  model
}

# Strata are in every formula: step would take them for a term without degrees of freedom.
build_formula <- function(problem, model, response = "", env = parent.frame()) {
  labels <- c(
    get_term_labels(problem)[model],
    if (!is.null(problem$strata)) "strata(stratum)",
    if (!is.null(problem$offset)) "offset(shift)"
  )
  constant <- if (is_shift_invariant(problem)) "1" else "0"
  eval(str2lang(paste(response, "~", paste(c(constant, labels), collapse = " + "))), env)
}

list_candidate_drops <- function(problem, model) {
  if (!problem$interactions) return(model[!problem$forced[model]])
  forced <- build_formula(problem, which(problem$forced))
  get_term_indices(problem, drop.scope(build_formula(problem, model), forced))
}

list_candidate_additions <- function(problem, model) {
  if (!problem$interactions) return(setdiff(seq_along(problem$terms), model))
  all <- build_formula(problem, seq_along(problem$terms))
  get_term_indices(problem, add.scope(build_formula(problem, model), all))
}

# Returns a function that fits a model. Its fits find their data when step or add1 refits them.
make_model_fitter <- function(problem) {
  family <- get_family(problem)
  if (!family$has_row_likelihood) problem <- drop_zero_weight_rows(problem)
  model_environment <- new.env(parent = globalenv())
  model_environment$data <- build_model_data(problem)
  call <- family$build_model_call(problem, model_environment)
  if (!is.null(problem$weights)) call$weights <- quote(w)
  function(model) {
    call$formula <- build_formula(problem, model, "y", model_environment)
    eval(call, model_environment)
  }
}

build_model_data <- function(problem) {
  if (is.null(problem$variables)) {
    variables <- lapply(split(seq_along(problem$assign), problem$assign), function(j) problem$x[, j])
    names(variables) <- get_term_labels(problem)
  } else {
    # A resample can leave a factor one level, which model.matrix rejects.
    variables <- lapply(problem$variables, function(values) {
      single <- (is.factor(values) || is.character(values)) && length(unique(values)) < 2
      if (single) rep(1, length(values)) else values
    })
  }
  y <- get_family(problem)$build_model_response(problem)
  others <- list(y = y, w = problem$weights, shift = problem$offset, stratum = problem$strata)
  columns <- c(variables, others[lengths(others) > 0])
  structure(columns, class = "data.frame", row.names = seq_len(nrow(problem$x)))
}
