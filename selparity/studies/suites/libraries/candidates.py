"""Calls to scipy, statsmodels and scikit-learn, with their results under R's names."""

from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import interpolate, stats
from scipy.cluster import hierarchy
from sklearn import decomposition, discriminant_analysis, isotonic, linear_model
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.stats.multitest import multipletests

_PREDICTORS = ["x1", "x2"]
_NEWTON = {"method": "newton", "tol": 1e-12, "maxiter": 200, "disp": False}
_QUANTILE_TYPES = (
    *("inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf"),
    *("hazen", "weibull", "linear", "median_unbiased", "normal_unbiased"),
)


def _export_test(result: Any) -> dict[str, Any]:
    return {"statistic": result.statistic, "p_value": result.pvalue}


def _rename_intercept(values: Any) -> Any:
    return values.rename({"Intercept": "(Intercept)"})


def _export_estimates(fit: Any) -> dict[str, Any]:
    return {"coefficients": _rename_intercept(fit.params), "se": _rename_intercept(fit.bse)}


def _split_groups(data: Any) -> list[Any]:
    return [values for _, values in data.groupby("group")["y"]]


def adjust_p_values(p: Any, method: str) -> Any:
    names = {"hochberg": "simes-hochberg", "BH": "fdr_bh", "BY": "fdr_by"}
    return multipletests(p, method=names.get(method, method))[1]


def compute_quantiles(x: Any, probs: Any, type: int) -> Any:
    return stats.quantile(x, probs, method=_QUANTILE_TYPES[type - 1])


def compute_mad(x: Any, constant: float | None = None) -> Any:
    return stats.median_abs_deviation(x, scale="normal" if constant is None else 1 / constant)


def run_t_test(x: Any, y: Any, var_equal: bool = False, paired: bool = False) -> Any:
    result = stats.ttest_rel(x, y) if paired else stats.ttest_ind(x, y, equal_var=var_equal)
    interval = list(result.confidence_interval())
    return _export_test(result) | {"parameter": result.df, "conf_int": interval}


def run_wilcoxon_test(x: Any, y: Any, exact: bool | None = None) -> Any:
    method = {None: "auto", True: "exact", False: "asymptotic"}[exact]
    return _export_test(stats.mannwhitneyu(x, y, method=method))


def run_ks_test(x: Any, y: Any) -> Any:
    return _export_test(stats.ks_2samp(x, y))


def run_shapiro_test(x: Any) -> Any:
    return _export_test(stats.shapiro(x))


def run_chi_square_test(x: Any) -> Any:
    result = stats.chi2_contingency(x)
    return _export_test(result) | {"parameter": result.dof, "expected": result.expected_freq}


def run_fisher_test(x: Any) -> Any:
    result = stats.fisher_exact(x)
    return {"estimate": result.statistic, "p_value": result.pvalue}


def compute_conditional_odds_ratio(x: Any) -> Any:
    return {"estimate": stats.contingency.odds_ratio(x).statistic}


def run_binomial_test(x: int, n: int, p: float) -> Any:
    result = stats.binomtest(x, n, p)
    return {"p_value": result.pvalue, "conf_int": list(result.proportion_ci())}


def run_correlation_test(x: Any, y: Any) -> Any:
    result = stats.pearsonr(x, y)
    interval = list(result.confidence_interval())
    return {"estimate": result.statistic, "p_value": result.pvalue, "conf_int": interval}


def run_kruskal_test(data: Any) -> Any:
    return _export_test(stats.kruskal(*_split_groups(data)))


def run_bartlett_test(data: Any) -> Any:
    return _export_test(stats.bartlett(*_split_groups(data)))


def compute_autocorrelations(x: Any) -> Any:
    return {"acf": sm.tsa.acf(x, nlags=8), "pacf": sm.tsa.pacf(x, 8, method="ldb")[1:]}


def fit_linear_model(data: Any) -> Any:
    fit = smf.ols("y ~ x1 * x2", data).fit()
    return _export_estimates(fit) | {
        "covariance": _rename_intercept(_rename_intercept(fit.cov_params()).T),
        "r_squared": fit.rsquared,
        "cooks_distance": fit.get_influence().cooks_distance[0],
    }


def compute_anova(data: Any) -> Any:
    table = sm.stats.anova_lm(smf.ols("y ~ group + x1", data).fit())
    table.columns = ["Df", "Sum Sq", "Mean Sq", "F value", "Pr(>F)"]
    return table.rename({"Residual": "Residuals"})


def fit_glm(data: Any, formula: str, family: str) -> Any:
    fit = smf.glm(formula, data, family=getattr(sm.families, family.title())()).fit(tol=1e-13)
    return _export_estimates(fit) | {"deviance": fit.deviance, "aic": fit.aic}


