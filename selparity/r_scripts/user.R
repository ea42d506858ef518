# A user's own R function: loading its file, calling it, and reading what it returns.

loaded_file <- new.env()

load_user_file <- function(file, code) {
  if (!identical(loaded_file$code, code)) {
    if (dir.exists(dirname(file))) setwd(dirname(file)) # so that it can source its neighbours
    lines <- strsplit(code, "\n", fixed = TRUE)[[1]]
    origin <- srcfilecopy(basename(file), lines)
    expressions <- parse(text = lines, srcfile = origin, keep.source = TRUE)
    rm(list = ls(globalenv()), envir = globalenv())
    tryCatch(eval(expressions, globalenv()), error = function(error) stop(format_user_message(error)))
    loaded_file$code <- code
  }
  globalenv()
}

# The names of each function's parameters.
list_user_functions <- function(file, code) {
  functions <- Filter(is.function, as.list(load_user_file(file, code), all.names = TRUE))
  lapply(functions, function(f) names(formals(f)))
}

call_user_function <- function(file, code, name, x, columns, y, keywords, seed) {
  colnames(x) <- columns
  if (is.matrix(y)) colnames(y) <- c("time", "status")
  capture_outcome({
    given <- list2env(c(list(x = x, y = y), keywords), parent = load_user_file(file, code))
    # Passed by name, so that a traceback shows no data.
    call <- as.call(c(as.name(name), quote(x), quote(y), sapply(names(keywords), as.name)))
    set.seed(seed)
    result <- withCallingHandlers(eval(call, given), error = function(error) {
      stop(paste(c(format_user_frames(sys.calls()), format_user_message(error)), collapse = "\n"))
    })
    parse_user_result(result, columns)
  })
}

format_user_message <- function(error) {
  if (!inherits(error, "packageNotFoundError")) return(conditionMessage(error))
  sprintf("%1$s; ask for it as rfile:FILE:NAME@%2$s or with --r %2$s, or as cran:%2$s if conda-forge lacks it", conditionMessage(error), error$package)
}

# The calls that were written in the user's file, with their lines.
format_user_frames <- function(calls) {
  source_references <- Filter(Negate(is.null), lapply(calls, attr, "srcref"))
  source_references <- Filter(function(each) getSrcFilename(each) != "bridge.R", source_references)
  unique(vapply(source_references, function(source_reference) {
    sprintf("%s, line %d: %s", getSrcFilename(source_reference), source_reference[1], trimws(as.character(source_reference)[1]))
  }, ""))
}

parse_user_result <- function(result, columns) {
  listed <- is.list(result) && !is.object(result)
  parts <- if (listed) parse_result_list(result) else list(values = result)
  model <- is.object(parts$values) && is.list(parts$values)
  if (model && is.null(parts$steps) && is.data.frame(parts$values$anova)) {
    parts$steps <- as.character(parts$values$anova$Step[-1])
  }
  values <- if (model) coef(parts$values) else parts$values
  if (isS4(values)) values <- as.matrix(values)
  if (is.null(values) && model) {
    if (!inherits(parts$values, "coxph")) {
      stop("wrong shape: the result, of class ", class(parts$values)[1], ", has no coefficients")
    }
    values <- setNames(numeric(), character()) # an empty Cox model
  }
  by_class <- NULL
  if (is.matrix(values) && nrow(values) > 1 && nrow(values) == length(parts$intercept)) { # multinomial
    by_class <- lapply(seq_len(nrow(values)), function(k) {
      slopes <- setNames(values[k, ], colnames(values))
      c(parse_coefficients(slopes, columns, FALSE), list(intercept = require_scalar(parts$intercept[[k]], "an intercept")))
    })
    parts$intercept <- NULL
    values <- numeric()
  }
  errors <- parts[["standard_errors"]]
  if (is.null(errors) && model) errors <- extract_standard_errors(parts$values)
  c(parse_coefficients(values, columns, is.null(parts$intercept)), list(
    intercept = require_scalar(parts$intercept, "the intercept"),
    by_class = by_class,
    lambda = require_scalar(parts$lambda, "lambda"),
    steps = parse_user_steps(parts$steps, columns),
    na_is_aliased = model || !any(is.nan(as.numeric(values))),
    standard_errors = if (length(errors)) parse_coefficients(errors, columns, TRUE),
    outputs = flatten_outputs(parts[["outputs"]])
  ))
}

parse_coefficients <- function(values, columns, may_hold_intercept) {
  if (!is.numeric(values) || sum(dim(values) > 1) > 1) {
    stop("wrong shape: expected a vector of coefficients, but got ", describe_value(values))
  }
  labels <- if (is.null(dim(values))) names(values) else dimnames(values)[[which.max(dim(values))]]
  if (length(values) == 0) labels <- character()
  if (may_hold_intercept && identical(labels[1], "")) labels[1] <- "(Intercept)"
  unnamed <- any(labels == "") && all(labels %in% c("", "(Intercept)"))
  list(values = as.numeric(values), names = if (!unnamed) as_columns(labels, columns))
}

