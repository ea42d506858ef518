"""The result of `fit`. Its attributes are computed from the engine's arrays on access."""

from __future__ import annotations

import io
import math
from dataclasses import asdict, dataclass, replace
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from selparity.api.fit_path import FitPath
from selparity.api.prediction import predict_rows, predict_survival_rows
from selparity.api.saved.pickling import reduce_without_rows, store_in_pickles
from selparity.core.arrays import Floats
from selparity.core.errors import InputError
from selparity.core.fits import NOTES, Fits, Note
from selparity.core.method import MethodSpec
from selparity.core.outputs import (
    COEFFICIENTS,
    INTERCEPT,
    INTERCEPT_LABEL,
    SHRINKAGE,
    STANDARD_ERRORS,
    Output,
)
from selparity.core.problem import Batch, Problem
from selparity.families.cox import SurvivalResponse
from selparity.methods.resampling.bootstrap import Bootstrap
from selparity.methods.resampling.performance import Performance
from selparity.methods.resampling.resamples import Resampling
from selparity.methods.tuning.measures import DEVIANCE, MEASURES
from selparity.methods.unpenalised.covariance import compute_covariance
from selparity.methods.unpenalised.inference import (
    CoefficientTable,
    compute_coefficient_table,
    compute_log_likelihood,
    find_estimated_columns,
    has_inference,
)
from selparity.reporting.calibration import CalibrationPoints, compute_calibration_points
from selparity.reporting.fit_summary import (
    Step,
    format_fit_html,
    format_fit_text,
    label_coefficient_table,
)
from selparity.reporting.text import format_list
from selparity.runtime.files import SIGNATURE, require_replaceable, write_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from selparity.problems.survival import BaselineHazard

_CRITERIA = {
    "p": "p-value",
    "aic": "extractAIC",
    "bic": "BIC (extractAIC)",
    "cv": "held-out loss",
}


