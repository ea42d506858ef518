# An R side of a comparison of values: loading its function, calling it, and exporting its results.

value_side <- new.env()

# Loads function `name` from `file`, whose text is `code`; without a file, evaluates `code`.
# Returns the names of the parameters.
load_value_function <- function(code, file, name) {
  if (is.null(file)) {
    expressions <- parse(text = code, srcfile = srcfilecopy("rfunc", code), keep.source = TRUE)
    target <- eval(expressions, globalenv())
    if (!is.function(target)) stop("expected a function, got an object of class ", class(target)[1])
  } else {
    target <- get0(name, load_user_file(file, code), mode = "function", inherits = FALSE)
    if (is.null(target)) stop("the file defines no function named '", name, "'")
  }
  value_side$target <- target
  value_side$signature <- args(target)
  find_parameter_names(target)
}

# A generic's parameters include its methods', which it would otherwise ignore in `...`.
find_parameter_names <- function(target) {
  generic <- if (!is.primitive(target)) tryCatch(isS3stdGeneric(target), error = function(e) FALSE)
  s3_methods <- if (isTRUE(generic)) {
    rownames(attr(.S3methods(names(generic), envir = globalenv()), "info"))
  }
  classes <- substring(s3_methods, nchar(names(generic)) + 2)
  found <- lapply(classes, getS3method, f = names(generic), optional = TRUE, envir = globalenv())
  signatures <- Filter(is.function, c(args(target), found))
  setdiff(as.character(unlist(lapply(signatures, function(f) names(formals(f))))), "...")
}

get_loaded_versions <- function() {
  is_base <- function(name) identical(packageDescription(name, fields = "Priority"), "base")
  get_package_versions(Filter(Negate(is_base), loadedNamespaces()))
}

# Sends one message for each case, so that a crash or a timeout loses only that case.
run_value_cases <- function(cases, seed) {
  for (arguments in cases) send_object(call_value_function(arguments, seed))
}

# Returns the fields of Python's CallResult: status, value, message and warnings.
call_value_function <- function(arguments, seed) {
  status <- "failed" # until the function is called, and again after it has returned
  warning_messages <- frames <- character()
  tryCatch(
    withCallingHandlers(
      {
        # Arguments are passed as symbols, so that match.call() and tracebacks hold no data.
        call <- as.call(c(quote(.target), sapply(names(arguments), as.name, simplify = FALSE)))
        if (is.function(value_side$signature)) match.call(value_side$signature, call)
        scope <- list2env(c(arguments, .target = value_side$target), parent = globalenv())
        if (any(vapply(arguments, isS4, NA))) loadNamespace("Matrix")
        set.seed(seed)
        status <- "raised"
        value <- eval(call, scope)
        status <- "failed"
        list("returned", export_value(value), "", warning_messages)
      },
      warning = function(condition) {
        warning_messages <<- c(warning_messages, conditionMessage(condition))
        tryInvokeRestart("muffleWarning")
      },
      error = function(condition) frames <<- format_user_frames(sys.calls())
    ),
    error = function(condition) {
      message <- paste(c(frames, conditionMessage(condition)), collapse = "\n")
      if (is_programming_error(condition)) status <- "failed"
      list(status, NULL, message, warning_messages)
    }
  )
}

# Such an error is a defect of the function or of the case, not a rejection of the arguments.
is_programming_error <- function(condition) {
  pattern <- "could not find function|object '.*' not found|is missing, with no default|unused arg"
  inherits(condition, "packageNotFoundError") || grepl(pattern, conditionMessage(condition))
}

# Reduces a value to vectors and lists, with their attributes.
export_value <- function(value) {
  if (is.null(value) || (is.atomic(value) && is.null(attributes(value)))) return(value)
  if (inherits(value, "POSIXlt")) value <- as.POSIXct(value)
  if (isS4(value) && !is.environment(value) && !is.function(value)) {
    export_s4_object(value)
  } else if (is.language(value)) {
    deparse1(value)
  } else if (is.atomic(value) || is.list(value)) {
    export_vector(value)
  } else {
    type <- if (is.function(value)) "function" else typeof(value)
    structure(paste("an R", type), class = "selparity_opaque")
  }
}

export_vector <- function(value) {
  kept <- attributes(value)
  if (is.list(value)) {
    value <- as.list(unclass(value))
    attributes(value) <- NULL
    value <- lapply(value, export_value)
  }
  attributes(value) <- lapply(kept, export_value)
  value
}

export_s4_object <- function(value) {
  if (methods::is(value, "sparseMatrix")) {
    kind <- if (methods::is(value, "dMatrix")) "dMatrix" else "lMatrix"
    general <- Reduce(methods::as, c("CsparseMatrix", kind, "generalMatrix"), value)
    columns <- rep.int(seq_len(ncol(general)) - 1L, diff(general@p))
    parts <- list(general@Dim, general@i, columns, general@x, general@Dimnames)
    return(structure(parts, class = "selparity_sparse"))
  }
  if (methods::is(value, "Matrix")) return(export_value(methods::as(value, "matrix")))
  slots <- methods::slotNames(class(value))
  sapply(slots, function(name) export_value(methods::slot(value, name)), simplify = FALSE)
}
