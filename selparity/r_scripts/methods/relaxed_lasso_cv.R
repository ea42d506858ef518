# cv.glmnet with relax = TRUE.

fit_relaxed_lasso_cv <- function(problem, options) fit_elastic_net_cv(problem, options, relax = TRUE)
