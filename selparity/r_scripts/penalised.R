# What the lars and glmnet references share.

# Later copies of a column, up to its scale. The lasso cannot tell them from the first.
find_duplicate_columns <- function(centred) {
  unit <- centred / rep(sqrt(colSums(centred^2)), each = nrow(centred))
  key <- abs(drop(sin(seq_len(nrow(unit))^2) %*% unit)) # equal for copies, so few pairs need a look
  ranked <- order(key, na.last = NA)
  new_key <- key[ranked] - c(-Inf, key[ranked])[seq_along(ranked)] > 1e-9
  repeated <- logical(ncol(unit))
  if (all(new_key)) return(repeated)
  for (group in split(ranked, cumsum(new_key))) {
    for (column in group[group > min(group)]) {
      earlier <- unit[, group[group < column], drop = FALSE]
      repeated[column] <- any(abs(crossprod(earlier, unit[, column])) > 1 - 1e-13)
    }
  }
  repeated
}

find_selected_terms <- function(problem, slopes) {
  problem$forced | seq_along(problem$terms) %in% problem$assign[slopes != 0]
}

# Interpolates linearly between decreasing knots, and holds the ends.
interpolate_knots <- function(values, knots, lambda) {
  if (length(knots) == 1) {
    return(rep(values, length(lambda)))
  }
  approx(rev(knots), rev(values), lambda, rule = 2, ties = "ordered")$y
}
