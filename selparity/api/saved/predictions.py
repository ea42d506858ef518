"""A saved model's predictions for a table, as `selparity predict` prints them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from selparity.api.inputs import load_table
from selparity.api.saved.model import SavedModel
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.io.columns import as_text


def predict_table(
    model: SavedModel,
    data: Any,
    *,
    type: str | None = None,
    times: Sequence[float] | None = None,
    offset_column: str | None = None,
    strata_column: str | None = None,
) -> pd.DataFrame:
    """Return a row for each row of `data`, and a column for each class or time."""
    if times is not None and type is not None:
        raise InputError("--times gives survival probabilities, so it takes no --type")
    if times is None and strata_column is not None:
        raise InputError("--strata applies only to survival probabilities; give --times too")
    frame = load_table(data)
    roles = {"offset": offset_column, "strata": strata_column}
    roles = {role: name for role, name in roles.items() if name is not None}
    for name in roles.values():
        if name not in frame.columns:
            raise make_unknown_name_error("column", str(name), map(str, frame.columns))
    arguments = {role: frame[name] for role, name in roles.items()}
    if not model.is_from_table:
        frame = frame.drop(columns=list(roles.values()))
    if times is None:
        predictions = model.predict(frame, type=type or "response", **arguments)
        return pd.DataFrame(predictions, columns=model.classes or ["prediction"])
    probabilities = model.predict_survival(frame, times, **arguments)
    return pd.DataFrame(probabilities, columns=[f"survival_{as_text(time)}" for time in times])
