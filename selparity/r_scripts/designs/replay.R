# Fits a method to a replicate. `layout` has the columns, the terms and the folds' seed.
fit_replicate <- function(replicate, layout, method, options) {
  parts <- c("x", "y", "offset", "trials", "events", "strata", "variables", "labels")
  problem <- c(layout, replicate[intersect(parts, names(replicate))])
  colnames(problem$x) <- problem$columns
  fit <- fit_method(problem, method, options)
  if (!is.null(fit$classes)) {
    labels <- outer(c("(Intercept)", problem$columns), fit$classes, sprintf, fmt = "%s (%s)")
    return(c(fit, list(coefficients = setNames(as.vector(rbind(fit$intercept, fit$slopes)), labels))))
  }
  fit$coefficients <- setNames(fit$slopes, problem$columns)
  if (problem$intercept) fit$coefficients <- c("(Intercept)" = fit$intercept, fit$coefficients)
  fit$slopes <- unname(replace_na_with_zero(fit$slopes))
  fit
}

# Prints named numbers, one to a line. A metric of each coefficient gets a line for each.
print_numbers <- function(title, values, columns = NULL) {
  cat(title, "\n", sep = "")
  for (i in seq_along(values)) {
    name <- names(values)[i]
    if (length(values[[i]]) > 1) name <- sprintf("%s[%s]", name, columns)
    cat(sprintf("  %-24s %.15g\n", name, as.double(values[[i]])), sep = "")
  }
}
