# The lasso, ridge or the elastic net, fitted at the given lambda and not read off a path.

fit_elastic_net <- function(problem, options) {
  if (!is.null(problem$classes)) return(fit_multinomial(problem, options))
  factors <- get_penalty_factors(problem, options)
  require_response(problem)
  require_varying(problem, factors < Inf)
  require_finite(problem, if (options$lambda == 0) factors < Inf else factors == 0)
  path <- with_glmnet_fallback(
    options,
    compute_glmnet_path(problem, options, options$alpha, factors, options$lambda),
    compute_newton_path(problem, options, options$alpha, factors, options$lambda)
  )
  build_penalised_fit(problem, path$coefficients, options$lambda)
}
