# The numbers of docs/worked-examples.md, from base R and survival alone.

library(survival)
library(splines)

get_terms <- function(fit) attr(terms(fit), "term.labels")

# The chosen model's coefficients on all columns of the global model; 0 where not selected.
spread_coefficients <- function(values, global) {
  replace(0 * coef(global), names(values), values)
}

compute_nagelkerke <- function(log_likelihood, null_log_likelihood, n) {
  (1 - exp(2 * (null_log_likelihood - log_likelihood) / n)) / (1 - exp(2 * null_log_likelihood / n))
}

# `fit_procedure(data)` returns the selected `fit` and its final `coefficients`, or NULL
# if the estimates are infinite.
analyse_example <- function(data, global, fit_procedure, compute_scores, resample_count) {
  result <- fit_procedure(data)
  fit <- result$fit
  x <- model.matrix(global)
  set.seed(1)
  resamples <- replicate(resample_count, sample(nrow(data), replace = TRUE), simplify = FALSE)
  refits <- lapply(resamples, function(rows) fit_procedure(data[rows, ]))
  resamples <- resamples[lengths(refits) > 0]
  refits <- refits[lengths(refits) > 0]
  estimates <- t(sapply(refits, function(each) spread_coefficients(each$coefficients, global)))
  selected <- t(sapply(refits, function(each) get_terms(global) %in% get_terms(each$fit)))
  predictor <- drop(x %*% spread_coefficients(result$coefficients, global))
  apparent <- compute_scores(data, predictor)
  optimism <- rowMeans(sapply(seq_along(resamples), function(index) {
    rows <- resamples[[index]]
    eta <- drop(x %*% estimates[index, ])
    compute_scores(data[rows, ], eta[rows]) - compute_scores(data, eta)
  }))
  percentiles <- t(apply(estimates, 2, quantile, c(0.025, 0.975)))
  inclusion <- c(1, colMeans(selected))[attr(x, "assign") + 1]
  summary <- coef(summary(fit))
  tests <- summary[, ncol(summary) - 2:0]
  is_slope <- function(values) rownames(values) != "(Intercept)"
  ratios <- exp(cbind(
    result$coefficients, if (!is.null(result$factor)) coef(fit),
    confint.default(fit), percentiles[names(coef(fit)), ]
  ))
  stability <- cbind(
    100 * inclusion, spread_coefficients(result$coefficients, global), percentiles,
    sqrt(colMeans(sweep(estimates, 2, coef(global))^2) / diag(vcov(global))),
    100 * (colMeans(estimates) / inclusion / coef(global) - 1)
  )
  shrinkage <- if (!is.null(result$factor)) cbind(ifelse(is_slope(summary), result$factor, NA), coef(fit))
  models <- table(apply(selected, 1, function(row) paste(get_terms(global)[row], collapse = " + ")))
  list(
    names = names(coef(fit)), terms = get_terms(global), candidates = rownames(stability)[is_slope(stability)],
    coefficients = cbind(result$coefficients, shrinkage, tests, confint.default(fit)),
    ratios = ratios[is_slope(ratios), ], stability = stability[is_slope(stability), ],
    pairs = 100 * crossprod(selected) / length(refits), fitted_count = length(refits),
    model_names = names(models), model_shares = 100 * as.vector(models) / length(refits),
    performance = cbind(apparent, optimism, apparent - optimism),
    log_likelihood = as.numeric(logLik(fit)), predictor = unname(predictor),
    dropped = sub("- ", "", fit$anova$Step[-1]), path_aic = fit$anova$AIC,
    margins = compute_margins(global, fit$anova$Step[-1], result$forced),
    path_df = sum(is_slope(stability)) - cumsum(c(0, fit$anova$Df[-1]))
  )
}

# The distance from each move to the next best choice, which may be to stop.
compute_margins <- function(fit, moves, forced) {
  margins <- numeric()
  for (move in moves) {
    margins <- c(margins, diff(sort(drop1(fit, setdiff(get_terms(fit), forced))$AIC)[1:2]))
    fit <- update(fit, paste(". ~ .", move))
  }
  margins
}

assign_deciles <- function(predictor) {
  ranks <- match(round(predictor, 9), sort(unique(round(predictor, 9))))
  findInterval(ranks, quantile(ranks, 1:9 / 10), left.open = TRUE)
}

