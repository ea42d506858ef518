# R's own problem from the user's arguments. adapters/r/inputs.py describes `inputs`.

row_name_headers <- c("", "Unnamed: 0", "...1", "rowname", "rownames", "row.names", "Row.names")

# `problem` has the settings (family, ties and forced terms); the data are added here.
read_inputs <- function(problem, inputs) {
  # A user's R file may have changed the contrasts in this process.
  previous <- options(contrasts = c(unordered = "contr.treatment", ordered = "contr.poly"))
  on.exit(options(previous))
  if (is.null(inputs$origin)) read_arrays(problem, inputs) else read_table_inputs(problem, inputs)
}

read_table_inputs <- function(problem, inputs) {
  table <- load_table(inputs$origin)
  headers <- names(table)
  columns <- lapply(as.list(table), as_model_column)
  # Returns the column name of an argument, after adding the argument's values as a new column.
  resolve <- function(argument) {
    if (is.null(argument)) return(NULL)
    if (is.character(argument)) return(argument)
    values <- as_model_column(decode_column(argument))
    if (isTRUE(argument$name %in% headers) && identical(values, columns[[argument$name]])) {
      return(argument$name)
    }
    name <- tail(make.unique(c(names(columns), "argument")), 1)
    columns[[name]] <<- values
    name
  }
  roles <- lapply(inputs$roles, resolve)
  named <- unlist(Filter(is.character, inputs$roles))
  if (is.null(inputs$formula)) {
    # A column with the values of the response would predict it exactly, so `.` leaves it out.
    for (part in Filter(is.list, inputs$y)) {
      values <- as_model_column(decode_column(part))
      named <- c(named, names(Filter(function(column) has_equal_values(column, values), columns)))
    }
    formula <- call("~", build_response(lapply(inputs$y, resolve), get_family(problem)), quote(.))
  } else {
    formula <- parse_formula(inputs$formula, inputs$checked_formula)
    named <- named[names(named) != "weights"]
  }
  for (role in c("offset", "strata")) {
    if (is.null(roles[[role]])) next
    formula[[3]] <- call("+", formula[[3]], call(role, as.name(roles[[role]])))
  }
  problem$formula <- formula
  parents <- attr(table, "parents")
  if (!is.null(parents)) headers <- names(parents)[parents == names(parents) | !parents %in% all.vars(formula)]
  problem$dot_columns <- setdiff(headers, c(named, intersect(names(table)[1], row_name_headers)))
  columns <- columns[nzchar(names(columns))]
  problem$table <- structure(columns, class = "data.frame", row.names = seq_len(nrow(table)))
  for (role in c("weights", "folds")) {
    problem[role] <- list(if (!is.null(roles[[role]])) columns[[roles[[role]]]])
  }
  build_design(problem)
}

has_equal_values <- function(column, values) {
  convert <- if (is.factor(column) || is.factor(values)) as.character else as.numeric
  normalise <- function(values) replace(convert(values), is.na(values), NA)
  is.atomic(column) && is.null(dim(column)) && identical(normalise(column), normalise(values))
}

# Text becomes a factor, in which canonically equivalent Unicode spellings are one level.
as_model_column <- function(values) {
  if (!is.character(values) && !is.factor(values) || !is.null(dim(values))) return(values)
  values <- as.factor(values)
  labels <- levels(values)
  if (length(labels) > 10000 || !any(grepl("[^ -~]", labels, perl = TRUE))) return(values)
  ranks <- rank(labels, ties.method = "min")
  if (anyDuplicated(ranks)) levels(values) <- labels[match(ranks, ranks)]
  values
}

build_response <- function(names, family) {
  if (length(names) == 1) return(as.name(names[[1]]))
  as.call(lapply(c(family$response_function, names), as.name))
}

# Parses the user's text. It may call only the functions of `checked_text`, the formula as
# selparity validated it, so that a difference between the two parsers cannot run other code.
parse_formula <- function(text, checked_text) {
  formula <- str2lang(paste0("(", normalise_formula_text(text), ")"))[[2]]
  operators <- c(
    "~", "(", "+", "-", "*", "/", "^", ":", "%in%", "%%", "%/%",
    "<", ">", "<=", ">=", "==", "!=", "!", "&", "|"
  )
  allowed <- c(operators, list_called_functions(str2lang(checked_text)))
  unchecked <- setdiff(list_called_functions(formula), allowed)
  if (length(unchecked)) stop("the formula calls the unchecked function ", unchecked[1])
  formula
}

# Rewrites three spellings that selparity accepts and terms() or R's parser does not: the prefix
# `survival::`, Unicode spaces, and a column named by a keyword. Quoted text is left as it is.
normalise_formula_text <- function(text) {
  quoted <- r"{(*UCP)(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`)(*SKIP)(*FAIL)|}"
  keyword <- r"{(?<![\w.])(if|else|repeat|while|function|for|in|next|break)(?![\w.]|%(?<=%in%))}"
  text <- gsub(paste0(quoted, r"{\bsurvival::|\s}"), " ", text, perl = TRUE)
  gsub(paste0(quoted, keyword), "`\\1`", text, perl = TRUE)
}

# Walks the expression level by level, since a sum of thousands of terms is too deep to recurse on.
list_called_functions <- function(expression) {
  functions <- character()
  pending <- list(expression)
  while (length(pending <- Filter(is.call, pending))) {
    functions <- union(functions, vapply(pending, function(call) deparse1(call[[1]]), ""))
    pending <- do.call(c, lapply(pending, function(call) as.list(call)[-1]))
  }
  functions
}

read_arrays <- function(problem, inputs) {
  roles <- lapply(inputs$roles, function(role) if (!is.null(role)) decode_column(role))
  y <- lapply(inputs$y, decode_column)
  # An array has no factors, so numerals are numbers wherever labels have no meaning.
  to_numbers <- function(values) {
    if (is.factor(values) || is.character(values)) as.double(as.character(values)) else values
  }
  family <- get_family(problem)
  if (!family$accepts_factor || length(y) > 1) y <- lapply(y, to_numbers)
  roles[c("weights", "offset")] <- lapply(roles[c("weights", "offset")], to_numbers)
  x <- decode_matrix(inputs$x)
  kept <- do.call(complete.cases, c(if (!is_sparse(x)) list(x), y, unname(roles[lengths(roles) > 0])))
  if (is_sparse(x)) kept[x@i[is.na(x@x)] + 1] <- FALSE
  y <- lapply(y, `[`, kept)
  combine <- get(family$response_function, list2env(family$get_formula_functions(), parent = baseenv()))
  response <- family$split_response(if (length(y) == 1) y[[1]] else do.call(combine, y))
  problem[names(response)] <- response
  problem$x <- x[kept, , drop = FALSE]
  for (role in names(roles)[lengths(roles) > 0]) {
    values <- roles[[role]][kept]
    problem[[role]] <- if (role %in% c("strata", "folds")) rank_labels(values) else as.double(values)
  }
  problem$kept_rows <- which(kept)
  problem
}