@dataclass(slots=True, eq=False, repr=False)
class FitResult:
    """One method's fit to one data set, as `fit` returns it.

    An attribute that does not apply to the method is None.

    Attributes
    ----------
    selected : list of str
        The terms in the final model.
    coefficients : dict
        The coefficient of each design column; 0 if it is not selected. For a multinomial model,
        ``{class: {name: value}}``.
    intercept : float, dict or None
        For a multinomial model, ``{class: value}``.
    steps : list of Step or None
        The moves of a search, in order.
    lambda_ : float or None
        The penalty of a penalised method.
    path : FitPath or None
        The models among which the method chose.
    bootstrap : Bootstrap or None
        The results on resamples, if `fit` was given `bootstrap`.
    performance : dict or None
        With `optimism` or `validate`: ``{score: {estimate: value}}``.

    Examples
    --------
    >>> import selparity
    >>> result = selparity.fit("mpg ~ .", "r:datasets::mtcars", "backward-aic")
    >>> result.selected
    ['wt', 'qsec', 'am']
    >>> round(result.coefficients["wt"], 4)
    -3.9165
    """

    problem: Problem
    spec: MethodSpec
    engine: str
    seed: int
    fits: Fits
    bootstrap: Bootstrap | None = None
    performance: Performance | None = None
    resampling: Resampling | None = None

    @property
    def method(self) -> str:
        """The method with its options, as in ``"backward-p:alpha=0.01"``."""
        return self.spec.text

    @property
    def n(self) -> int:
        """The number of rows fitted."""
        return self.problem.n

    @property
    def dropped_rows(self) -> int:
        """The number of rows left out for missing values."""
        return self.problem.dropped_rows

    @property
    def missing_counts(self) -> dict[str, int]:
        """The number of missing values of each variable that dropped rows."""
        return dict(self.problem.missing_counts)

    @property
    def modelled_level(self) -> str | None:
        """The level of a binomial factor response whose probability is modelled."""
        return self.problem.modelled_level

    @property
    def classes(self) -> list[str] | None:
        """The classes of a multinomial response, in the order of `slopes` and of predictions."""
        return list(self.fits.classes) or None

    @property
    def intercept(self) -> Any:
        """The intercept, by class in a multinomial model; None if the model has none."""
        layout = self.problem.layout
        labelled = INTERCEPT.label_values(self.fits.intercept[0], layout, self.fits.classes)
        return labelled if layout.intercept else None

    @property
    def slopes(self) -> Floats:
        """The coefficients as an array, in the order of the design's columns; a row per class."""
        slopes: Floats = self.fits.slopes[0]
        return slopes

    @property
    def coefficients(self) -> dict[str, Any]:
        """Every column's coefficient on the data's own scale; 0 if not selected or aliased."""
        layout, classes = self.problem.layout, self.fits.classes
        labelled: dict[str, Any] = COEFFICIENTS.label_values(self.slopes, layout, classes)
        return labelled

    @property
    def selected(self) -> list[str]:
        """The terms in the final model, in the formula's order."""
        return _list_flagged_names(self.problem.layout.terms, self.fits.selected)

    @property
    def aliased(self) -> list[str]:
        """Columns of selected terms that earlier columns determine; R shows them as NA."""
        return _list_flagged_names(self.problem.layout.names, self.fits.aliased)

    @property
    def steps(self) -> list[Step] | None:
        """The moves of a search, each with its action, term, criterion and margin."""
        steps, layout = self.fits.steps, self.problem.layout
        if steps is None or not steps.term.size:  # best-subset makes no moves
            return None
        names = layout.names if steps.of_columns else layout.terms
        parts = (steps.action, steps.term, steps.criterion, steps.margin)
        moves = zip(*(part[0, : steps.count[0]].tolist() for part in parts), strict=True)
        return [
            Step("add" if action > 0 else "drop", names[term], criterion, margin)
            for action, term, criterion, margin in moves
        ]

    @property
    def criterion(self) -> str:
        """The name of the criterion in `steps`."""
        if "path_cp" in self.fits.details:
            return "Cp"
        criterion = self.spec.options.get("criterion", "")
        if self.spec.options.get("firth") and criterion in ("aic", "bic"):
            return str(criterion.upper())
        return _CRITERIA.get(criterion, "criterion")

    @property
    def lambda_(self) -> float | None:
        """The penalty at which the coefficients were estimated."""
        lambdas = self.fits.lambda_
        return None if lambdas is None or np.isnan(lambdas[0]) else float(lambdas[0])

    @property
    @store_in_pickles
    def path(self) -> FitPath | None:
        """The coefficients at every lambda, or every size, among which the method chose."""
        fits = self.fits
        if self.engine == "native" and "path_slopes" not in fits.details:
            from selparity.methods.size_paths import build_size_details  # imports the kernels

            fits = replace(fits, details=build_size_details(self.problem, self.spec, fits))
        return FitPath.from_fits(self.problem, fits)

    @property
    def shrinkage(self) -> dict[str, float] | None:
        """The factor by which each coefficient in the model was multiplied."""
        return self._label_present_values(SHRINKAGE)

    @property
    def standard_errors(self) -> dict[str, float] | None:
        """Those of the chosen, unshrunken model. They ignore selection, so they are too small."""
        return self._label_present_values(STANDARD_ERRORS)

    @property
    @store_in_pickles
    def coefficient_table(self) -> CoefficientTable | None:
        """The arrays behind the tests and intervals of `to_frame`."""
        if not has_inference(self.fits):
            return None
        return compute_coefficient_table(Batch.from_problem(self.problem), self.spec, self.fits)

    @property
    def covariance(self) -> DataFrame | None:
        """R's `vcov` of the chosen, unshrunken model, without aliased columns."""
        from pandas import DataFrame

        if (labelled := self._labelled_covariance) is None:
            return None
        names, matrix = labelled
        return DataFrame(matrix, names, names)

    @property
    @store_in_pickles
    def _labelled_covariance(self) -> tuple[list[str], Floats] | None:
        if not has_inference(self.fits):
            return None
        batch, layout = Batch.from_problem(self.problem), self.problem.layout
        matrix = self.fits.details.get("covariance")
        if matrix is None:
            matrix = compute_covariance(
                batch, self.fits, firth=bool(self.spec.options.get("firth"))
            )
        is_estimated = [layout.intercept, *find_estimated_columns(batch, self.fits)]
        names = list(compress([INTERCEPT_LABEL, *layout.names], is_estimated))
        return names, np.asarray(matrix).reshape(len(names), len(names))

    @property
    @store_in_pickles
    def log_likelihood(self) -> float | None:
        """R's `logLik` of the chosen, unshrunken model; with ``firth=true``, the penalised one."""
        if not has_inference(self.fits):
            return self.extras.get("log_likelihood")
        return compute_log_likelihood(Batch.from_problem(self.problem), self.spec, self.fits)

    @property
    @store_in_pickles
    def calibration(self) -> CalibrationPoints | None:
        """With `performance`: the points of the calibration plot."""
        if self.performance is None:
            return None
        coefficients = self.fits.stack_coefficients()[0]
        return compute_calibration_points(self.problem, coefficients, self.performance)

    @property
    def prediction_error(self) -> float | None:
        """With `validate`: the whole procedure's mean held-out squared error or deviance."""
        return self.extras.get("prediction_error")

    @property
    def extras(self) -> dict[str, float]:
        """The method's other scalar outputs, such as `cv_error` or the `alpha` that it chose."""
        return {
            output.name: values.item()
            for output, values in self.fits.iter_outputs()
            if not output.attribute and not output.get_axes(self.fits.classes) and values.ndim == 1
        }

    @property
    @store_in_pickles
    def notes(self) -> list[str]:
        """Notes on the data and the fit, and the engine's warnings."""
        bits = 0 if self.fits.notes is None else int(self.fits.notes[0])
        notes = [*self.problem.notes, *(text for note, text in NOTES.items() if bits & note)]
        if bits & Note.PASSED_INFINITE_ESTIMATES:
            from selparity.problems.separation import find_separating_columns

            if columns := find_separating_columns(self.problem):
                notes.append(f"the estimates are infinite in a model with {format_list(columns)}")
        if aliased := self.aliased:
            notes.append(f"aliased, so 0 here and NA in R: {', '.join(aliased)}")
        return notes + list(dict.fromkeys(self.fits.warnings.get(0, ())))

    @property
    @store_in_pickles
    def r_call(self) -> str:
        """R code that gives this fit from a data frame named `data`."""
        from selparity.api.r_code import build_r_code

        return build_r_code(self.problem, self.spec, self.seed)

    @property
    @store_in_pickles
    def r_resampling_call(self) -> str | None:
        """R code that repeats the resampling, and gives `bootstrap` and `performance`."""
        from selparity.api.r_code import build_r_code

        if self.resampling is None or not (self.bootstrap or self.performance):
            return None
        given = {name: value for name, value in asdict(self.resampling).items() if value}
        return build_r_code(self.problem, self.spec.with_options(assess=True, **given), self.seed)

    def predict(self, new: Any, *, type: str = "response", offset: Any = None) -> Floats:
        """Predict the response for new rows.

        Parameters
        ----------
        new
            A table if the fit had one, or else an (m, p) array.
        type
            ``"link"`` for the linear predictor; ``"response"`` for the mean or, in a Cox model,
            the relative risk.
        offset
            A value for each row, if the fit had an `offset` argument. A formula's ``offset()`` is
            computed from `new`.

        Returns
        -------
        ndarray of shape (m,)
            NaN where a value that the model uses is missing. For a multinomial model the shape is
            (m, classes), and the means are probabilities.

        Examples
        --------
        >>> import selparity
        >>> result = selparity.fit("mpg ~ .", "r:datasets::mtcars", "backward-aic")
        >>> result.predict({"wt": [3.0], "qsec": [18.0], "am": [1]}).round(2)
        array([22.87])
        """
        return predict_rows(self.problem, self.fits.intercept[0], self.slopes, new, type, offset)

    def predict_survival(
        self, new: Any, times: Any, *, offset: Any = None, strata: Any = None
    ) -> Floats:
        """Predict a Cox model's survival probabilities, as R's `survfit` does.

        Parameters
        ----------
        new, offset
            As for `predict`.
        times
            One or more times.
        strata
            A value for each row, if the fit had a `strata` argument.

        Returns
        -------
        ndarray of shape (rows, times)

        Examples
        --------
        >>> import selparity
        >>> result = selparity.fit("Surv(time, status) ~ karno", "r:survival::veteran", "full")
        >>> result.predict_survival({"karno": [60]}, [30, 365]).round(2)
        array([[0.73, 0.06]])
        """
        model = self.problem, self.slopes, self.baseline_hazard
        return predict_survival_rows(*model, new, times, offset=offset, strata=strata)

    @property
    @store_in_pickles
    def baseline_hazard(self) -> BaselineHazard | None:
        """A Cox model's cumulative hazard at linear predictor 0."""
        if not isinstance(self.problem.response, SurvivalResponse):
            return None
        from selparity.problems.survival import estimate_baseline_hazard

        return estimate_baseline_hazard(self.problem, self.slopes)

    @property
    def plots(self) -> list[str]:
        """The kinds of plot that `save_plots` draws; "calibration" requires `optimism`."""
        from selparity.reporting.fit_plots import list_plot_kinds

        optimism = self.resampling.optimism if self.resampling is not None else None
        resampled = {"inclusion": self.bootstrap, "calibration": optimism}
        return list_plot_kinds(self.fits) + [kind for kind in resampled if resampled[kind]]

    def plot(self, kind: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw one plot, and return its Matplotlib axes.

        Parameters
        ----------
        kind
            One of `plots`, by default the first: "selection", "path", "cv", "inclusion" or
            "calibration".
        ax
            The axes to draw on; by default, those of a new figure.

        Examples
        --------
        >>> import selparity
        >>> result = selparity.fit("mpg ~ .", "r:datasets::mtcars", "backward-aic")
        >>> from matplotlib.figure import Figure
        >>> ax = Figure().subplots()
        >>> result.plot("selection", ax) is ax
        True
        """
        from selparity.reporting.fit_plots import plot_calibration, plot_fit, plot_inclusion

        if kind == "calibration" and (points := self.calibration):
            return plot_calibration(points, ax)
        kinds = self.plots
        if not kinds or (kind and kind not in kinds):
            description = f"{kind} plot; it has {' and '.join(kinds)}" if kinds else "plot"
            raise InputError(f"this {self.method} fit has no {description}")
        if kind is None:
            return self.plot(kinds[0], ax)
        if kind == "inclusion" and self.bootstrap:
            frequencies = self.bootstrap.inclusion
            return plot_inclusion(list(frequencies), list(frequencies.values()), ax)
        measure = self.spec.options.get("measure", DEVIANCE)
        label = "mean held-out loss" if measure == DEVIANCE else MEASURES[measure].label
        return plot_fit(self.fits, self.problem.layout, kind, ax, self.criterion, label)

    def save_plots(self, file: str | Path, *, overwrite: bool = False) -> None:
        """Save all of `plots` in one figure.

        Parameters
        ----------
        file
            A path that ends in .png, .svg or .pdf.
        overwrite
            Whether to replace a file that selparity did not write.

        Examples
        --------
        >>> import selparity
        >>> result = selparity.fit("mpg ~ .", "r:datasets::mtcars", "backward-aic")
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as directory:
        ...     result.save_plots(f"{directory}/fit.svg")
        """
        from matplotlib.figure import Figure

        path = Path(file)
        check_plot_file(path, overwrite=overwrite)
        kinds = self.plots or [""]  # for which `plot` says that there is none
        figure = Figure((7, 4 * len(kinds)), layout="constrained")
        for ax, kind in zip(figure.subplots(len(kinds), squeeze=False).flat, kinds, strict=True):
            self.plot(kind, ax)
        image = io.BytesIO()
        figure.savefig(image, format=path.suffix[1:], dpi=150, metadata={"Creator": SIGNATURE})
        write_file(path, image.getvalue(), overwrite=overwrite)

    def save(self, path: str | Path, *, times: Any = None, overwrite: bool = False) -> None:
        """Write the model as JSON, from which `selparity.load_model` predicts without the data.

        Parameters
        ----------
        path
            The file to write.
        times
            For a Cox model, keep the baseline hazard at these times only. By default it is kept
            at every event time, which the file then lists.
        overwrite
            Whether to replace a file that is not a saved model.

        Examples
        --------
        >>> import selparity
        >>> selparity.fit("mpg ~ .", "r:datasets::mtcars", "backward-aic").save("model.json")
        """
        from selparity.api.saved.writing import save_model

        save_model(self, path, times, overwrite)

    def write_report(
        self, directory: str | Path, *, times: Any = None, overwrite: bool = False
    ) -> Path:
        """Write the fit's page, tables, figures, R code and saved model; return the page's path.

        Parameters
        ----------
        directory
            The output directory.
        times
            For a Cox model, the times at which the page and the model give the baseline hazard.
        overwrite
            Whether to replace files that selparity did not write.

        Examples
        --------
        >>> import selparity
        >>> selparity.fit("mpg ~ wt", "r:datasets::mtcars", "full").write_report("cars").name
        'report.html'
        """
        from selparity.api.fit_report import write_fit_report

        return write_fit_report(self, directory, times, overwrite)

    def to_dict(self) -> dict[str, Any]:
        """Return what `selparity fit --json` prints; a number that is not finite is None.

        Examples
        --------
        >>> import selparity
        >>> result = selparity.fit("mpg ~ .", "r:datasets::mtcars", "backward-aic")
        >>> result.to_dict()["n"]
        32
        """
        steps, covariance = self.steps, None
        if labelled := self._labelled_covariance:
            names, matrix = labelled
            columns = (dict(zip(names, each, strict=True)) for each in matrix.T.tolist())
            covariance = dict(zip(names, columns, strict=True))
        content = {
            "method": self.method,
            "engine": self.engine,
            "n": self.n,
            "intercept": self.intercept,
            "coefficients": self.coefficients,
            "selected": self.selected,
            "steps": None if steps is None else [step._asdict() for step in steps],
            "lambda": self.lambda_,
            "shrinkage": self.shrinkage,
            "prediction_error": None,
            **self.extras,
            "standard_errors": self.standard_errors,
            "coefficient_table": label_coefficient_table(self),
            "covariance": covariance,
            "log_likelihood": self.log_likelihood,
            "performance": self.performance,
            "aliased": self.aliased,
            "bootstrap": self.bootstrap.to_dict() if self.bootstrap else None,
            "family": self.problem.family.name,
            "dropped_rows": self.dropped_rows,
            "missing_counts": self.missing_counts,
            "modelled_level": self.modelled_level,
            **({"classes": self.classes} if self.classes else {}),
            "seed": self.seed,
            "notes": self.notes,
            "r_call": self.r_call,
        }
        return {key: replace_non_finite(value) for key, value in content.items()}

    def to_frame(self, exponentiate: bool = False) -> DataFrame:
        """Return a data frame with a row for each coefficient, the intercept first.

        The index is the coefficient's name; for a multinomial model, its class and name.

        Parameters
        ----------
        exponentiate
            Give estimates and intervals as odds, rate or hazard ratios.

        Examples
        --------
        >>> import selparity
        >>> result = selparity.fit("mpg ~ .", "r:datasets::mtcars", "backward-aic")
        >>> result.to_frame().round(2).conf_low.to_dict()["wt"]
        -5.37
        """
        from selparity.reporting.fit_frame import build_coefficient_frame

        return build_coefficient_frame(self, exponentiate)

    @store_in_pickles
    def summary(self) -> str:
        """Return the text that `selparity fit` prints.

        Examples
        --------
        >>> import selparity
        >>> result = selparity.fit("mpg ~ .", "r:datasets::mtcars", "backward-aic")
        >>> print(result.summary().splitlines()[2])
        gaussian family, 32 rows
        """
        return format_fit_text(self)

    def _label_present_values(self, output: Output) -> dict[str, float] | None:
        """Return the values of `output` by label, without NaN; None if the fit lacks it."""
        values = self.fits.get_values(output)
        if values is None:
            return None
        labelled = output.label_values(values[0], self.problem.layout, self.fits.classes)
        return {name: value for name, value in labelled.items() if not math.isnan(value)}

    def __repr__(self) -> str:
        return self.summary()

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_without_rows(self)

    @store_in_pickles
    def _repr_html_(self) -> str:
        return format_fit_html(self)


def check_plot_file(file: Path, *, overwrite: bool = False) -> None:
    if file.suffix.casefold() not in (".png", ".svg", ".pdf"):
        raise InputError(f"plots are saved as .png, .svg or .pdf, not as {file.name}")
    if not file.parent.is_dir():
        raise InputError(f"cannot write {file}: the directory {file.parent} does not exist")
    require_replaceable(file, overwrite=overwrite)


def replace_non_finite(value: Any) -> Any:
    """Return the value with None for each number that JSON cannot hold."""
    if isinstance(value, dict):
        return {key: replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [replace_non_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _list_flagged_names(names: tuple[str, ...], flags: Any) -> list[str]:
    return [] if flags is None else [names[index] for index in np.flatnonzero(flags[0])]
