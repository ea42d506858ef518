"""The whole procedure, repeated on resamples of the rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.errors import InputError
from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.outputs import INTERCEPT_LABEL
from selparity.core.problem import Batch, Layout, Problem
from selparity.methods.catalogue import parse_method
from selparity.methods.dispatch import fit_alone
from selparity.methods.resampling.resamples import iter_resample_batches, iter_resample_rows
from selparity.methods.threads import map_in_threads
from selparity.runtime.progress import show_progress, track_progress

if TYPE_CHECKING:
    from pandas import DataFrame

BatchFitter = Callable[[Batch, tuple[MethodSpec, ...]], Sequence[Fits]]

MAX_PAIRED_TERMS = 200  # in JSON and in a check; the number of pairs is the square


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """The results of a method on bootstrap resamples.

    Frequencies and intervals use only the resamples that were `fitted`.

    Attributes
    ----------
    estimates : ndarray of shape (resamples, 1 + p)
        The intercept, then the slopes: 0 if not selected, NaN if not fitted. For a multinomial
        model the shape is (resamples, classes, 1 + p).
    selected : bool ndarray of shape (resamples, terms)
    fitted : bool ndarray of shape (resamples,)
    declined : dict
        The number of resamples without a fit, by reason.
    subsample : float or None
        The fraction of the rows in each resample, if they were drawn without replacement.

    Examples
    --------
    >>> import selparity
    >>> table = "r:datasets::mtcars"
    >>> result = selparity.fit("mpg ~ wt + drat", table, "backward-aic", bootstrap=50)
    >>> result.bootstrap.inclusion["wt"]
    1.0
    >>> result.bootstrap.to_frame().shape
    (50, 3)
    """

    layout: Layout
    estimates: Floats
    selected: Flags
    fitted: Flags
    declined: dict[str, int]
    classes: tuple[str, ...] = ()
    subsample: float | None = None
    global_model: tuple[Floats, Floats] | None = None  # coefficients, and their standard errors

    def __repr__(self) -> str:
        return f"<Bootstrap: {self.fitted.sum()} of {len(self.fitted)} resamples fitted>"

    @property
    def inclusion(self) -> dict[str, float]:
        """The proportion of resamples that selected each term."""
        frequencies = self.selected[self.fitted].mean(axis=0)
        return dict(zip(self.layout.terms, frequencies.tolist(), strict=True))

    @property
    def pairwise_inclusion(self) -> dict[str, dict[str, float]]:
        """The proportion of resamples that selected both of two terms."""
        selected, terms = self.selected[self.fitted].astype(float), self.layout.terms
        shares = (selected.T @ selected / len(selected)).tolist()
        rows = (dict(zip(terms, row, strict=True)) for row in shares)
        return dict(zip(terms, rows, strict=True))

    @property
    def rmsd_ratio(self) -> dict[str, float] | None:
        """The root mean squared distance from the global model's estimate, in its standard errors.

        The global model is the unpenalised one with every term. Without it, this is None.
        """
        if self.global_model is None:
            return None
        target, errors = self.global_model
        distances = np.sqrt(((self.estimates[self.fitted] - target) ** 2).mean(axis=0))
        return self._divide_coefficients(distances, errors)

    @property
    def conditional_bias(self) -> dict[str, float] | None:
        """The percentage by which the mean estimate, when selected, exceeds the global model's."""
        if self.global_model is None:
            return None
        frequencies = self.selected[self.fitted].mean(axis=0)[self.layout.term_of_column]
        expected = np.append(1, frequencies) * self.global_model[0]
        excess = self.estimates[self.fitted].mean(axis=0) - expected
        return self._divide_coefficients(100 * excess, expected)

    def _divide_coefficients(self, numerators: Floats, denominators: Floats) -> dict[str, float]:
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = (numerators / denominators)[int(not self.layout.intercept) :]
        return dict(zip(self._coefficient_names, ratios.tolist(), strict=True))

    def models(self, count: int = 10) -> list[tuple[list[str], float]]:
        """Return the `count` most frequent models, each as its terms and its frequency.

        Examples
        --------
        >>> import selparity
        >>> table = "r:datasets::mtcars"
        >>> result = selparity.fit("mpg ~ wt + drat", table, "backward-aic", bootstrap=50)
        >>> terms, frequency = result.bootstrap.models(1)[0]
        >>> terms
        ['wt']
        """
        model_counts = Counter(row.tobytes() for row in self.selected[self.fitted])
        terms, total = np.array(self.layout.terms), model_counts.total()
        return [
            (terms[np.frombuffer(model, np.bool_)].tolist(), model_count / total)
            for model, model_count in model_counts.most_common(count)
        ]

    def intervals(self, level: float = 0.95) -> dict[str, Any]:
        """Return each coefficient's percentile interval, counting it as 0 where not selected.

        The result is ``{name: (low, high)}``; for a multinomial model, one of those by class.

        Parameters
        ----------
        level
            The coverage, between 0 and 1.

        Examples
        --------
        >>> import selparity
        >>> table = "r:datasets::mtcars"
        >>> result = selparity.fit("mpg ~ wt + drat", table, "backward-aic", bootstrap=50)
        >>> low, high = result.bootstrap.intervals(0.9)["wt"]
        >>> low < result.coefficients["wt"] < high
        True
        """
        if self.subsample is not None:
            raise InputError("percentile intervals are not supported with subsample")
        if not 0 < level < 1:
            raise InputError(f"the level must lie between 0 and 1, not {level}")
        tails = [(1 - level) / 2, (1 + level) / 2]
        bounds = np.quantile(self._reported_estimates[self.fitted], tails, axis=0)
        names = self._coefficient_names
        intervals = [
            dict(zip(names, map(tuple, pairs), strict=True))
            for pairs in np.moveaxis(bounds, 0, -1).reshape(-1, len(names), 2).tolist()
        ]
        return dict(zip(self.classes, intervals, strict=True)) if self.classes else intervals[0]

    def to_frame(self) -> DataFrame:
        """Return the coefficients of every resample."""
        from pandas import DataFrame, MultiIndex

        columns: Any = self._coefficient_names
        if self.classes:
            columns = MultiIndex.from_product([self.classes, columns], names=["class", "name"])
        return DataFrame(self._reported_estimates.reshape(len(self.fitted), -1), columns=columns)

    def to_dict(self) -> dict[str, Any]:
        """Return the `bootstrap` object of `selparity fit --json`."""
        return {
            "resamples": len(self.fitted),
            "fitted": int(self.fitted.sum()),
            "declined": self.declined,
            "inclusion": self.inclusion,
            "models": [{"terms": terms, "share": share} for terms, share in self.models()],
            "intervals": None if self.subsample else _convert_to_lists(self.intervals()),
            "subsample": self.subsample,
            "pairwise_inclusion": self.pairwise_inclusion
            if len(self.layout.terms) <= MAX_PAIRED_TERMS
            else None,
            "rmsd_ratio": self.rmsd_ratio,
            "conditional_bias": self.conditional_bias,
        }

    @property
    def _coefficient_names(self) -> list[str]:
        return [INTERCEPT_LABEL] * self.layout.intercept + list(self.layout.names)

    @property
    def _reported_estimates(self) -> Floats:
        return self.estimates[..., int(not self.layout.intercept) :]


