"""The path of a fit: its coefficients at every lambda, or at every model size."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from selparity.api.prediction import predict_rows
from selparity.api.saved.pickling import reduce_without_rows
from selparity.core.arrays import Floats, Ints
from selparity.core.errors import InputError
from selparity.core.fits import Fits
from selparity.core.outputs import INTERCEPT_LABEL
from selparity.core.problem import Problem
from selparity.methods.penalised.paths import CoefficientPath, count_nonzero_columns

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class FitPath:
    """The models among which a method chose, as `FitResult.path` returns them.

    Every array has a row for each point. An attribute that does not apply is None.

    Attributes
    ----------
    lambdas : ndarray or None
        The decreasing penalties of a penalised method.
    sizes : ndarray or None
        The number of terms in each model of a search.
    intercepts : ndarray of shape (points,) or (points, classes)
        0 for a model without an intercept.
    coefficients : ndarray of shape (points, p) or (points, classes, p)
        On the data's own scale, in the order of `names`.
    deviance_ratio : ndarray or None
        The share of the null deviance that each model explains.
    cv_mean, cv_se : ndarray or None
        The cross-validated measure, and its standard error.
    lambda_min, lambda_1se : float or None
        The penalties that ``rule=min`` and ``rule=1se`` choose.

    Examples
    --------
    >>> import selparity
    >>> path = selparity.fit("mpg ~ .", "r:datasets::mtcars", "lasso-cv").path
    >>> path.df[:4].tolist()
    [0, 2, 2, 2]
    """

    problem: Problem
    lambdas: Floats | None
    sizes: Ints | None
    intercepts: Floats
    coefficients: Floats
    deviance_ratio: Floats | None
    cv_mean: Floats | None
    cv_se: Floats | None
    lambda_min: float | None
    lambda_1se: float | None
    classes: tuple[str, ...] = ()

    @classmethod
    def from_fits(cls, problem: Problem, fits: Fits) -> FitPath | None:
        """Return the path of a single fit, or None if it has none."""
        if "path_slopes" not in fits.details:
            return None
        details = {
            key: np.array(values, ndmin=1)
            for key, values in fits.details.items()
            if values is not None
        }
        lambdas, sizes = details.get("path_lambda"), details.get("path_size")
        slopes = details["path_slopes"].reshape(-1, *fits.slopes.shape[1:])
        intercepts, explained = details.get("path_intercepts"), details.get("path_deviance_ratio")
        if problem.family.is_least_squares:
            if intercepts is None:
                intercepts = _compute_least_squares_intercepts(problem, slopes)
            if explained is None or np.isnan(explained).any():
                explained = _compute_variance_explained(problem, intercepts, slopes)
        assert intercepts is not None
        if "cv_lambda" in details and not np.array_equal(
            details["cv_lambda"], details["path_lambda"]
        ):
            del details["cv_mean"]  # lasso-loo's curve has knots of its own
        chosen = {key: details[key].item() for key in {"lambda_min", "lambda_1se"} & details.keys()}
        return cls(
            problem,
            lambdas,
            None if sizes is None else sizes.astype(np.int64),
            intercepts.reshape(slopes.shape[:-1]),
            slopes,
            None if explained is None or np.isnan(explained).all() else explained,
            details.get("cv_mean"),
            details.get("cv_se"),
            chosen.get("lambda_min"),
            chosen.get("lambda_1se"),
            classes=fits.classes,
        )

    @property
    def names(self) -> list[str]:
        """The design's columns."""
        return list(self.problem.layout.names)

    @property
    def df(self) -> Ints:
        """The number of columns whose coefficient is not 0."""
        return count_nonzero_columns(self.coefficients)

    def interpolate_coefficients(self, lambda_: Any) -> tuple[Floats, Floats]:
        """Return the intercept and the coefficients at any penalty, as R's ``coef(fit, s = )``.

        They are linear in lambda between the path's points, and constant beyond its ends. For
        the optimum at one lambda, fit a method such as ``lasso:lambda=0.5``.

        Parameters
        ----------
        lambda_
            A number, or a sequence, which gives both results a first axis of that length.

        Examples
        --------
        >>> import selparity
        >>> path = selparity.fit("mpg ~ wt + hp", "r:datasets::mtcars", "lasso-cv").path
        >>> intercept, coefficients = path.interpolate_coefficients(1.0)
        >>> coefficients.round(2).tolist()
        [-3.25, -0.02]
        """
        from selparity.methods.penalised import interpolation  # imports numba

        if self.lambdas is None:
            raise InputError("this path has a model for each size, and no lambda")
        targets = _validate_lambdas(lambda_)
        distinct, inverse = np.unique(-targets, return_inverse=True)
        path = CoefficientPath(self.lambdas, self.intercepts, self.coefficients, np.empty(0))
        intercepts, slopes = interpolation.interpolate_coefficients(path, -distinct)
        index = inverse.reshape(targets.shape)
        return intercepts[index], slopes[index]

    def predict(
        self, new: Any, lambda_: Any = None, *, type: str = "response", offset: Any = None
    ) -> Floats:
        """Predict the response for new rows at any penalty, as R's ``predict(fit, newx, s = )``.

        Parameters
        ----------
        new, type, offset
            As for `FitResult.predict`.
        lambda_
            A number or a sequence; by default, every point of the path.

        Returns
        -------
        ndarray of shape (m,) or (m, lambdas)
            A multinomial model adds a last axis of classes.

        Examples
        --------
        >>> import selparity
        >>> path = selparity.fit("mpg ~ wt + hp", "r:datasets::mtcars", "lasso-cv").path
        >>> path.predict({"wt": [3.0], "hp": [110]}, [1.0, 0.5]).round(1).tolist()
        [[21.6, 21.9]]
        """
        intercepts, slopes = self.intercepts, self.coefficients
        if lambda_ is not None:
            intercepts, slopes = self.interpolate_coefficients(lambda_)
        return predict_rows(self.problem, intercepts, slopes, new, type, offset)

    def to_frame(self, *, coefficients: bool = False) -> DataFrame:
        """Return a data frame with a row for each point.

        Parameters
        ----------
        coefficients
            Whether to return the coefficients, with a row for each point and class, and not the
            statistics of the points.

        Examples
        --------
        >>> import selparity
        >>> path = selparity.fit("mpg ~ .", "r:datasets::mtcars", "lasso-cv").path
        >>> path.to_frame().columns.tolist()
        ['df', 'deviance_ratio', 'cv_mean', 'cv_se']
        """
        from pandas import DataFrame, Index, MultiIndex

        name, points = ("size", self.sizes) if self.lambdas is None else ("lambda", self.lambdas)
        index = Index(points, name=name)
        if not coefficients:
            keys = ("df", "deviance_ratio", "cv_mean", "cv_se")
            columns = {key: values for key in keys if (values := getattr(self, key)) is not None}
            return DataFrame(columns, index)
        if classes := self.classes:
            index = MultiIndex.from_product([index, classes], names=[name, "class"])
        values = np.concatenate([self.intercepts[..., None], self.coefficients], axis=-1)
        frame = DataFrame(values.reshape(len(index), -1), index, [INTERCEPT_LABEL, *self.names])
        return frame.iloc[:, int(not self.problem.layout.intercept) :]

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_without_rows(self)

    def __len__(self) -> int:
        return len(self.coefficients)

    def __repr__(self) -> str:
        return repr(self.to_frame())


