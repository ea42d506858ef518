# Reading a package's data sets without loading the package, which may lack its dependencies.

list_installed_packages <- function() .packages(all.available = TRUE)

# An item reads "veteran (cancer)" when the data set is one of several in a file.
list_dataset_items <- function(package, library) {
  data(package = package, lib.loc = library)$results[, "Item"]
}

list_dataset_names <- function(package, library) sub(" .*", "", list_dataset_items(package, library))

get_dataset <- function(name, package, library) {
  item <- list_dataset_items(package, library)[match(name, list_dataset_names(package, library))]
  found <- new.env()
  data(list = sub(".*[(](.*)[)]", "\\1", item), package = package, lib.loc = library, envir = found)
  value <- found[[name]]
  if (!is.data.frame(value) && !is.matrix(value) && !is.table(value)) {
    stop("it is a ", class(value)[1], ", not a table")
  }
  as.data.frame(value)
}

read_dataset <- function(name, package, library, attribute_names) {
  describe_vector(get_dataset(name, package, library), attribute_names)
}

# Returns a value's type, bare values and attributes, which Python interprets as it does an R file's.
describe_vector <- function(value, attribute_names, is_list = is.data.frame(value)) {
  stored <- attributes(value)
  if (is.data.frame(value)) stored$row.names <- c(NA, -.row_names_info(value, 2L))
  stored <- stored[intersect(names(stored), attribute_names)]
  values <- if (is_list) {
    lapply(unname(unclass(value)), describe_vector, attribute_names)
  } else if (is.atomic(value) && !is.complex(value)) {
    c(unclass(value), use.names = FALSE)
  } else {
    list()
  }
  describe_attribute <- function(name) {
    describe_vector(stored[[name]], attribute_names, name == "dimnames")
  }
  described <- sapply(names(stored), describe_attribute, simplify = FALSE)
  list(type = typeof(value), values = values, attributes = described)
}
