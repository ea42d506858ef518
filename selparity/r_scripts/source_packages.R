# Unpacks source packages and their dependencies in the working directory, for source_library.py.

# SELPARITY_REQUESTS has a line "name,version,tarball" for each package; both may be empty.
fetch_requested_packages <- function() {
  lines <- strsplit(Sys.getenv("SELPARITY_REQUESTS"), "\n", fixed = TRUE)[[1]]
  requests <- strcapture("^([^,]*),([^,]*),(.*)$", lines, list(name = "", version = "", tarball = ""))
  repository <- get_repository_url()
  delayedAssign("available", read_repository_index(repository)) # local packages may not need it
  visited <- ordered <- character()
  fetch_package <- function(name) {
    if (name %in% visited) return()
    visited <<- c(visited, name)
    request <- requests[match(name, requests$name), ]
    request[is.na(request)] <- ""
    if (nzchar(request$tarball)) {
      unpack_package(request$tarball, name)
    } else if (!dir.exists(name)) {
      unpack_package(download_package(name, request$version, repository, available), name)
    }
    for (dependency in read_dependencies(name)) {
      if (dependency$name %in% requests$name || !is_dependency_installed(dependency)) {
        fetch_package(dependency$name)
      }
    }
    ordered <<- c(ordered, name)
  }
  tryCatch(lapply(requests$name, fetch_package), error = function(error) {
    message(conditionMessage(error))
    quit(status = 1)
  })
  writeLines(ordered, "installation-order")
}

# SELPARITY_CRAN, else R's own setting, else the first entry of R's own list of mirrors.
get_repository_url <- function() {
  choice <- Sys.getenv("SELPARITY_CRAN")
  if (!nzchar(choice)) choice <- c(getOption("repos"), "@CRAN@")[[1]]
  if (choice == "@CRAN@") choice <- getCRANmirrors(local.only = TRUE)$URL[1]
  sub("/+$", "", choice)
}

read_repository_index <- function(repository) {
  available <- suppressWarnings(tryCatch(
    available.packages(repos = repository, type = "source", filters = "duplicates"),
    error = function(error) NULL
  ))
  if (!NROW(available)) {
    stop("cannot read the package index of ", repository, "; set SELPARITY_CRAN to a reachable mirror")
  }
  available
}

# Earlier versions are in the directory Archive, which the index does not list.
download_package <- function(name, version, repository, available) {
  current <- available[match(name, available[, "Package"]), ]
  if (!nzchar(version)) version <- current[["Version"]]
  if (is.na(version)) {
    stop(repository, " has no current package '", name, "'; for an archived one, give cran:", name, "=VERSION")
  }
  directory <- file.path(contrib.url(repository, "source"), "Archive", name)
  if (isTRUE(package_version(version) == package_version(current[["Version"]], strict = FALSE))) {
    directory <- current[["Repository"]]
    version <- current[["Version"]]
  }
  file <- sprintf("%s_%s.tar.gz", name, version)
  options(timeout = max(600, getOption("timeout")))
  tryCatch(
    suppressWarnings(download.file(file.path(directory, file), file, quiet = TRUE, mode = "wb")),
    error = function(error) stop("cannot download version ", version, " of '", name, "' from ", directory)
  )
  file
}

unpack_package <- function(tarball, name) {
  directory <- tempfile(tmpdir = ".")
  untar(tarball, exdir = directory, tar = "internal")
  file.rename(dirname(Sys.glob(file.path(directory, "*", "DESCRIPTION"))[1]), name)
}

# Returns list(name, operator, version) for each; the last two are empty without a constraint.
read_dependencies <- function(directory) {
  fields <- read.dcf(file.path(directory, "DESCRIPTION"), c("Depends", "Imports", "LinkingTo"))
  entries <- gsub("[[:space:]]", "", unlist(strsplit(as.character(fields[!is.na(fields)]), ",")))
  dependencies <- strcapture(
    "^([^(]+)\\(?([<>=!]*)([^)]*)", entries[nzchar(entries)], list(name = "", operator = "", version = "")
  )
  dependencies <- dependencies[dependencies$name != "R", ]
  split(dependencies, seq_len(nrow(dependencies)))
}

is_dependency_installed <- function(dependency) {
  nzchar(system.file(package = dependency$name)) && (!nzchar(dependency$operator) ||
    match.fun(dependency$operator)(packageVersion(dependency$name), dependency$version))
}
