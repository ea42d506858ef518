# Draws replicates again from their seeds, and scores each method's fits on them. `fits` has a
# list for each method, whose arrays have a row for each replicate.
redraw_and_score <- function(design, parameters, family, seeds, model_seeds, metrics, fits) {
  draw <- get(design)
  metrics <- mget(sprintf("metric_%s", metrics), environment(draw))
  lapply(seq_along(seeds), function(i) {
    replicate <- draw(parameters, seeds[i], model_seeds[i])
    replicate$family <- family
    scores <- lapply(fits, function(method) {
      if (!method$fitted[i]) return(numeric())
      fit <- get_row(method, i)
      as.double(unlist(lapply(metrics, function(metric) metric(fit, replicate))))
    })
    report_progress()
    compared <- intersect(c("x", "y", "trials", "events", "strata", "offset", "beta", "holdout_x", "holdout_y"), names(replicate))
    list(data = Filter(length, replicate[compared]), scores = scores)
  })
}

get_row <- function(values, i) {
  if (is.list(values)) return(lapply(values, get_row, i))
  if (length(dim(values)) == 3) return(t(matrix(values[i, , ], ncol(values)))) # columns x classes
  if (is.matrix(values)) values[i, ] else values[i]
}
