import sys
from pathlib import Path
from typing import Any

from click import argument, command, option
from click.exceptions import Exit

from selparity.cli import options


@command("run")
@argument("study", metavar="STUDY", help="A bundled study's name, or a TOML file.")
@option(
    "--out",
    type=options.PATH,
    metavar="DIR",
    help="The directory for results; results/NAME by default.",
)
@option("--reps", type=int, metavar="N", help="Replicates per scenario.")
@option("--r-reps", metavar="N", help="Send the first N of each scenario through R too; 0, or all.")
@option("--seed", type=int, metavar="N", help="In place of the study's seed.")
@option(
    "--engine",
    multiple=True,
    callback=options.convert_to_list,
    metavar="E",
    help="The engine of the methods that name none; repeatable.",
)
@option("--data", metavar="FILE", help="The table for a study on real data.")
@option("--jobs", type=int, metavar="N", help="Worker processes; one per core by default.")
@option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@option("--dry-run", is_flag=True, help="List the scenarios, and estimate time and disk.")
@options.OVERWRITE
def handle_run(
    study: str,
    out: Path | None,
    reps: int | None,
    r_reps: str | None,
    seed: int | None,
    engine: list[str] | None,
    data: str | None,
    jobs: int | None,
    scheduler: str | None,
    dry_run: bool,
    overwrite: bool,
) -> None:
    """Run a simulation study, check it against R, and write its report.

    Run again into the same directory, it does only what is missing. Exits 1 if any fit differs or
    failed. Bundled: nine-methods-base, nine-methods, shrinkage, shrinkage-glm, bodyfat, ozone,
    ports, best-subset.

    \b
    Examples:
      selparity run nine-methods-base
      selparity run mine.toml --reps 10000 --r-reps 50 --out results/mine
    """
    from selparity.api.run import run

    arguments: dict[str, Any] = {
        "out": out,
        "reps": reps,
        "r_reps": int(r_reps) if r_reps and r_reps.isdecimal() else r_reps,
        "seed": seed,
        "engine": engine or None,
        "data": data,
        "jobs": jobs,
        "scheduler": scheduler,
        "overwrite": overwrite,
    }
    if dry_run:
        print(run(study, dry_run=True, **arguments))
        return
    try:
        results = run(study, **arguments)
    except KeyboardInterrupt:
        print("interrupted; the same command goes on from what is stored", file=sys.stderr)
        raise
    print(results)
    if not results.passed:
        raise Exit(1)