def _convert_to_lists(intervals: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _convert_to_lists(value) if isinstance(value, dict) else list(value)
        for key, value in intervals.items()
    }


def run_bootstrap(
    fit_batch: BatchFitter,
    problem: Problem,
    spec: MethodSpec,
    seed: int,
    count: int,
    subsample: float | None = None,
    *,
    with_global_model: bool = True,
) -> Bootstrap:
    """Fit the resamples of `iter_resample_rows`."""
    spec = spec.with_options(validate=None)
    classes = problem.response.get_classes()
    estimates = np.empty((count, *[len(classes)] * bool(classes), 1 + problem.p))
    selected = np.empty((count, len(problem.layout.terms)), np.bool_)
    status = np.empty(count, np.int64)
    first = 0
    batches = (
        batch
        for rows in iter_resample_rows(problem, seed, count, subsample)
        for batch in iter_resample_batches(problem, rows, seed)
    )
    with show_progress("bootstrap"):
        results = map_in_threads(
            lambda batch: fit_batch(batch, (spec,))[0], batches, problem.n * problem.p
        )
        for fits in track_progress(results, count, lambda fits: len(fits.status)):
            rows = slice(first, first + len(fits.status))
            if (fits.status == Status.OK).any():  # otherwise `fits` may lack the class axis
                estimates[rows] = fits.stack_coefficients()
            selected[rows], status[rows] = fits.selected, fits.status
            first = rows.stop
    fitted = status == Status.OK
    estimates[~fitted] = np.nan
    declined = Counter(Status(code).name.lower().replace("_", " ") for code in status[~fitted])
    if not fitted.any():
        raise InputError(f"{spec} fits no bootstrap resample: {fits.get_message(0)}")
    global_model = _fit_global_model(problem, spec) if with_global_model and not subsample else None
    fields = estimates, selected, fitted, dict(declined)
    return Bootstrap(problem.layout, *fields, classes, subsample, global_model)


def _fit_global_model(problem: Problem, spec: MethodSpec) -> tuple[Floats, Floats] | None:
    """Return the unpenalised fit of every term and its standard errors, if it exists."""
    if problem.response.get_classes() or problem.p >= problem.n or problem.design.is_sparse:
        return None
    full = parse_method("full:firth=true" if spec.options.get("firth") else "full")
    fits = fit_alone(Batch.from_problem(problem), full)
    if fits.status[0] != Status.OK:
        return None
    errors = fits.extras["standard_errors"][0]
    return np.where(np.isnan(errors), np.nan, fits.stack_coefficients()[0]), errors