analyse_logistic <- function(formula, resample_count) {
  data <- read.csv("births.csv", stringsAsFactors = TRUE)
  data$id <- seq_len(nrow(data))
  control <- glm.control(epsilon = 1e-14)
  fit_global <- function(data) do.call(glm, list(as.formula(formula), binomial, data, control = control))
  fit_procedure <- function(data) {
    fit <- step(fit_global(data), trace = 0)
    x <- model.matrix(fit)
    centred <- scale(x[, -1], scale = FALSE)
    # The copies of a row in a resample are left out together.
    held_out <- sapply(match(unique(data$id), data$id), function(row) {
      kept <- data$id != data$id[row]
      refit <- glm.fit(x[kept, ], data$low[kept], start = coef(fit), family = binomial(), control = control)
      if (max(abs(coef(refit))) > 15) NA else sum(centred[row, ] * coef(refit)[-1])
    })[match(data$id, unique(data$id))]
    if (anyNA(held_out)) return(NULL)
    factor <- coef(glm(data$low ~ held_out, binomial, control = control))[[2]]
    slopes <- factor * coef(fit)[-1]
    intercept <- coef(glm(data$low ~ offset(x[, -1] %*% slopes), binomial, control = control))
    list(fit = fit, coefficients = c(intercept, slopes), factor = factor)
  }
  compute_scores <- function(data, eta) {
    line <- glm(data$low ~ eta, binomial, control = control)
    c(
      concordance(data$low ~ round(eta, 9))$concordance,
      compute_nagelkerke(-line$deviance / 2, -line$null.deviance / 2, nrow(data)),
      mean((data$low - plogis(eta))^2), coef(line)
    )
  }
  results <- analyse_example(data, fit_global(data), fit_procedure, compute_scores, resample_count)
  groups <- assign_deciles(results$predictor)
  new <- read.csv("mothers.csv")
  x <- model.matrix(delete.response(terms(as.formula(formula))), new, xlev = list(race = levels(data$race)))
  c(results, list(
    counts = c(nrow(data), sum(data$low)),
    calibration = cbind(tapply(plogis(results$predictor), groups, mean), tapply(data$low, groups, mean)),
    predictions = unname(plogis(x[, results$names] %*% results$coefficients[, 1]))
  ))
}

analyse_cox <- function(formula, times, resample_count) {
  data <- read.csv("cohort.csv")
  # Resamples keep the knots of all rows.
  basis <- ns(data$age, 3)
  ns <- function(x, ...) splines::ns(x, knots = attr(basis, "knots"), Boundary.knots = attr(basis, "Boundary.knots"))
  formula <- as.formula(formula)
  fit_global <- function(data) do.call(coxph, list(formula, data, eps = 1e-11, model = TRUE))
  fit_procedure <- function(data) {
    fit <- step(fit_global(data), list(lower = ~hormon), direction = "backward", trace = 0)
    list(fit = fit, coefficients = coef(fit), forced = "hormon")
  }
  compute_scores <- function(data, eta) {
    line <- coxph(Surv(rfstime, status) ~ eta, data, eps = 1e-11)
    c(
      concordance(Surv(rfstime, status) ~ round(eta, 9), data, reverse = TRUE)$concordance,
      compute_nagelkerke(line$loglik[2], line$loglik[1], nrow(data)), coef(line)
    )
  }
  results <- analyse_example(data, fit_global(data), fit_procedure, compute_scores, resample_count)
  fit <- fit_procedure(data)$fit
  groups <- assign_deciles(results$predictor)
  relative <- exp(tapply(results$predictor - mean(results$predictor), groups, mean))
  ratio <- tapply(data$status, groups, sum) / tapply(predict(fit, type = "expected"), groups, sum)
  baseline <- basehaz(fit, centered = FALSE)
  c(results, list(
    counts = c(nrow(data), sum(data$status)),
    calibration = cbind(relative, relative * ratio),
    knots = sort(unname(c(attr(basis, "knots"), attr(basis, "Boundary.knots")))),
    baseline = baseline$hazard[findInterval(times, baseline$time)],
    predictions = unname(t(summary(survfit(fit, read.csv("patients.csv")), times)$surv))
  ))
}