def _validate_lambdas(lambda_: Any) -> Floats:
    values = np.asarray(lambda_)
    is_numeric = values.dtype.kind in "iuf" and values.ndim <= 1 and values.size > 0
    if not (is_numeric and (values >= 0).all()):
        raise InputError(f"lambda_ must be one or more numbers from 0 up; got {lambda_!r}")
    return values.astype(float)


def _compute_residuals(problem: Problem, slopes: Floats) -> Floats:
    y = problem.y if problem.offset is None else problem.y - problem.offset
    return y - problem.design.multiply(slopes)


def _compute_least_squares_intercepts(problem: Problem, slopes: Floats) -> Floats:
    means = np.average(_compute_residuals(problem, slopes), axis=-1, weights=problem.weights)
    return np.asarray(means * problem.layout.intercept)


def _compute_variance_explained(problem: Problem, intercepts: Floats, slopes: Floats) -> Floats:
    null_slopes = np.zeros((1, problem.p))
    intercepts = np.append(_compute_least_squares_intercepts(problem, null_slopes), intercepts)
    residuals = _compute_residuals(problem, np.vstack([null_slopes, slopes])) - intercepts[:, None]
    errors = np.average(residuals**2, axis=-1, weights=problem.weights)
    return np.asarray(1 - errors[1:] / errors[0])
