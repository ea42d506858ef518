"""A saved model, which predicts without the data, the fit or R."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from selparity.api.prediction import predict_rows, predict_survival_rows
from selparity.api.saved import schema
from selparity.api.saved.hazards import decode_hazard, validate_times
from selparity.api.saved.tables import decode_table
from selparity.core.arrays import Floats
from selparity.core.errors import InputError
from selparity.core.family import Family, get_family
from selparity.core.outputs import COEFFICIENTS, INTERCEPT
from selparity.core.problem import Layout
from selparity.io.columns import as_text
from selparity.problems.frames import TableSource
from selparity.reporting.text import format_count, format_list, replace_unprintable


@dataclass(frozen=True, slots=True, eq=False)
class _Design:
    family: Family
    layout: Layout
    source: TableSource | None
    offset: Floats | None


class SavedModel:
    """A model as `load_model` returns it.

    Attributes
    ----------
    method, family, response : str
    n : int
        The number of rows that were fitted.
    columns : list of str
        The columns that prediction reads; for a fit to an array, all of them, in order.
    coefficients : dict
        As in `FitResult`, but a fit to a table lacks the terms whose coefficients are all 0.
    intercept : float, dict or None
    classes : list of str or None
    modelled_level : str or None
    survival_times : list of float or None
        The only times for which `predict_survival` works, if `save` was given some.
    """

    def __init__(self, stored: schema.StoredModel) -> None:
        """Raises ValueError if the fields of `stored` contradict each other."""
        self.method, self.family, self.response = stored.method, stored.family, stored.response
        self.n, self.modelled_level = stored.row_count, stored.modelled_level
        self.classes = stored.classes or None
        self.survival_times = stored.survival_times
        self.columns = list(stored.inputs.columns)
        self._design = _decode_design(stored)
        self._intercepts, self._slopes = _decode_coefficients(stored, self._design)
        hazard = stored.baseline_hazard
        if (hazard is not None) != (self._design.family.response_function == "Surv"):
            raise ValueError("a Cox model, and no other, must have a baseline_hazard")
        self._hazard = None if hazard is None else decode_hazard(hazard)

    @property
    def is_from_table(self) -> bool:
        """Whether the model reads columns by name, and not by position."""
        return self._design.source is not None

    @property
    def intercept(self) -> Any:
        layout = self._design.layout
        labelled = INTERCEPT.label_values(self._intercepts, layout, self.classes or ())
        return labelled if layout.intercept else None

    @property
    def coefficients(self) -> Any:
        return COEFFICIENTS.label_values(self._slopes, self._design.layout, self.classes or ())

    def predict(self, new: Any, *, type: str = "response", offset: Any = None) -> Floats:
        """Predict the response for new rows, as `FitResult.predict` does.

        Examples
        --------
        >>> import selparity
        >>> selparity.fit("mpg ~ wt", "r:datasets::mtcars", "full").save("model.json")
        >>> selparity.load_model("model.json").predict({"wt": [3.0]}).round(2)
        array([21.25])
        """
        return predict_rows(self._design, self._intercepts, self._slopes, new, type, offset)

    def predict_survival(
        self, new: Any, times: Any, *, offset: Any = None, strata: Any = None
    ) -> Floats:
        """Return a Cox model's survival probabilities, as `FitResult.predict_survival` does.

        Examples
        --------
        >>> import selparity
        >>> result = selparity.fit("Surv(time, status) ~ sex", "r:survival::lung", "full")
        >>> result.save("model.json", times=[365])
        >>> selparity.load_model("model.json").predict_survival({"sex": [1, 2]}, 365).round(2)
        array([[0.34],
               [0.53]])
        """
        saved_times = self.survival_times
        if saved_times and (others := sorted(set(validate_times(times)) - set(saved_times))):
            raise InputError(
                f"this model was saved with times={','.join(map(as_text, saved_times))}, so it "
                f"has no baseline hazard at time {as_text(others[0])}"
            )
        return predict_survival_rows(
            self._design, self._slopes, self._hazard, new, times, offset=offset, strata=strata
        )

    def __repr__(self) -> str:
        return replace_unprintable(
            f"<SavedModel: {self.family} model of {self.response} by {self.method} on "
            f"{format_count(self.n, 'row')}; reads {format_list(self.columns) or 'no column'}>"
        )


def load_model(path: str | os.PathLike[str]) -> SavedModel:
    """Read a model that `FitResult.save` or `selparity fit --save` wrote. No code in it runs.

    Parameters
    ----------
    path
        The JSON file.

    Returns
    -------
    SavedModel
        Its `predict` and `predict_survival` equal those of the fit.

    Raises
    ------
    InputError
        If the file is not a model, is damaged, or has a newer format.

    Examples
    --------
    >>> import selparity
    >>> selparity.fit("mpg ~ .", "r:datasets::mtcars", "backward-aic").save("model.json")
    >>> load_model("model.json").columns
    ['wt', 'qsec', 'am']
    """
    stored = schema.read_model_file(Path(path))
    get_family(stored.family)  # a missing plug-in is not damage
    try:
        return SavedModel(stored)
    except ValueError as error:
        raise schema.make_damage_error(Path(path), str(error)) from None


def _decode_design(stored: schema.StoredModel) -> _Design:
    inputs, family = stored.inputs, get_family(stored.family)
    has_intercept = stored.intercept is not None
    if has_intercept and not family.has_intercept:
        raise ValueError(f"a {family.adjective} model has no intercept")
    if isinstance(inputs, schema.StoredArray):
        layout = Layout.from_columns(inputs.columns, intercept=has_intercept)
        return _Design(family, layout, None, np.empty(0) if inputs.has_offset else None)
    source = decode_table(inputs, has_intercept)
    return _Design(family, source.design.layout, source, None)


def _decode_coefficients(stored: schema.StoredModel, design: _Design) -> tuple[Floats, Floats]:
    names, classes = design.layout.names, stored.classes
    if design.family.has_classes != bool(classes) or len(set(classes)) < len(classes):
        raise ValueError(f"classes={classes} does not suit the {stored.family} family")
    if sorted(names) != sorted(stored.coefficients):
        differing = sorted(set(names).symmetric_difference(stored.coefficients))
        raise ValueError(
            f"inputs and coefficients differ in {format_list(differing) or 'a repeated name'}"
        )
    shape = (len(classes),) if classes else ()
    intercept = np.zeros(shape) if stored.intercept is None else stored.intercept
    values = [intercept, *(stored.coefficients[name] for name in names)]
    if any(np.shape(value) != shape for value in values):
        expected = f"a list of {len(classes)} numbers" if classes else "one number"
        raise ValueError(f"the intercept and each coefficient must be {expected}")
    stacked = np.array(values, np.float64).T
    return stacked[..., 0], np.ascontiguousarray(stacked[..., 1:])