def fit_negative_binomial(data: Any) -> Any:
    model = smf.negativebinomial("count ~ x1 + x2", data)
    fit = model.fit(model.fit(disp=False).params, **_NEWTON)
    return {
        "coefficients": _rename_intercept(fit.params.drop("alpha")),
        "theta": 1 / fit.params["alpha"],
        "twologlik": 2 * fit.llf,
    }


def fit_ordinal_model(data: Any) -> Any:
    model = OrderedModel(data["grade"], data[_PREDICTORS], distr="logit")
    fit = model.fit(**(_NEWTON | {"tol": 1e-9}))
    return {
        "coefficients": fit.params[_PREDICTORS],
        "zeta": model.transform_threshold_params(fit.params.to_numpy())[1:-1],
        "deviance": -2 * fit.llf,
    }


def fit_multinomial_model(data: Any) -> Any:
    fit = sm.MNLogit(data["grade"].cat.codes, sm.add_constant(data[_PREDICTORS])).fit(**_NEWTON)
    return {"coefficients": fit.params.to_numpy().T, "deviance": -2 * fit.llf}


def fit_robust_model(data: Any, scale: Any = "mad") -> Any:
    fit = smf.rlm("y ~ x1 + x2", data).fit(tol=1e-13, conv="coefs", maxiter=200, scale_est=scale)
    return {"coefficients": _rename_intercept(fit.params), "s": fit.scale}


def fit_robust_model_with_rounded_constant(data: Any) -> Any:
    def estimate_scale(model: Any, residuals: Any) -> Any:
        return np.median(np.abs(residuals)) / 0.6745

    return fit_robust_model(data, estimate_scale)


def fit_quantile_by_irls(data: Any, tau: float) -> Any:
    fit = smf.quantreg("y ~ x1 + x2", data).fit(tau, max_iter=10_000, p_tol=1e-12)
    return {"coefficients": _rename_intercept(fit.params)}


def fit_quantile_by_linear_program(data: Any, tau: float) -> Any:
    fit = linear_model.QuantileRegressor(quantile=tau, alpha=0).fit(data[_PREDICTORS], data["y"])
    return {"coefficients": [fit.intercept_, *fit.coef_]}


def fit_ridge(data: Any, lambda_: float) -> Any:
    x = data[_PREDICTORS]
    return {"coef": linear_model.Ridge(lambda_).fit(x / x.std(ddof=0), data["y"]).coef_}


def fit_discriminant(data: Any, method: str = "moment") -> Any:
    """`method` is the reference's argument; scikit-learn has no such choice."""
    x = data[_PREDICTORS]
    fit = discriminant_analysis.LinearDiscriminantAnalysis().fit(x, data["grade"])
    return {"means": fit.means_, "posterior": fit.predict_proba(x)}


def compute_components(x: Any) -> Any:
    fit = decomposition.PCA().fit(x)
    return {
        "sdev": fit.explained_variance_**0.5,
        "center": fit.mean_,
        "rotation": fit.components_.T,
    }


def compute_oriented_components(x: Any) -> Any:
    rotation = compute_components(x)["rotation"]
    return rotation * np.sign(rotation[0])


def compute_linkage(x: Any, method: str) -> Any:
    return {"height": hierarchy.linkage(x, method)[:, 2]}


def fit_local_regression(x: Any, y: Any) -> Any:
    return sm.nonparametric.lowess(y, x, frac=0.5, it=0, return_sorted=False)


def fit_lowess(x: Any, y: Any) -> Any:
    return sm.nonparametric.lowess(y, x)[:, 1]


def fit_isotonic(x: Any, y: Any) -> Any:
    return {"yf": isotonic.IsotonicRegression().fit(x, y).predict(np.sort(x))}


def interpolate_spline(x: Any, y: Any) -> Any:
    order = np.argsort(x)
    spline = interpolate.CubicSpline(x[order], y[order], bc_type="natural")
    return spline(np.linspace(x.min(), x.max(), 50))


def fit_cox_model(data: Any, ties: str) -> Any:
    fit = sm.PHReg(data["time"], data[_PREDICTORS], data["event"], ties=ties).fit()
    return {"coefficients": pd.Series(fit.params, _PREDICTORS), "var": np.array(fit.cov_params())}


def estimate_survival(data: Any) -> Any:
    curve = sm.SurvfuncRight(data["time"], data["event"])
    return {"time": curve.surv_times, "surv": curve.surv_prob, "std_err": curve.surv_prob_se}


def run_log_rank_test(data: Any) -> Any:
    statistic, p_value = sm.duration.survdiff(data["time"], data["event"], data["group"].cat.codes)
    return {"chisq": statistic, "pvalue": p_value}
