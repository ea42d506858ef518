# Sparse predictors. A problem's `x` stays a dgCMatrix in the methods that call glmnet.
# Matrix is not attached, so colSums, t and sweep do not work on it.

sparse_methods <- c("fit_elastic_net", "fit_elastic_net_cv", "fit_adaptive_lasso_cv", "fit_relaxed_lasso_cv",
  "fit_elastic_net_by_criterion", "fit_adaptive_lasso_by_criterion", "fit_relaxed_lasso_by_criterion")
max_dense_cells <- 5e8

is_sparse <- isS4

# Python sends a sparse matrix as a list of its entries.
decode_matrix <- function(x) {
  if (!is.list(x)) return(x)
  Matrix::drop0(Matrix::sparseMatrix(i = x$rows, j = x$columns, x = as.double(x$values), dims = x$shape))
}

as_dense_matrix <- function(x) {
  if (!is_sparse(x)) return(x)
  if (prod(dim(x)) > max_dense_cells) {
    refuse("unsupported", sprintf(
      "x is sparse, but this fit needs a dense copy of %d rows by %d columns; the limit is %.0f cells",
      nrow(x), ncol(x), max_dense_cells
    ))
  }
  suppressWarnings(methods::as(x, "matrix")) # it warns of the size
}

# The problem as the R function named `method` takes it.
convert_storage <- function(problem, method) {
  if (!method %in% sparse_methods) problem$x <- as_dense_matrix(problem$x)
  # A constant column has no effect on a Cox model. glmnet excludes a dense one, but gives a sparse
  # one an arbitrary slope when its variance is rounding error.
  if (is_sparse(problem$x) && !get_family(problem)$has_intercept) {
    problem$x <- zero_columns(problem$x, find_constant_columns(problem$x[get_prior_weights(problem) > 0, , drop = FALSE]))
  }
  problem
}

get_entry_columns <- function(x) rep.int(seq_len(ncol(x)), diff(x@p))

# Flags the sparse columns that hold one non-zero value in every row.
find_constant_columns <- function(x) {
  columns <- get_entry_columns(x)
  tabulate(columns[x@x == x@x[x@p[columns] + 1]], ncol(x)) == nrow(x)
}

# Assignment by `[<-` would take time proportional to the cells.
zero_columns <- function(x, is_zeroed) {
  if (is_sparse(x)) x@x[is_zeroed[get_entry_columns(x)]] <- 0 else x[, is_zeroed] <- 0
  if (is_sparse(x)) Matrix::drop0(x) else x
}

# The columns' deviations about their means; `shares` are the rows' weights, and sum to 1.
compute_column_deviations <- function(x, shares) {
  means <- as.vector(shares %*% x)
  if (!is_sparse(x)) return(sqrt(colSums(shares * sweep(x, 2, means)^2)))
  sum_entries <- function(values) {
    x@x <- values
    as.vector(shares %*% x)
  }
  zero_shares <- pmax(1 - sum_entries(rep(1, length(x@x))), 0)
  zero_shares[Matrix::colSums(x[shares > 0, , drop = FALSE] != 0) == sum(shares > 0)] <- 0
  sqrt(sum_entries((x@x - means[get_entry_columns(x)])^2) + zero_shares * means^2)
}

# Like find_duplicate_columns. Only columns with equal projections are made dense and compared.
find_duplicate_sparse_columns <- function(x, is_centred) {
  probe <- sin(seq_len(nrow(x))^2)
  norms <- if (is_centred) {
    sqrt(nrow(x)) * compute_column_deviations(x, rep(1 / nrow(x), nrow(x)))
  } else {
    sqrt(Matrix::colSums(x^2))
  }
  key <- abs(as.vector((probe - is_centred * mean(probe)) %*% x)) / norms
  ranked <- order(replace(key, norms == 0, NA), na.last = NA)
  groups <- split(ranked, cumsum(diff(c(-Inf, key[ranked])) > 1e-9))
  repeated <- logical(ncol(x))
  for (group in lapply(groups[lengths(groups) > 1], sort)) {
    repeated[group] <- find_duplicate_columns(scale(as_dense_matrix(x[, group]), is_centred, FALSE))
  }
  repeated
}
