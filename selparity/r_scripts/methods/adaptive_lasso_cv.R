# cv.glmnet with penalty factors from cross-validated ridge.

fit_adaptive_lasso_cv <- function(problem, options) fit_elastic_net_cv(problem, options, adaptive = TRUE)
