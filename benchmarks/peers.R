# R's ways to the chosen model's coefficients. `data` has x, y, family and, for a frame, table and
# formula; `options` are the method's.

Surv <- function(...) survival::Surv(...)
ns <- function(...) splines::ns(...)

fit_model <- function(data, formula) {
  table <- data$table
  environment(formula) <- environment()
  switch(data$family,
    gaussian = lm(formula, table),
    cox = survival::coxph(formula, table),
    glm(formula, data$family, table)
  )
}

get_penalty <- function(data, options) if (options$criterion == "bic") log(nrow(data$x)) else 2

get_response <- function(data) if (data$family == "cox") Surv(data$y[, 1], data$y[, 2]) else data$y

choose_size_by_test <- function(rss, n, options) {
  df <- n - seq_along(rss)[-1]
  passes <- pf(-diff(rss) / (rss[-1] / df), 1, df, lower.tail = FALSE) <= options$alpha
  if (options$direction == "forward") sum(cumprod(passes)) else max(0, which(passes))
}

cross_validate <- function(data, options, ...) {
  x <- data$x
  y <- get_response(data)
  cv <- function(...) glmnet::cv.glmnet(x, y, family = data$family, cox.ties = "efron", ...)
  relax <- options$kind == "relaxed_lasso_cv"
  factors <- rep(1, ncol(x))
  if (options$kind == "adaptive_lasso_cv") {
    slopes <- tail(as.vector(coef(cv(alpha = 0, ...), s = "lambda.min")), ncol(x))
    factors <- 1 / abs(slopes * apply(x, 2, sd))
  }
  coef(cv(alpha = options$alpha, penalty.factor = factors, relax = relax, ...))
}

peers <- list(
  lm.fit = function(data, options) lm.fit(cbind(1, data$x), data$y)$coefficients,
  glm.fit = function(data, options) {
    glm.fit(cbind(1, data$x), data$y, family = get(data$family)())$coefficients
  },
  coxph.fit = function(data, options) {
    control <- survival::coxph.control()
    survival::coxph.fit(data$x, get_response(data), NULL, NULL, NULL, control, NULL, "efron", NULL)
  },
  leaps = function(data, options) {
    n <- nrow(data$x)
    how <- c(options$direction, "exhaustive")[1]
    path <- leaps::regsubsets(
      data$x, data$y, nvmax = min(ncol(data$x), n - 2), method = how, really.big = TRUE
    )
    rss <- c(path$nullrss, path$ress[-1, 1])
    size <- if (options$criterion == "p") {
      choose_size_by_test(rss, n, options)
    } else {
      which.min(n * log(rss) + get_penalty(data, options) * seq_along(rss)) - 1
    }
    coef(path, max(size, 1))
  },
  step = function(data, options) {
    table <- data$table # step finds it here
    full <- terms(as.formula(data$formula), data = table)
    start <- if (options$start == "full") formula(full) else update(formula(full), . ~ 1)
    k <- get_penalty(data, options)
    coef(step(fit_model(data, start), formula(full), direction = options$direction, k = k, trace = 0))
  },
  olsrr = function(data, options) {
    fit <- fit_model(data, as.formula(data$formula))
    coef(switch(options$direction,
      forward = olsrr::ols_step_forward_p(fit, p_val = options$alpha),
      backward = olsrr::ols_step_backward_p(fit, p_val = options$alpha),
      both = olsrr::ols_step_both_p(fit, p_enter = options$alpha, p_remove = options$alpha)
    )$model)
  },
  lars = function(data, options) {
    path <- lars::lars(data$x, data$y)
    path$beta[which.min(path$Cp), ]
  },
  glmnet = function(data, options) {
    coef(glmnet::glmnet(
      data$x, get_response(data), data$family,
      alpha = options$alpha, lambda = options$lambda, cox.ties = "efron"
    ))
  },
  "glmnet path" = function(data, options) {
    path <- glmnet::glmnet(
      data$x, get_response(data), data$family,
      alpha = options$alpha, cox.ties = "efron"
    )
    coef(path)[, which.min(deviance(path) + log(nrow(data$x)) * path$df)]
  },
  "glmnet holdout" = function(data, options) {
    path <- glmnet::glmnet(data$x, data$y, data$family)
    losses <- glmnet::assess.glmnet(path, data$x, data$y)[[1]]
    coef(path)[, which.min(losses)]
  },
  cv.grpreg = function(data, options) {
    penalty <- c(mcp = "grMCP", scad = "grSCAD", "group-lasso" = "grLasso")[[options$penalty_name]]
    coef(if (data$family == "cox") {
      grpreg::cv.grpsurv(data$x, data$y, penalty = penalty, warn = FALSE)
    } else {
      grpreg::cv.grpreg(data$x, data$y, penalty = penalty, family = data$family, warn = FALSE)
    })
  },
  logistf = function(data, options) coef(logistf::logistf(data$y ~ data$x, pl = FALSE)),
  validate = function(data, options) {
    fit_rms <- switch(data$family, gaussian = rms::ols, binomial = rms::lrm, cox = rms::cph)
    formula <- formula(terms(as.formula(data$formula), data = data$table))
    fit <- fit_rms(formula, data$table, x = TRUE, y = TRUE)
    capture.output(rms::validate(fit, B = 40, bw = TRUE, rule = "aic", type = "individual"))
  },
  cv.glmnet = cross_validate,
  "cv.glmnet at equal accuracy" = function(data, options) {
    cross_validate(data, options, control = list(thresh = 1e-20, maxit = 1e8))
  },
  "cv.glmnet, n folds" = function(data, options) {
    coef(glmnet::cv.glmnet(data$x, data$y, nfolds = nrow(data$x), grouped = FALSE), s = "lambda.min")
  }
)

# The mean CPU time of a peer on the data or, with `resamples`, on each column of rows in turn.
time_peer <- function(name, data, options, resamples, budget) {
  if (is.list(data$x)) data$x <- decode_matrix(data$x)
  colnames(data$x) <- paste0("x", seq_len(ncol(data$x)))
  peer <- peers[[name]]
  level <- compiler::enableJIT(0) # compiling these wrappers would be charged to the peer
  on.exit(compiler::enableJIT(level))
  select_rows <- function(rows) {
    data$x <- data$x[rows, , drop = FALSE]
    data$y <- if (is.matrix(data$y)) data$y[rows, ] else data$y[rows]
    if (!is.null(data$table)) data$table <- data$table[rows, ]
    data
  }
  call_peer <- function() {
    if (is.null(resamples)) return(peer(data, options))
    for (i in seq_len(ncol(resamples))) peer(select_rows(resamples[, i]), options)
  }
  measure_calls <- function(count) {
    time <- system.time(suppressWarnings(for (i in seq_len(count)) call_peer()), gcFirst = FALSE)
    sum(time[1:2])
  }
  for (package in c("leaps", "lars", "glmnet", "survival", "olsrr", "grpreg", "logistf", "rms")) {
    requireNamespace(package, quietly = TRUE)
  }
  seconds <- measure_calls(1) # warms up, unless the call is so long that warmth does not matter
  if (seconds > 5 * budget) return(seconds)
  count <- 1
  while ((seconds <- measure_calls(count)) < budget / 2) count <- 2 * count
  seconds / count
}
