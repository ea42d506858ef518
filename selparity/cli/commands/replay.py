import sys
from pathlib import Path

from click import argument, command, option

from selparity.cli import options


@command("replay")
@argument("directory", type=options.PATH, metavar="DIR", help="A directory that `run` wrote.")
@option("--rep", type=int, required=True, metavar="N", help="The replicate, from 1.")
@option("--method", required=True, metavar="SPEC", help="A label of the study, or any method.")
@option("--scenario", metavar="ID", help="The scenario, if the study has several.")
@option(
    "--out",
    type=options.PATH,
    metavar="FILE.R",
    help="Write the script here instead of printing it.",
)
@options.TRUST
@options.OVERWRITE
def handle_replay(
    directory: Path,
    rep: int,
    method: str,
    scenario: str | None,
    out: Path | None,
    trust: bool,
    overwrite: bool,
) -> None:
    """Write a plain R script that draws one replicate of a study, fits it and prints the results.

    The script needs neither Python nor selparity.

    \b
    Example:
      selparity replay results/nine-methods-base --rep 7 --method lasso-cp --out replay.R
    """
    from selparity.api.replay import replay

    script = replay(
        directory,
        rep=rep,
        method=method,
        scenario=scenario,
        out=out,
        trust=trust,
        overwrite=overwrite,
    )
    if out is None:
        print(script, end="")
    else:
        print(f"Wrote {out}; run it with Rscript.", file=sys.stderr)
