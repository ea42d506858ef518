# The R end of the worker. Each message is its size, as a double, then a serialised value.

serve <- function(requests, replies) {
  scripts <- new.env(parent = as.environment(2)) # skips the global environment, which is a user's
  directory <- Sys.getenv("SELPARITY_SCRIPTS")
  for (path in list.files(directory, "[.]R$", recursive = TRUE, full.names = TRUE)) {
    sys.source(path, scripts, keep.source = FALSE, toplevel.env = globalenv())
  }
  # A plug-in's scripts have this process to themselves, so they cannot change another reference.
  plugin_scripts <- strsplit(Sys.getenv("SELPARITY_PLUGIN_SCRIPTS"), "\n", fixed = TRUE)[[1]]
  if (capabilities("ICU")) icuSetCollate(locale = "en_US") # text sorts alike on every machine
  input <- file(requests, "rb", raw = TRUE)
  output <- file(replies, "wb", raw = TRUE)
  send <- function(bytes) {
    writeBin(as.double(length(bytes)), output)
    writeBin(bytes, output)
    flush(output)
  }
  scripts$report_progress <- function() send(raw())
  scripts$send_object <- function(value) send(serialize(value, NULL, xdr = FALSE, version = 2))

  reply <- list(value = "ready")
  repeat {
    scripts$send_object(reply)
    size <- readBin(input, "double")
    if (length(size) == 0) break
    reply <- tryCatch(
      {
        request <- unserialize(readBin(input, "raw", size))
        while (length(plugin_scripts)) {
          source_plugin_script(plugin_scripts[1], scripts)
          plugin_scripts <- plugin_scripts[-1]
        }
        list(value = to_portable_value(do.call(request$name, request$arguments, envir = scripts)))
      },
      packageNotFoundError = function(e) list(error = conditionMessage(e), lacks_package = TRUE),
      plugin_error = function(e) list(error = enc2utf8(conditionMessage(e)), is_plugin_error = TRUE),
      error = function(e) list(error = enc2utf8(conditionMessage(e)))
    )
  }
}

source_plugin_script <- function(path, scripts) {
  parent.env(scripts) <- globalenv() # so that library() works
  tryCatch(eval(parse(path, keep.source = FALSE, encoding = "UTF-8"), scripts), error = function(error) {
    if (inherits(error, "packageNotFoundError")) stop(error)
    stop(errorCondition(paste0("cannot load ", path, ": ", conditionMessage(error)), class = "plugin_error"))
  })
}

# Restarts the caller's timeout. Outside the worker, it does nothing.
report_progress <- function() invisible()

evaluate_code <- function(code, inputs) {
  scripts <- list2env(as.list(environment(evaluate_code)), parent = globalenv()) # library() works
  eval(str2expression(code), list2env(inputs, parent = scripts))
}

# Reduces a value to what Python reads: vectors, arrays, lists, factors and data frames.
to_portable_value <- function(value) {
  if (is.null(value)) {
    NULL
  } else if (is.factor(value)) {
    classes <- c(if (is.ordered(value)) "ordered", "factor")
    structure(as.integer(value), levels = enc2utf8(levels(value)), class = classes)
  } else if (is.data.frame(value)) {
    structure(to_portable_value(flatten_columns(value)), class = "data.frame")
  } else if (is.list(value)) {
    parts <- lapply(unname(as.list(unclass(value))), to_portable_value)
    if (is.null(names(value))) parts else setNames(parts, enc2utf8(names(value)))
  } else if (is.atomic(value) && !is.complex(value)) {
    bare <- as.vector(unclass(value), if (is.raw(value)) "integer" else "any")
    attributes(bare) <- NULL
    if (is.character(bare)) bare <- enc2utf8(bare)
    if (length(dim(value)) > 1) dim(bare) <- unname(dim(value))
    bare
  } else {
    enc2utf8(deparse1(value))
  }
}

# A matrix column x becomes x.a, x.b, ..., as in write.csv.
flatten_columns <- function(frame) {
  columns <- lapply(seq_along(frame), function(j) {
    column <- frame[[j]]
    if (length(dim(column)) < 2) return(setNames(list(column), names(frame)[j]))
    parts <- if (is.data.frame(column)) flatten_columns(column) else asplit(unclass(column), 2)
    labels <- if (is.null(names(parts))) seq_along(parts) else names(parts)
    setNames(c(parts), paste(names(frame)[j], labels, sep = "."))
  })
  do.call(c, c(list(setNames(list(), character())), columns))
}

# The versions of R and of those packages that it has, under R's own spelling of their names.
get_package_versions <- function(packages) {
  installed <- .packages(all.available = TRUE)
  found <- installed[tolower(installed) %in% setdiff(tolower(packages), "base")]
  versions <- sapply(sort(found), packageDescription, fields = "Version", simplify = FALSE)
  c(list(R = as.character(getRversion())), versions)
}

load_packages <- function(packages) {
  for (package in packages) loadNamespace(package)
  normalizePath(R.home())
}
