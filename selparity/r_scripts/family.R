# The interface of a model family. Each family defines one method of `describe_family`, which
# returns a list; no other code tests a family's name.
#
#   is_least_squares, has_intercept, has_row_likelihood, accepts_factor   as in core/family.py
#   get_formula_functions()        functions that a formula may call, beside those of stats
#   response_function              the name of the one that joins a two-column response
#   split_response(response)       the problem's `y`, and `trials`, or `events` and any `starts`
#   find_empty_response(problem)   the status if there is nothing to estimate, or NULL
#   fit(problem)                   an estimate, by the routine behind lm, glm or coxph
#   fit_final(problem, options)    the same, with its covariance matrix
#   has_firth_correction           optional: TRUE if unpenalised/firth.R applies
#   make_likelihood(problem), infinite_status       see unpenalised/newton.R
#   build_model_call(problem, environment), build_model_response(problem)   for step and add1
#   count_bic_rows(problem), validate_aic_response(problem), validate_path_response(problem)
#   compute_held_out_loss(problem, eta, held_out, merge_times)
#   compute_total_loss(problem, eta), compute_concordance(problem, eta)     for metrics
#   compute_log_likelihood(problem, eta), compute_scores(problem)           see inference.R and assessment.R
#   glmnet_family, glmnet_control, build_glmnet_response(problem), has_deviance_overflow(cv, x)
#   adjust_glmnet_arguments(arguments, problem, options)
#   get_curvature_bound(eta)       optional: the bound by which grpreg scales its steps
#   make_loss_function(problem, x), has_path_stalled(explained)             see newton_path.R

get_family <- function(problem) describe_family(structure(problem$family, class = problem$family))

describe_family <- function(name) UseMethod("describe_family")

describe_family.default <- function(name) {
  stop("unknown family '", name, "': no R script defines describe_family.", name, call. = FALSE)
}

# Whether the fit is unchanged, but for the intercept, when a constant is added to a column.
is_shift_invariant <- function(problem) problem$intercept || !get_family(problem)$has_intercept
