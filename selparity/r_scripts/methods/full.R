fit_full <- function(problem, options) {
  require_response(problem)
  fit_final_model(problem, seq_along(problem$terms), options)
}
