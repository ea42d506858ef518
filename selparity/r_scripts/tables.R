# R's own loading of a table. `origin` says where the table is; adapters/r/inputs.py writes it.

load_table <- function(origin) {
  if (is.data.frame(origin)) return(origin)
  switch(origin$format,
    columns = decode_table(origin),
    text = do.call(read_text_table, origin$arguments),
    rds = read_rds_table(origin$path, origin$member),
    rdata = read_rdata_table(origin$path, origin$member),
    dataset = spread_matrix_columns(get_dataset(origin$name, origin$package, origin$library))
  )
}

read_rds_table <- function(path, member) {
  content <- readRDS(path)
  spread_matrix_columns(if (nzchar(member)) content[[member]] else content)
}

read_rdata_table <- function(path, member) {
  workspace <- new.env()
  load(path, workspace)
  spread_matrix_columns(workspace[[member]])
}

# A frame that was read from an R file keeps its contrasts and matrix columns beside its columns.
decode_table <- function(origin) {
  table <- list2DF(lapply(origin$columns, decode_column))
  for (name in names(origin$contrasts)) {
    given <- origin$contrasts[[name]]
    if (is.matrix(given$matrix)) colnames(given$matrix) <- given$labels
    attr(table[[name]], "contrasts") <- if (is.null(given$matrix)) given$name else given$matrix
  }
  parents <- setNames(nm = names(table))
  for (name in names(origin$matrices)) {
    given <- origin$matrices[[name]]
    combine <- if (given$is_surv) survival::Surv else cbind
    table[[name]] <- do.call(combine, unname(as.list(table[given$columns])))
    parents[given$columns] <- name
  }
  structure(table, parents = parents)
}

decode_column <- function(column) {
  switch(column$type,
    factor = {
      levels <- as.character(decode_column(column$levels))
      factor(column$values, seq_along(levels), levels, ordered = column$ordered)
    },
    date = .Date(column$values),
    if (is.double(column$values)) replace(column$values, is.na(column$values), NA) else column$values
  )
}

# Adds the columns x.a, x.b, ... of each matrix column x, named as write.csv names them. The
# attribute "parents" has, for each column that `.` can stand for, the column that it came from.
spread_matrix_columns <- function(table) {
  columns <- as.list(as.data.frame(table))
  parts <- lapply(seq_along(columns), function(index) {
    column <- columns[[index]]
    if (length(dim(column)) != 2) return(columns[index])
    if (!is.data.frame(column)) column <- unclass(column)
    labels <- if (is.null(colnames(column))) seq_len(ncol(column)) else colnames(column)
    name <- names(columns)[index]
    if (ncol(column) > 1) name <- paste(name, labels, sep = ".")
    setNames(lapply(seq_len(ncol(column)), function(j) column[, j, drop = TRUE]), name)
  })
  spread <- lapply(do.call(c, parts), strip_number_class)
  structure(
    c(spread, columns[setdiff(names(columns), names(spread))]),
    class = "data.frame", row.names = seq_len(NROW(columns[[1]])),
    parents = setNames(rep(names(columns), lengths(parts)), names(spread))
  )
}

# Numbers lose any class but Date, since the package with its methods may be absent.
strip_number_class <- function(values) {
  # A list is refused if a model uses it, but must not stop a formula that only removes it.
  if (is.list(values)) return(numeric(length(values)))
  if (is.factor(values) || inherits(values, "Date")) values else as.vector(unclass(values))
}

# Reads delimited text. `skip` counts the lines above the header; `separator` is "" for whitespace.
read_text_table <- function(path, separator = ",", decimal = ".", thousands = NULL, skip = 0,
                            encoding = "UTF-8", na = c("", "NA"), backslash_escapes = FALSE) {
  connection <- file(path, encoding = encoding)
  on.exit(close(connection))
  lines <- enc2utf8(readLines(connection, warn = FALSE))
  lines <- sub("^\ufeff", "", lines[seq_along(lines) > skip])
  cells <- split_cells(lines, separator, backslash_escapes)
  headers <- cells[1, ]
  cells <- cells[-1, , drop = FALSE]
  # write.table gives the row names no header, so its header line is one cell short.
  if (!nzchar(headers[length(headers)])) headers <- c("", headers[-length(headers)])
  cells[cells %in% na] <- NA
  columns <- lapply(seq_along(headers), function(j) convert_cells(cells[, j], decimal, thousands))
  list2DF(setNames(columns, headers)[nzchar(headers)])
}

# Returns a character matrix without empty rows and without empty columns at the right.
split_cells <- function(lines, separator, backslash_escapes) {
  if (backslash_escapes && nzchar(separator)) lines <- gsub('\\"', '""', lines, fixed = TRUE)
  # R opens a quoted string at any quote, but one inside an unquoted cell (5" disk) is literal.
  text <- paste(lines, collapse = "\n")
  if (nzchar(separator) && grepl('"', text, fixed = TRUE)) {
    pattern <- sprintf('(?<![^\\%s\n]) *"(?:[^"]++|"")*+"(*SKIP)(*FAIL)|"', separator)
    text <- gsub(pattern, "\ue000", text, perl = TRUE)
  }
  connection <- textConnection(text, encoding = "UTF-8")
  on.exit(close(connection))
  width <- max(count.fields(connection, separator, '"', comment.char = ""), na.rm = TRUE)
  columns <- scan(
    text = text, what = rep(list(""), width), sep = separator, quote = '"', fill = TRUE,
    na.strings = character(), multi.line = FALSE, quiet = TRUE
  )
  cells <- gsub("^[\\h\\v]+|[\\h\\v]+$", "", unlist(columns), perl = TRUE)
  cells <- matrix(gsub("\ue000", '"', cells, fixed = TRUE), ncol = width)
  filled <- cells != ""
  cells[rowSums(filled) > 0, seq_len(max(which(colSums(filled) > 0))), drop = FALSE]
}

convert_cells <- function(cells, decimal, thousands) {
  numerals <- gsub("\u2212", "-", cells, fixed = TRUE)
  if (!is.null(thousands)) numerals <- gsub(thousands, "", numerals, fixed = TRUE)
  values <- type.convert(numerals, character(), as.is = TRUE, dec = decimal)
  if (is.numeric(values)) return(as.double(values))
  known <- !is.na(cells)
  if (!anyNA(as.logical(cells[known]))) return(as.logical(cells))
  is_date <- all(grepl("^[0-9]{4}-[0-9]{2}-[0-9]{2}$", cells[known]))
  if (is_date && !anyNA(as.Date(cells[known], "%Y-%m-%d"))) as.Date(cells, "%Y-%m-%d") else cells
}
