# Unpenalised fits to a design matrix, by the routines behind lm, glm and coxph.

# The problem with only these columns, or with other predictors altogether.
take_columns <- function(problem, columns) {
  replace_predictors(problem, as_dense_matrix(problem$x[, columns, drop = FALSE]))
}

replace_predictors <- function(problem, x) {
  problem$x <- x
  problem$variables <- NULL
  problem
}

# In the order of the terms as given.
get_term_columns <- function(problem, terms) order(match(problem$assign, terms), na.last = NA)

build_design_matrix <- function(problem) if (problem$intercept) cbind(1, problem$x) else problem$x

# Returns the intercept, the slopes (NA if aliased), the rank and the deviance.
fit_unpenalised <- function(problem) {
  if (isTRUE(problem$firth)) fit_firth(problem) else get_family(problem)$fit(problem)
}

as_estimate <- function(problem, coefficients, deviance) {
  coefficients <- as.numeric(coefficients)
  list(
    intercept = if (problem$intercept) coefficients[1] else 0,
    slopes = if (problem$intercept) coefficients[-1] else coefficients,
    rank = sum(!is.na(coefficients)),
    deviance = deviance
  )
}

compute_null_deviance <- function(problem) fit_unpenalised(take_columns(problem, integer()))$deviance

# coxph rejects a weight of zero.
drop_zero_weight_rows <- function(problem) {
  positive <- get_prior_weights(problem) > 0
  if (all(positive)) problem else take_rows(problem, positive)
}

# Says why a response leaves nothing to estimate, or returns NULL.
find_empty_response <- function(problem) get_family(problem)$find_empty_response(problem)

require_response <- function(problem) {
  reason <- find_empty_response(problem)
  if (!is.null(reason)) refuse(reason)
}

# Least squares still works on a training set whose response is constant; a likelihood does not.
require_training_response <- function(training) {
  if (!get_family(training)$is_least_squares && !is.null(find_empty_response(training))) refuse("constant_fold")
}

# The residual sum of squares up to which a fit counts as exact.
compute_exact_fit_threshold <- function(problem) {
  if (get_family(problem)$is_least_squares) 1e-20 * compute_null_deviance(problem) else -Inf
}

# Terms cannot be ranked from a full model that leaves no error. A Cox model, having no intercept,
# is always a coefficient short of that.
check_residual_df <- function(problem, full) {
  if (!get_family(problem)$has_intercept) return()
  if (full$rank >= sum(get_prior_weights(problem) > 0)) refuse("too_few_rows")
  if (full$deviance <= compute_exact_fit_threshold(problem)) refuse("exact_fit")
}

get_df_adjustment <- function(problem, options) as.integer(options$residual_df == "n-k" && problem$intercept)
