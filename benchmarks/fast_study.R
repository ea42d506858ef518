# A replicate of nine-methods-base by the fastest means that we know in R: two calls of leaps serve
# six searches, and the cross-validated searches sweep every fold's cross-products at once.

# Column f of `training` and of `held_out` is a flattened matrix for fold f.
search_by_sweeps <- function(training, held_out, width, is_forward) {
  rows <- rep(seq_len(width), width)
  columns <- rep(seq_len(width), each = width)
  get_index <- function(i, j) i + width * (j - 1)
  sweep_column <- function(k, sign) {
    line <- get_index(seq_len(width), k)
    pivots <- rep(training[line[k], ], each = width)
    multipliers <- training[line, ] / pivots
    half <- multipliers * rep(held_out[line[k], ], each = width) / 2
    products <- held_out[line, ] - half
    new_line <- sign * (products - half) / pivots
    new_line[k, ] <- held_out[line[k], ] / training[line[k], ]^2
    held_out <<- held_out - multipliers[rows, ] * products[columns, ] - products[rows, ] * multipliers[columns, ]
    training <<- training - multipliers[rows, ] * training[line, ][columns, ]
    multipliers <- sign * multipliers
    multipliers[k, ] <- -1 / pivots[width * seq_len(ncol(training))]
    training[line, ] <<- training[get_index(k, seq_len(width)), ] <<- multipliers
    held_out[line, ] <<- held_out[get_index(k, seq_len(width)), ] <<- new_line
  }
  open <- 2:(width - 1)
  for (k in c(1, if (!is_forward) open)) sweep_column(k, 1)
  while (length(open)) {
    diagonal <- get_index(open, open)
    mixed <- get_index(open, width)
    slopes <- training[mixed, , drop = FALSE] / training[diagonal, , drop = FALSE]
    changes <- rowSums(slopes * (slopes * held_out[diagonal, ] - 2 * held_out[mixed, ]))
    if (min(changes) >= 0) break
    sweep_column(open[which.min(changes)], if (is_forward) 1 else -1)
    open <- open[-which.min(changes)]
  }
  if (is_forward) setdiff(2:(width - 1), open) - 1 else open - 1
}

select_by_cross_validation <- function(x, y, folds) {
  z <- cbind(1, x, y)
  held_out <- vapply(1:10, function(fold) crossprod(z[folds == fold, ]), numeric(ncol(z)^2))
  lapply(c(TRUE, FALSE), search_by_sweeps, training = rowSums(held_out) - held_out, held_out = held_out, width = ncol(z))
}

run_replicate <- function(n = 100) {
  draw_block <- function(p) (matrix(rnorm(n * p), n) + rnorm(n)) / sqrt(2)
  x <- cbind(draw_block(5), draw_block(7))
  colnames(x) <- seq_len(12)
  slopes <- rnorm(5)
  y <- drop(x[, 1:5] %*% slopes) + rnorm(n, sd = sqrt((sum(slopes^2) + sum(slopes)^2) / 2))
  models <- select_by_cross_validation(x, y, sample(rep_len(1:10, n)))
  for (direction in c("forward", "backward")) {
    path <- leaps::regsubsets(x, y, nvmax = 12, method = direction)
    rss <- c(path$nullrss, path$ress[-1, 1])
    sizes <- c(
      choose_size_by_test(rss, n, list(alpha = 0.05, direction = direction)),
      vapply(c(2, log(n)), function(k) which.min(n * log(rss) + k * seq_along(rss)) - 1, 0)
    )
    models <- c(models, lapply(sizes, function(size) path$vorder[1 + seq_len(size)] - 1))
  }
  path <- lars::lars(x, y)
  fits <- lapply(models, function(model) .lm.fit(cbind(1, x[, model]), y)$coefficients)
  c(fits, list(path$beta[which.min(path$Cp), ]))
}
