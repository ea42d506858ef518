"""A user's metric: `NAME(fit, truth)` returns a number for one replicate."""

from copy import deepcopy
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.errors import InputError
from selparity.core.fits import Fits, Status
from selparity.runtime.user_code.loader import UserCode, format_user_error
from selparity.simulation.designs import Draw


@dataclass(frozen=True, slots=True)
class UserMetric:
    code: UserCode

    def __call__(self, fits: Fits, draw: Draw) -> Floats:
        function = self.code.target
        values = np.full(len(fits), np.nan)
        for row in np.flatnonzero(fits.status == Status.OK).tolist():
            try:
                value = function(
                    _build_fit_argument(fits, draw, row), _build_truth_argument(draw, row)
                )
                values[row] = np.nan if value is None else float(value)
            except Exception as error:
                raise InputError(
                    f"{self.code.label} failed on replicate {draw.reps[row]}: "
                    + format_user_error(error)
                ) from error
        return values


def _build_fit_argument(fits: Fits, draw: Draw, row: int) -> SimpleNamespace:
    errors = fits.extras.get("standard_errors")
    per_row = {
        "intercept": fits.intercept,
        "coefficients": fits.slopes,
        "selected": fits.selected,
        "standard_errors": None if errors is None else errors[:, 1:],
        "lambda_": fits.lambda_,
        "shrinkage": fits.shrinkage,
        "X": draw.batch.design.to_dense(),
        "y": draw.batch.y,
    }
    return SimpleNamespace(
        names=draw.batch.layout.names,
        classes=fits.classes,
        extras={name: _make_read_only(values[row]) for name, values in fits.extras.items()},
        **{
            name: None if rows is None else _make_read_only(rows[row])
            for name, rows in per_row.items()
        },
    )


def _build_truth_argument(draw: Draw, row: int) -> SimpleNamespace:
    truth = draw.truth.take(row)
    parts = {name: getattr(truth, name) for name in ("beta", "intercept", "sigma2", "covariance")}
    return SimpleNamespace(
        **{name: _make_read_only(v) for name, v in (truth.extras | parts).items()}
    )


def _make_read_only(value: Any) -> Any:
    """Prevent a user metric from mutating the fits or the true parameters."""
    if not isinstance(value, np.ndarray):
        return deepcopy(value)
    view = value.view()
    view.flags.writeable = False
    return view
