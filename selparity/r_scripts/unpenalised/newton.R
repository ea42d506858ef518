# Whether a maximum likelihood estimate exists.
#
# glm and coxph stop once the deviance stops changing, which it also does on the way to infinity,
# and their warnings both miss that and fire on finite fits. Further Newton steps tell the two
# apart: towards a finite estimate they vanish, and towards an infinite one each moves some
# linear predictor by 1 or more.

# Like refit, but the estimate is converged to rounding, with its covariance; or it is declined.
fit_to_convergence <- function(problem) {
  fit <- fit_unpenalised(problem)
  if (get_family(problem)$is_least_squares || isTRUE(problem$firth) || fit$rank == 0) return(fit)
  coefficients <- c(if (problem$intercept) fit$intercept, fit$slopes)
  known <- !is.na(coefficients)
  reduced <- drop_zero_weight_rows(take_columns(problem, !is.na(fit$slopes)))
  family <- get_family(problem)
  best <- refine_newton_estimate(family$make_likelihood(reduced), coefficients[known], family$infinite_status)
  coefficients[known] <- best$coefficients
  c(as_estimate(problem, coefficients, best$deviance), list(covariance = best$covariance))
}

refine_newton_estimate <- function(likelihood, b, infinite) {
  current <- likelihood(b)
  # glm.fit accepts steps that raise the deviance, and can end far from a finite estimate.
  if (!isTRUE(current$deviance <= likelihood(0 * b)$deviance)) current <- likelihood(b <- 0 * b)
  last_move <- Inf
  for (iteration in 1:100) {
    if (!is.finite(current$move)) refuse(infinite)
    at_rounding <- current$move < 1e-4 && current$move >= last_move
    if (current$move < 1e-8 || at_rounding) return(c(current, list(coefficients = b + current$step)))
    step <- current$step
    for (halving in 1:60) {
      trial <- likelihood(b + step)
      if (current$move < 0.1 || isTRUE(trial$deviance <= current$deviance)) break
      step <- step / 2
    }
    stalled <- !isTRUE(current$deviance - trial$deviance >= 1e-12 * (abs(current$deviance) + 0.1))
    if (current$move >= 0.5 && stalled) refuse(infinite)
    last_move <- current$move
    b <- b + step
    current <- trial
  }
  refuse("no_convergence")
}

# What a reader should know about the models that a search went through.
collect_search_notes <- function(problem, models) {
  if (isTRUE(problem$firth)) return(NULL)
  get_note <- function(terms) {
    model <- take_columns(problem, get_term_columns(problem, sort(terms)))
    outcome <- tryCatch(suppressWarnings(fit_to_convergence(model)), refusal = identity)
    if (!inherits(outcome, "refusal")) return(NULL)
    if (outcome$status == "no_convergence") "passed_no_convergence" else "passed_infinite_estimates"
  }
  # Every part of a model with a finite estimate has one too.
  if (get_family(problem)$is_least_squares || is.null(get_note(unique(unlist(models))))) return(NULL)
  unique(unlist(lapply(models, get_note)))
}
