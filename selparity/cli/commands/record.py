from pathlib import Path

from click import argument, command, option

from selparity.cli import options
from selparity.cli.table_options import add_table_options


@command("record")
@argument("file", type=options.PATH, metavar="FILE", help="The baseline to write.")
@argument(
    "data",
    nargs=-1,
    callback=options.convert_to_list,
    metavar="[DATA]...",
    help="Files or R data sets, as for fit.",
)
@options.RESPONSE
@options.FORMULA
@options.METHODS
@option("--engine", metavar="E", help="The engine to record; native by default.")
@options.add_model_options
@option("--seed", type=int, metavar="N", help="As in R's set.seed; 1 by default.")
@option("--outputs", metavar="NAME,...", help="Store these too: covariance, predictions, path.")
@options.R_CHOICE
@option("--update", is_flag=True, help="Replace FILE, keeping the data and methods unless given.")
@add_table_options
def handle_record(
    file: Path,
    data: list[str] | None,
    y: str | None,
    formula: str | None,
    method: list[str] | None,
    engine: str | None,
    family: str | None,
    weights: str | None,
    force: list[str] | None,
    ties: str,
    folds: str | None,
    holdout: str | None,
    seed: int | None,
    outputs: str | None,
    r: str | None,
    update: bool,
) -> None:
    """Store an engine's results with their inputs and versions, for `diff` to compare with.

    Without DATA, on the built-in battery; without --method, for every method that applies.
    If a fit fails, nothing is written.

    \b
    Example:
      selparity record lasso.json --engine r --method lasso:lambda=0.1
    """
    from selparity.api.baselines import record

    first, more = (data[0], data[1:]) if data else (None, [])
    model = {"formula": formula, "family": family, "weights": weights, "force": force}
    print(
        record(
            file,
            first,
            y,
            method,
            engine=engine,
            seed=seed,
            update=update,
            outputs=outputs,
            r=r,
            more_data=more,
            ties=ties,
            folds=folds,
            holdout=holdout,
            **model,
        )
    )
