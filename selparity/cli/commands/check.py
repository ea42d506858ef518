import json
from pathlib import Path

from click import command, option
from click.exceptions import Exit

from selparity.cli import options
from selparity.cli.table_options import add_table_options


@command("check")
@options.OPTIONAL_DATA
@options.RESPONSE
@options.FORMULA
@options.METHODS
@options.ENGINE
@option(
    "--against", default="r", show_default=True, metavar="E", help="The engine to compare with."
)
@options.add_model_options
@options.BOOTSTRAP
@options.OPTIMISM
@options.SUBSAMPLE
@options.SEED
@option("--thorough", is_flag=True, help="Add random problems, and reduce any that fails.")
@option(
    "--budget", type=float, metavar="SECONDS", help="--thorough for this long, in place of 60 s."
)
@option("--timeout", type=float, metavar="SECONDS", help="The limit on one fit by R or your code.")
@options.OUTPUTS
@options.RTOL
@options.TOLERANCES
@options.KNOWN_DIFFERENCES
@options.R_CHOICE
@options.JSON
@option(
    "--out",
    type=options.PATH,
    metavar="DIR",
    help="Write a report, and each failing problem at its smallest.",
)
@option("--junit", type=options.PATH, metavar="FILE", help="Write JUnit XML.")
@option("--include-data", is_flag=True, help="Copy rows of DATA into the reproducers in --out.")
@options.OVERWRITE
@add_table_options
def handle_check(
    data: str | None,
    y: str | None,
    formula: str | None,
    method: list[str] | None,
    engine: str,
    against: str,
    family: str | None,
    weights: str | None,
    force: list[str] | None,
    ties: str,
    folds: str | None,
    holdout: str | None,
    bootstrap: int | None,
    optimism: int | None,
    subsample: float | None,
    seed: int,
    thorough: bool,
    budget: float | None,
    timeout: float | None,
    outputs: str | None,
    rtol: float | None,
    tolerance: list[str] | None,
    known_difference: list[str] | None,
    r: str | None,
    as_json: bool,
    out: Path | None,
    junit: Path | None,
    include_data: bool,
    overwrite: bool,
) -> None:
    """Compare two engines on the same data, folds and seed, and say why they differ.

    Without DATA, on a built-in battery of easy and hard problems; without --method, for every
    method that applies. Exits 1 if any fit differs or failed.

    \b
    Examples:
      selparity check r:MASS::UScrime --y y
      selparity check --engine py:port.py:fit --method lasso:lambda=0.1 --out report
    """
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    from selparity.api.check import check

    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("starting", total=None)
        result = check(
            data,
            y,
            method,
            engine=engine,
            against=against,
            formula=formula,
            family=family,
            weights=weights,
            force=force,
            ties=ties,
            folds=folds,
            holdout=holdout,
            bootstrap=bootstrap,
            optimism=optimism,
            subsample=subsample,
            seed=seed,
            thorough=thorough if budget is None else budget,
            timeout=timeout,
            out=out,
            junit=junit,
            outputs=outputs,
            rtol=rtol,
            tolerances=options.parse_tolerances(tolerance),
            known_differences=options.parse_known_differences(known_difference),
            r=r,
            include_data=include_data,
            overwrite=overwrite,
            progress=lambda done, total, text: bar.update(
                task, completed=done, total=total, description=text
            ),
        )
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)
    if not result.passed:
        raise Exit(1)
