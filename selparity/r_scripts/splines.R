# The spline functions that a formula may call. `rcs` is rms's own if this R has rms (r:rms).
# The pinned R does not, so it uses the definition below.

get_spline_functions <- function(formula) {
  used <- all.names(formula)
  if (!any(c("ns", "bs", "rcs") %in% used)) return(list())
  has_rms <- "rcs" %in% used && requireNamespace("rms", quietly = TRUE)
  functions <- list(ns = splines::ns, bs = splines::bs, rcs = if (has_rms) rms::rcs else build_rcs_basis)
  if (has_rms) return(functions)
  .S3method("makepredictcall", "rcs_basis", fix_rcs_knots)
  c(functions, "::" = function(package, name) {
    if (substitute(name) == "rcs") build_rcs_basis else getExportedValue(substitute(package), substitute(name))
  })
}

# Harrell, Regression Modeling Strategies (2015), section 2.4.5.
build_rcs_basis <- function(x, parms = 5) {
  name <- all.vars(substitute(x))[1]
  x <- as.numeric(x)
  knots <- if (length(parms) == 1) choose_rcs_knots(sort(x), parms) else sort(parms)
  k <- length(knots)
  if (k < 3) stop("rcs needs 3 distinct knots")
  cube <- function(j) pmax(x - knots[j], 0)^3
  nonlinear <- lapply(seq_len(k - 2), function(j) {
    share <- (knots[k] - knots[j]) / (knots[k] - knots[k - 1])
    (cube(j) - share * cube(k - 1) + (share - 1) * cube(k)) / (knots[k] - knots[1])^2
  })
  basis <- matrix(c(x, unlist(nonlinear)), length(x), dimnames = list(NULL, paste0(name, strrep("'", 0:(k - 2)))))
  structure(basis, parms = knots, class = c("rcs_basis", "matrix"))
}

# The rule that docs/formulas.md states, for sorted `x`.
choose_rcs_knots <- function(x, count) {
  runs <- rle(x)
  last <- length(runs$values)
  if (last <= count + 2) return(runs$values[-c(1, last)])
  tied <- which(runs$lengths / length(x) >= 0.05)
  if (!all(tied %in% c(1, last))) tied <- NULL
  low <- if (1 %in% tied) runs$values[2]
  high <- if (last %in% tied) runs$values[last - 1]
  x <- x[x > max(low, -Inf) & x < min(high, Inf)]
  outer <- c(0.1, 0.05, 0.025)[findInterval(count, c(3, 4, 7))]
  free <- count - length(tied)
  knots <- unname(quantile(x, seq(if (free > 2) outer else 0.5, 1 - outer, length.out = free)))
  if (length(x) < 100 && is.null(low)) knots[1] <- x[5]
  if (length(x) < 100 && is.null(high)) knots[free] <- rev(x)[5]
  sort(unique(c(low, knots, high)))
}

# Validation rows take the knots of the training rows.
fix_rcs_knots <- function(var, call) {
  if (!is.call(call) || !deparse1(call[[1]]) %in% c("rcs", "rms::rcs")) return(call)
  as.call(list(call[[1]], call[[2]], attr(var, "parms")))
}
