"""`selparity predict`."""

import json
from pathlib import Path

from click import argument, command, option

from selparity.cli import options
from selparity.cli.table_options import add_table_options
from selparity.core.errors import InputError


@command("predict")
@argument(
    "model",
    type=options.PATH,
    metavar="MODEL",
    help="A file that `fit --save` or `fit --out` wrote.",
)
@options.DATA
@option("--type", metavar="response|link", help="The mean (default), or the linear predictor.")
@option(
    "--times",
    metavar="T1,T2,...",
    help="Print a Cox model's survival probabilities at these times.",
)
@option("--offset", metavar="COL", help="The offsets, if the fit had an `offset` argument.")
@option("--strata", metavar="COL", help="The strata, if a fit to an array had them.")
@options.JSON
@add_table_options
def handle_predict(
    model: Path,
    data: str,
    type: str | None,
    times: str | None,
    offset: str | None,
    strata: str | None,
    as_json: bool,
) -> None:
    """Print a saved model's prediction for each row of a table, as CSV.

    Example: selparity predict model.json patients.csv --times 365,730
    """
    from selparity.api.saved.model import load_model
    from selparity.api.saved.predictions import predict_table
    from selparity.reporting.csv_file import render_csv

    predictions = predict_table(
        load_model(model),
        data,
        type=type,
        times=parse_times(times),
        offset_column=offset,
        strata_column=strata,
    )
    if as_json:
        finite = predictions.astype(object).where(predictions.abs() < float("inf"), None)
        print(json.dumps(finite.to_dict("list"), indent=2))
    else:
        print(render_csv(predictions, missing="NA"), end="")


def parse_times(text: str | None) -> list[float] | None:
    """Return the distinct numbers of a comma-separated list."""
    try:
        return None if text is None else list(dict.fromkeys(map(float, text.split(","))))
    except ValueError:
        raise InputError(f"--times takes numbers with commas between them; got {text!r}") from None