# NULL for a model without a covariance matrix, such as a penalised fit.
extract_standard_errors <- function(model) {
  errors <- tryCatch(sqrt(diag(as.matrix(vcov(model)))), error = function(error) NULL)
  if (length(errors) != length(coef(model))) return(NULL)
  if (identical(class(model), c("glm", "lm")) && model$rank > 0) {
    # vcov uses the weights from before the last iteration, which are off by up to 1e-4.
    family <- model$family
    weights <- model$prior.weights * family$mu.eta(model$linear.predictors)^2 /
      family$variance(model$fitted.values)
    kept <- model$qr$pivot[seq_len(model$rank)]
    used <- model$weights > 0
    design <- qr.X(model$qr, ncol = length(errors))[, kept, drop = FALSE] *
      sqrt(weights / model$weights)[used]
    errors[kept] <- sqrt(summary(model)$dispersion * diag(chol2inv(qr.R(qr(design, tol = 0)))))
  }
  setNames(errors, names(coef(model)))
}

# A list of list(name, numbers, text), with neither for a value of another type. Nested names are
# joined by dots, and a matrix is read by rows, as NumPy does.
flatten_outputs <- function(outputs, prefix = "") {
  flat <- list()
  for (index in seq_along(outputs)) {
    value <- outputs[[index]]
    key <- names(outputs)[index]
    name <- paste0(prefix, if (isTRUE(nzchar(key))) key else index)
    if (is.data.frame(value)) value <- as.matrix(value)
    if (is.array(value)) value <- aperm(value)
    if (is.list(value) && !is.object(value)) {
      flat <- c(flat, flatten_outputs(value, paste0(name, ".")))
    } else if (!is.null(value)) {
      flat[[length(flat) + 1]] <- list(
        name = name,
        numbers = if (is.numeric(value) || is.logical(value)) as.numeric(value),
        text = if (is.character(value) || is.factor(value)) as.character(value)
      )
    }
  }
  flat
}

parse_result_list <- function(result) {
  known <- c(
    intercept = "intercept", coefficients = "values", coef = "values", slopes = "values",
    steps = "steps", lambda = "lambda", standard_errors = "standard_errors"
  )
  if (is.null(names(result)) && length(result) %in% 2:3) {
    return(setNames(result, c("intercept", "values", "steps")[seq_along(result)]))
  }
  if (!"values" %in% known[names(result)]) {
    stop("wrong shape: return list(intercept = , coefficients = ), a fitted model or a vector")
  }
  roles <- known[names(result)]
  standard <- !is.na(roles) & !duplicated(roles)
  c(setNames(result[standard], roles[standard]), list(outputs = result[!standard]))
}

# Undoes what R does to names: data.frame(x) mends them, and lm(y ~ x) puts "x" before each.
as_columns <- function(labels, columns) {
  if (is.null(labels)) return(NULL)
  bare <- gsub("^`|`$", "", labels)
  slopes <- bare != "(Intercept)"
  prefixes <- unlist(lapply(columns, function(column) {
    ending <- bare[endsWith(bare, column)]
    substr(ending, 1, nchar(ending) - nchar(column))
  }))
  prefixed <- lapply(unique(prefixes), paste0, columns)
  spellings <- c(list(columns, make.names(columns, TRUE)), prefixed, if (length(columns) == 1) "x")
  for (spelling in spellings) {
    source_references <- match(bare[slopes], spelling)
    if (!anyNA(source_references)) return(replace(labels, slopes, columns[source_references]))
  }
  labels
}

parse_user_steps <- function(steps, columns) {
  if (is.null(steps)) return(NULL)
  if (is.data.frame(steps)) {
    term <- steps$term
    steps$term <- if (is.numeric(term)) columns[term] else as_columns(as.character(term), columns)
    return(steps)
  }
  steps <- trimws(as.character(unlist(steps)))
  paste0(substr(steps, 1, 1), as_columns(trimws(substring(steps, 2)), columns))
}

require_scalar <- function(value, what) {
  if (is.null(value)) return(NULL)
  if (!is.numeric(value) || length(value) != 1) {
    stop("wrong shape: expected one number for ", what, ", but got ", describe_value(value))
  }
  as.numeric(value)
}

describe_value <- function(value) {
  size <- if (is.null(dim(value))) length(value) else paste(dim(value), collapse = " x ")
  sprintf("%s of size %s", class(value)[1], size)
}
