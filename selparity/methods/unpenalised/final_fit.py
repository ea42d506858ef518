"""The unpenalised fit that follows a choice of terms."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Ints
from selparity.core.fits import Fits, Status, Steps
from selparity.core.method import MethodSpec
from selparity.methods.unpenalised.fitter_factory import create_fitter
from selparity.methods.unpenalised.shrinkage import Shrinker
from selparity.methods.workspace import Workspace


class Selection(NamedTuple):
    key: Hashable  # methods with the same key share this selection, and the work that follows it
    selected: Flags
    status: Ints
    steps: Steps | None = None
    notes: Ints | None = None


def make_refused_fits(workspace: Workspace, status: Status, message: str = "") -> Fits:
    batch = workspace.batch
    fits = Fits.allocate_rows(len(batch), batch.p, len(batch.layout.terms), status)
    fits.messages = dict.fromkeys(range(len(batch) if message else 0), message)
    return fits


def count_lost_df(workspace: Workspace, spec: MethodSpec) -> int:
    """Return 1 if the intercept is left out of the count behind the residual degrees of freedom."""
    return int(spec["residual_df"] == "n-k" and workspace.batch.layout.intercept)


def fit_final_model(workspace: Workspace, spec: MethodSpec, selection: Selection) -> Fits:
    layout, lost_df = workspace.batch.layout, count_lost_df(workspace, spec)
    columns, key = selection.selected, (selection.key, spec["firth"])
    if len(layout.names) != len(layout.terms):
        columns = np.repeat(columns, np.diff(layout.starts), axis=1)
    estimate = workspace.get_shared(
        (key, "refit", lost_df),
        lambda: create_fitter(workspace, firth=spec["firth"]).fit_columns(columns, lost_df),
    )
    fits = Fits(
        status=np.where(selection.status, selection.status, estimate.status),
        intercept=estimate.intercept,
        slopes=estimate.slopes,
        selected=selection.selected,
        aliased=estimate.aliased,
        steps=selection.steps,
        notes=selection.notes,
        extras={"standard_errors": estimate.standard_errors},
    )
    if estimate.residual_variance is not None:
        fits.extras["residual_variance"] = estimate.residual_variance
    if spec["shrink"] != "none" or spec["post_cv"] is not None:
        estimated = columns & ~estimate.aliased & (fits.status == 0)[:, None]
        fitter = create_fitter(workspace, firth=spec["firth"])
        Shrinker(workspace, fitter, key, estimated, fits).apply_shrinkage(
            spec, estimate.model_chi_square
        )
    return fits
