"""`selparity fit`."""

import json
import sys
from pathlib import Path

from click import command, option

from selparity.cli import options
from selparity.cli.fit_outputs import FitOutputs
from selparity.cli.startup import defer_compilation
from selparity.cli.table_options import add_table_options


@command("fit")
@options.DATA
@options.METHOD
@options.RESPONSE
@options.FORMULA
@options.add_model_options
@options.SEED
@options.ENGINE
@option(
    "--validate",
    metavar="loo|K|folds",
    help="Cross-validate the whole procedure; folds uses --folds.",
)
@options.BOOTSTRAP
@options.OPTIMISM
@options.SUBSAMPLE
@option(
    "--jobs",
    type=int,
    metavar="N",
    help="Threads for folds and resamples; one per core by default.",
)
@option(
    "--predict",
    metavar="DATA",
    help="Print a prediction for each of these rows; the summary goes to standard error.",
)
@option(
    "--plot",
    type=options.PATH,
    metavar="FILE",
    help="Draw the fit's plots in a .png, .svg or .pdf file.",
)
@option(
    "--out",
    type=options.PATH,
    metavar="DIR",
    help="Write a page, its tables, the R code and the saved model.",
)
@option(
    "--save",
    type=options.PATH,
    metavar="FILE",
    help="Save the model as JSON, for `selparity predict`.",
)
@option(
    "--times", metavar="T1,T2,...", help="Save a Cox model's baseline hazard at these times only."
)
@options.OVERWRITE
@options.JSON
@add_table_options
@defer_compilation
def handle_fit(
    data: str,
    method: str,
    y: str | None,
    formula: str | None,
    family: str | None,
    weights: str | None,
    force: list[str] | None,
    ties: str,
    folds: str | None,
    holdout: str | None,
    seed: int,
    engine: str,
    validate: str | None,
    bootstrap: int | None,
    optimism: int | None,
    subsample: float | None,
    jobs: int | None,
    predict: str | None,
    plot: Path | None,
    out: Path | None,
    save: Path | None,
    times: str | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Fit one method to one table.

    Example: selparity fit cars.csv --formula 'mpg ~ .' --method backward-aic
    """
    from selparity.api.fit import fit
    from selparity.api.fit_result import check_plot_file, replace_non_finite
    from selparity.api.inputs import load_columns

    # Before the fit, which can be long.
    new_rows = None if predict is None else load_columns(predict)
    if plot:
        check_plot_file(plot, overwrite=overwrite)
    outputs = FitOutputs(out, save, times, overwrite)
    result = fit(
        data,
        y,
        method,
        formula=formula,
        family=family,
        weights=weights,
        force=force,
        ties=ties,
        folds=folds,
        holdout=holdout,
        seed=seed,
        engine=engine,
        validate=validate,
        bootstrap=bootstrap,
        optimism=optimism,
        subsample=subsample,
        n_jobs=-1 if jobs is None and engine == "native" else jobs,
    )
    predictions = (
        None if new_rows is None else replace_non_finite(result.predict(new_rows).tolist())
    )
    if as_json:
        print(json.dumps(result.to_dict() | {"predictions": predictions}, indent=2))
    elif predictions is None:
        print(result)
    else:
        print(result, file=sys.stderr)
        print("prediction", *("NA" if value is None else value for value in predictions), sep="\n")
    if plot:
        result.save_plots(plot, overwrite=overwrite)
    outputs.write_files(result)
