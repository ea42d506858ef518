describe_family.probit <- function(name) {
  make_glm_family(
    glm_family = binomial("probit"),
    compute_row_likelihoods = function(y, eta) {
      sign <- 2 * y - 1
      compute_mills_ratio <- function(z) exp(dnorm(z, log = TRUE) - pnorm(z, log.p = TRUE))
      ratio <- compute_mills_ratio(sign * eta)
      list(
        loss = -pnorm(sign * eta, log.p = TRUE), residual = sign * ratio,
        variance = ratio * (ratio + sign * eta),
        information = compute_mills_ratio(eta) * compute_mills_ratio(-eta)
      )
    },
    is_constant = function(y) all(y == 0) || all(y == 1),
    # For a family object, glmnet runs IRLS, whose default tolerance leaves errors of 1e-5.
    glmnet_control = list(thresh = 1e-20, maxit = 3e5, epsnr = 1e-16, mxitnr = 200)
  )
}
