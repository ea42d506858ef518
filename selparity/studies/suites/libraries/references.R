# The reference calls that need more than one expression. The others are in suite.toml.

export_estimates <- function(fit) list(coefficients = coef(fit), se = sqrt(diag(vcov(fit))))

compute_autocorrelations <- function(x) {
  list(acf = c(acf(x, 8, plot = FALSE)$acf), pacf = c(pacf(x, 8, plot = FALSE)$acf))
}

fit_linear_model <- function(data) {
  fit <- lm(y ~ x1 * x2, data)
  c(export_estimates(fit), list(
    covariance = vcov(fit),
    r.squared = summary(fit)$r.squared,
    cooks.distance = unname(cooks.distance(fit))
  ))
}

fit_glm <- function(data, formula, family) {
  fit <- glm(as.formula(formula), family, data, epsilon = 1e-14)
  c(export_estimates(fit), list(deviance = deviance(fit), aic = AIC(fit)))
}

fit_negative_binomial <- function(data) {
  MASS::glm.nb(count ~ x1 + x2, data, control = glm.control(epsilon = 1e-13, maxit = 100))
}

fit_ordinal_model <- function(data) {
  MASS::polr(grade ~ x1 + x2, data, control = list(reltol = 1e-16, maxit = 1000))
}

fit_robust_model <- function(data) MASS::rlm(y ~ x1 + x2, data, acc = 1e-13, maxit = 200)

fit_discriminant <- function(data, method = "moment") {
  fit <- MASS::lda(grade ~ x1 + x2, data, method = method)
  list(means = fit$means, posterior = predict(fit)$posterior)
}

compute_oriented_components <- function(x) {
  rotation <- prcomp(x)$rotation
  sweep(rotation, 2, sign(rotation[1, ]), "*")
}

fit_local_regression <- function(x, y) {
  unname(fitted(loess(y ~ x, span = 0.5, degree = 1, surface = "direct")))
}

fit_cox_model <- function(data, ties) {
  survival::coxph(survival::Surv(time, event) ~ x1 + x2, data, ties = ties, eps = 1e-11)
}

estimate_survival <- function(data) {
  summary(survival::survfit(survival::Surv(time, event) ~ 1, data))
}

run_log_rank_test <- function(data) survival::survdiff(survival::Surv(time, event) ~ group, data)

fit_multinomial_model <- function(data) {
  fit <- nnet::multinom(grade ~ x1 + x2, data, reltol = 1e-16, maxit = 1000, trace = FALSE)
  list(coefficients = coef(fit), deviance = deviance(fit))
}

fit_quantile_regression <- function(data, tau) quantreg::rq(y ~ x1 + x2, tau, data)
