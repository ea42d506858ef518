# Draws a replicate of a `table` design from the user's own file or data set, so that R verifies
# selparity's parsing, corrections, row and column selection, and standardisation.
draw_source_table <- function(parameters, seed, model_seed) {
  build_problem <- function(table) {
    inputs <- parameters$inputs
    inputs$origin <- table
    suppressWarnings(read_inputs(list(family = parameters$family), inputs))
  }
  table <- apply_table_edits(load_table(parameters$origin), parameters)
  whole <- build_problem(table)
  if (parameters$standardise) {
    whole <- build_problem(scale_predictors(table[whole$kept_rows, , drop = FALSE], parameters))
  }
  rows <- seq_len(nrow(whole$x))
  if (!is.null(parameters[["train"]])) {
    set.seed(seed)
    rows <- head(sample(rows), parameters[["train"]])
  }
  c(take_rows(whole, rows), list(test = take_rows(whole, -rows)))
}

apply_table_edits <- function(table, parameters) {
  parents <- attr(table, "parents")
  for (correction in parameters[["corrections"]]) {
    table[[correction$column]][correction$row] <- correction$value
  }
  columns <- seq_along(table)
  if (length(parameters[["predictors"]])) {
    columns <- match(unique(c(parameters$inputs$y, unlist(parameters$predictors))), names(table))
  }
  columns <- columns[!names(table)[columns] %in% unlist(parameters[["without"]])]
  rows <- setdiff(seq_len(nrow(table)), unlist(parameters[["drop_rows"]]))
  edited <- table[rows, columns, drop = FALSE]
  structure(edited, names = names(table)[columns], parents = parents[columns])
}

scale_predictors <- function(table, parameters) {
  for (j in which(names(table) != parameters$inputs$y)) {
    values <- table[[j]]
    if (is.factor(values) || is.character(values) || is.logical(values)) next
    if (length(unique(values)) > 1) table[[j]] <- drop(scale(as.double(values)))
  }
  table
}
