# Plain R calls on one data set. Nothing here uses selparity's r_scripts.
# Inputs: columns, response, predictors, family, kind, options, seed.

data <- as.data.frame(columns)
library(survival)
formula <- reformulate(predictors, str2lang(response))
x <- model.matrix(reformulate(predictors), data)[, -1, drop = FALSE]
y <- eval(str2lang(response), data)

fit_model <- function(formula, ...) {
  call <- switch(family,
    gaussian = quote(lm()),
    cox = quote(coxph()),
    bquote(glm(family = .(family)))
  )
  eval(as.call(c(as.list(call), list(formula = formula, data = quote(data), weights = quote(w), ...))))
}

fit_converged_model <- function(terms) {
  formula <- reformulate(c("1", predictors[predictors %in% terms]), str2lang(response))
  fit <- switch(family,
    gaussian = fit_model(formula),
    cox = fit_model(formula, eps = 1e-11, iter.max = 100),
    fit_model(formula, epsilon = 1e-12, maxit = 100)
  )
  list(coefficients = coef(fit), criterion = extractAIC(fit, k = options$k)[2])
}

run_step <- function() {
  start <- if (options$direction == "forward") update(formula, . ~ 1) else formula
  fit <- step(fit_model(start), list(lower = ~1, upper = formula),
    direction = options$direction, k = options$k, trace = 0
  )
  fit_converged_model(attr(terms(fit), "term.labels"))
}

run_regsubsets <- function() {
  subsets <- summary(leaps::regsubsets(x, y, data$w, nvmax = ncol(x)))$which[, -1, drop = FALSE]
  models <- c(list(character()), apply(subsets, 1, function(row) names(which(row)), simplify = FALSE))
  fits <- lapply(models, fit_converged_model)
  fits[[which.min(sapply(fits, `[[`, "criterion"))]]
}

run_glmnet <- function(solver, ...) {
  set.seed(seed)
  # Centring changes no Cox slope, and glmnet's Cox deviance is wrong on columns with large means.
  solver(scale(x, center = family == "cox", scale = FALSE), y,
    family = family, weights = data$w, alpha = options$alpha, cox.ties = "efron",
    control = list(thresh = 1e-22, maxit = 2e5), ...
  )
}

warnings <- character()
result <- withCallingHandlers(
  switch(kind,
    full = fit_converged_model(predictors),
    step = run_step(),
    regsubsets = run_regsubsets(),
    glmnet = {
      fit <- run_glmnet(glmnet::glmnet, lambda = options$lambda)
      list(coefficients = coef(fit)[, 1], lambda = options$lambda)
    },
    cv.glmnet = {
      fit <- run_glmnet(glmnet::cv.glmnet, nfolds = options$folds, keep = TRUE)
      limit <- switch(family, poisson = 709, cox = 35, Inf)
      if (max(abs(fit$fit.preval)) > limit) warning("the held-out deviance overflows")
      list(coefficients = coef(fit, s = "lambda.min")[, 1], lambda = fit$lambda.min)
    }
  ),
  warning = function(condition) {
    warnings <<- c(warnings, conditionMessage(condition))
    invokeRestart("muffleWarning")
  }
)
values <- c(numeric(), result$coefficients)[c("(Intercept)", colnames(x))]
list(
  design = unname(x), coefficients = unname(replace(values, is.na(values), 0)),
  selected = colnames(x) %in% names(result$coefficients), lambda = result$lambda,
  warnings = paste(unique(warnings), collapse = "; ")
)
