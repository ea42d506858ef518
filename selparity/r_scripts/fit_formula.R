# The entry point for plain R: fits a method to a formula and a table.
# `kind` names a file of methods/, or `method` any R reference function; `options` are all of that
# method's options and, with `assess = TRUE`, the resampling of assessment.R.

fit_formula <- function(formula, data, kind, options, family = "gaussian", weights = NULL,
                        folds = NULL, force = character(), ties = "efron", seed = 1,
                        method = paste0("fit_", kind)) {
  problem <- build_design(list(
    formula = formula, table = data, family = family, weights = weights,
    folds = folds, ties = ties, seed = seed
  ))
  problem$forced <- problem$terms %in% force
  options <- modifyList(list(tight = TRUE), options)
  fit <- fit_method(problem, method, options)
  if (isTRUE(options$assess)) fit$assessment <- assess_fit(problem, method, options, c(fit, fit$details), options)
  if (!is.null(fit$classes)) {
    coefficients <- rbind(fit$intercept, fit$slopes)
    dimnames(coefficients) <- list(c("(Intercept)", problem$columns), fit$classes)
    return(c(fit, list(coefficients = coefficients[c(problem$intercept, rep(TRUE, ncol(problem$x))), , drop = FALSE])))
  }
  slopes <- setNames(fit$slopes, problem$columns)
  fit$coefficients <- c(if (problem$intercept) c("(Intercept)" = fit$intercept), slopes)
  fit
}
