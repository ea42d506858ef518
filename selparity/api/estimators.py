"""scikit-learn estimators over `fit`. They keep coefficients, never the training data."""

from collections.abc import Sequence
from functools import cache
from inspect import cleandoc
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import d2_tweedie_score
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from selparity.api.fit import fit
from selparity.core.arrays import Flags, Floats
from selparity.core.defaults import DEFAULT_SEED
from selparity.core.method import METHODS
from selparity.families.cox import COX
from selparity.families.multinomial import MULTINOMIAL
from selparity.kernels.concordance import compute_concordance
from selparity.methods.catalogue import format_method
from selparity.problems.arrays import (
    build_array_problem,
    has_finite_norm,
    require_same_index,
)
from selparity.problems.response import convert_records


def _build_docstring(summary: str, example: str) -> str:
    """Join an estimator's summary, the shared sections and its example, which uses `X`."""
    setup = ">>> rng = np.random.default_rng(0)\n>>> X = rng.normal(size=(200, 3))"
    shared = cleandoc(_SelectionEstimator.__doc__ or "")
    return f"{cleandoc(summary)}\n\n{shared}\n\nExamples\n--------\n{setup}\n{cleandoc(example)}\n"


class _SelectionEstimator(SelectorMixin, BaseEstimator):
    """Select variables by any of selparity's methods; `transform` keeps the chosen columns.

    Parameters
    ----------
    method
        ``NAME[:key=value,...]``, such as ``"backward-p:alpha=0.01"``.
    force
        Columns that stay in every model: a data frame's names, or else x0, x1, ...
    seed
        Folds are those that R draws after ``set.seed(seed)``.
    engine
        An engine's name, such as ``"r"``.
    n_jobs
        The number of threads for the folds of a large fit: 1 by default, and -1 for one per core.
    **options
        Options of the method, such as ``alpha=0.2``; ``lambda`` is spelt ``lambda_``. They are
        ordinary parameters, which a grid search can set.

    Attributes
    ----------
    coef_ : (n_features,) array, 0 where not selected
        With more than two classes, (n_classes, n_features).
    intercept_ : float, or (n_classes,) array
    support_ : (n_features,) array of bool
    lambda_ : float, or None for an unpenalised method
    steps_ : the moves of the search, or None
    """

    _family: ClassVar[str]

    def __init__(
        self,
        method: str = "lasso-cv",
        *,
        force: Sequence[str] | None = None,
        seed: int = DEFAULT_SEED,
        engine: str = "native",
        n_jobs: int | None = None,
        **options: Any,
    ) -> None:
        self.method = method
        self.force = force
        self.seed = seed
        self.engine = engine
        self.n_jobs = n_jobs
        self._options = options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep), **self._options}

    def set_params(self, **params: Any) -> Self:
        """Set parameters; any other name is an option of the method, which `fit` validates."""
        names = self._get_param_names()
        self._options = self._options | {k: v for k, v in params.items() if k not in names}
        super().set_params(**{k: v for k, v in params.items() if k in names})
        return self

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Fit the method. `weights` are R's: unlike a `sample_weight`, 2 is not a repeated row."""
        require_same_index({"X": X, "y": y, "weights": weights})
        X, y = self._validate_training_data(X, y)
        names = getattr(self, "feature_names_in_", _make_default_names(X.shape[1]))
        if weights is not None:
            weights = check_array(weights, ensure_2d=False, input_name="weights")
        problem = build_array_problem(
            X,
            y,
            family=self._get_family(),
            names=names,
            weights=weights,
            force=self.force,
            ties=getattr(self, "ties", "efron"),
        )
        result = fit(
            problem,
            method=format_method(self.method, self._options),
            seed=self.seed,
            engine=self.engine,
            n_jobs=self.n_jobs,
        )
        self.coef_: Any = result.slopes
        self.intercept_: Any = (
            result.fits.intercept[0] if result.classes else result.intercept or 0.0
        )
        self.support_: Flags = result.fits.selected[0]
        self.lambda_ = result.lambda_
        self.steps_ = result.steps
        return self

    def _get_family(self) -> str:
        return self._family

    def _validate_training_data(self, X: Any, y: Any, **checks: Any) -> tuple[Floats, Any]:
        if _is_finite_float_array(X, 2) and _is_finite_float_array(y, 1) and len(X) == len(y) > 1:
            # validate_data would return these unchanged, and takes longer than a small fit.
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X, y
        X, y = validate_data(
            self, X, y, accept_sparse="csc", dtype=np.float64, ensure_min_samples=2, **checks
        )
        return X, y

    def _compute_linear_predictor(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse=("csr", "csc"), dtype=np.float64, reset=False)
        link: Floats = X @ self.coef_.T + self.intercept_
        return link

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        return tags


