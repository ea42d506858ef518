# The design is built once from the whole table, and then split.
draw_table <- function(parameters, seed, model_seed) {
  whole <- build_design(parameters)
  rows <- seq_len(nrow(whole$x))
  if (!is.null(parameters[["train"]])) {
    set.seed(seed)
    rows <- head(sample(rows), parameters[["train"]])
  }
  c(take_rows(whole, rows), list(test = take_rows(whole, -rows)))
}
