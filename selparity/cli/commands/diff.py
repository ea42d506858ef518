import json
from pathlib import Path

from click import argument, command, option
from click.exceptions import Exit

from selparity.cli import options


@command("diff")
@argument(
    "first",
    type=options.PATH,
    metavar="FILE|DIR",
    help="A baseline, a result directory or a study file.",
)
@argument(
    "second",
    type=options.PATH,
    required=False,
    metavar="[DIR]",
    help="Another result directory of the same study.",
)
@option("--engine", metavar="E", help="The engine under test; native by default.")
@option(
    "--method",
    multiple=True,
    callback=options.convert_to_list,
    metavar="SPEC",
    help="Only this recorded method; repeatable.",
)
@options.OUTPUTS
@options.RTOL
@options.TOLERANCES
@options.KNOWN_DIFFERENCES
@options.R_CHOICE
@option("--against", metavar="git:REV", help="For a study file: the revision to compare with.")
@option("--reps", type=int, metavar="N", help="With --against: replicates per scenario.")
@options.JSON
def handle_diff(
    first: Path,
    second: Path | None,
    engine: str | None,
    method: list[str] | None,
    outputs: str | None,
    rtol: float | None,
    tolerance: list[str] | None,
    known_difference: list[str] | None,
    r: str | None,
    against: str | None,
    reps: int | None,
    as_json: bool,
) -> None:
    """Say what has moved: between a baseline and an engine, or between two runs of a study.

    Exits 1 if anything has.

    \b
    Examples:
      selparity diff lasso.json --engine py:port.py:fit
      selparity diff results/before results/after
      selparity diff study.toml --against git:HEAD --reps 100
    """
    from selparity.api.baselines import diff

    result = diff(
        first,
        second,
        engine=engine,
        method=method,
        outputs=outputs,
        rtol=rtol,
        tolerances=options.parse_tolerances(tolerance),
        known_differences=options.parse_known_differences(known_difference),
        r=r,
        against=against,
        reps=reps,
    )
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)
    if not result.passed:
        raise Exit(1)