class SelectionRegressor(RegressorMixin, _SelectionEstimator):
    __doc__ = _build_docstring(
        "Linear regression.",
        """
        >>> y = X[:, 0] + rng.normal(size=200)
        >>> SelectionRegressor("backward-bic").fit(X, y).support_.tolist()
        [True, False, False]
        """,
    )
    _family = "gaussian"

    def predict(self, X: Any) -> Floats:
        return self._compute_linear_predictor(X)


class SelectionPoissonRegressor(RegressorMixin, _SelectionEstimator):
    __doc__ = _build_docstring(
        "Poisson regression.",
        """
        >>> y = rng.poisson(np.exp(X[:, 0]))
        >>> SelectionPoissonRegressor("backward-bic").fit(X, y).support_.tolist()
        [True, False, False]
        """,
    )
    _family = "poisson"

    def predict(self, X: Any) -> Floats:
        return np.exp(self._compute_linear_predictor(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the proportion of the deviance that is explained."""
        return float(d2_tweedie_score(y, self.predict(X), sample_weight=sample_weight, power=1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


class SelectionClassifier(ClassifierMixin, _SelectionEstimator):
    __doc__ = _build_docstring(
        "Logistic regression of the second of two `classes_`, or multinomial regression of more.",
        """
        >>> y = rng.random(200) < expit(2 * X[:, 0])
        >>> SelectionClassifier("backward-bic").fit(X, y).support_.tolist()
        [True, False, False]
        """,
    )
    _family = "binomial"

    def decision_function(self, X: Any) -> Floats:
        return self._compute_linear_predictor(X)

    def predict_proba(self, X: Any) -> Floats:
        link = self._compute_linear_predictor(X)
        if link.ndim == 2:
            return MULTINOMIAL.compute_mean(link)
        return np.column_stack([expit(-link), expit(link)])

    def predict(self, X: Any) -> Any:
        link = self._compute_linear_predictor(X)
        return self.classes_[link.argmax(axis=1) if link.ndim == 2 else (link > 0).astype(np.intp)]

    def _get_family(self) -> str:
        return MULTINOMIAL.name if len(self.classes_) > 2 else self._family

    def _validate_training_data(self, X: Any, y: Any, **checks: Any) -> tuple[Floats, Any]:
        X, y = super()._validate_training_data(X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class")
        if len(self.classes_) > 2 and not self.__sklearn_tags__().classifier_tags.multi_class:
            raise ValueError(
                f"Only binary classification is supported. With {len(self.classes_)} classes, "
                f"method={self.method!r} must be the lasso, ridge or enet, such as lasso-cv"
            )
        return X, codes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        method = METHODS.get(str(self.method).partition(":")[0].strip().casefold())
        tags.classifier_tags.multi_class = (
            method is not None and MULTINOMIAL.name in method.families
        )
        return tags


class SelectionCox(_SelectionEstimator):
    __doc__ = _build_docstring(
        """Cox regression, with `ties` efron or breslow.

        `y` has the columns time and status, or start, stop and status, or is a record array as
        scikit-survival makes them. Times alone mean that none is censored.
        """,
        """
        >>> y = np.column_stack([rng.exponential(np.exp(X[:, 0])), rng.random(200) < 0.8])
        >>> SelectionCox("backward-bic").fit(X, y).support_.tolist()
        [True, False, False]
        """,
    )
    _family = "cox"

    def __init__(
        self,
        method: str = "lasso-cv",
        *,
        force: Sequence[str] | None = None,
        seed: int = DEFAULT_SEED,
        engine: str = "native",
        n_jobs: int | None = None,
        ties: str = "efron",
        **options: Any,
    ) -> None:
        super().__init__(method, force=force, seed=seed, engine=engine, n_jobs=n_jobs, **options)
        self.ties = ties

    def predict(self, X: Any) -> Floats:
        """Return the linear predictor: the higher, the earlier the event."""
        return self._compute_linear_predictor(X)

    def score(self, X: Any, y: Any) -> float:
        """Return Harrell's concordance."""
        y = _to_survival_columns(y)
        risks = self.predict(X)
        if len(risks) != len(y):
            raise ValueError(f"X has {len(risks)} rows, but y has {len(y)}")
        fields = COX.build_response(y, "y").get_arrays()
        return compute_concordance(
            fields["y"], fields["events"], risks, starts=fields.get("starts")
        )

    def _validate_training_data(self, X: Any, y: Any, **checks: Any) -> tuple[Floats, Any]:
        return super()._validate_training_data(
            X, None if y is None else _to_survival_columns(y), multi_output=True
        )


def _is_finite_float_array(values: Any, dimensions: int) -> bool:
    floats = type(values) is np.ndarray and values.dtype == np.float64
    return floats and values.ndim == dimensions and values.size > 0 and has_finite_norm(values)


@cache
def _make_default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(count))


def _to_survival_columns(y: Any) -> Floats:
    values = check_array(convert_records(y), ensure_2d=False, dtype=np.float64, input_name="y")
    return np.column_stack([values, np.ones(len(values))]) if values.size == len(values) else values
