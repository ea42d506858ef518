from pathlib import Path

from click import argument, command
from click.exceptions import Exit

from selparity.cli import options


@command("report")
@argument("directory", type=options.PATH, metavar="DIR", help="A directory that `run` wrote.")
@options.TRUST
@options.OVERWRITE
def handle_report(directory: Path, trust: bool, overwrite: bool) -> None:
    """Write a study's tables and report again from its stored replicates; nothing is fitted.

    Exits 1 if any fit differs or failed.

    \b
    Example:
      selparity report results/nine-methods-base
    """
    from selparity.api.run import report

    results = report(directory, trust=trust, overwrite=overwrite)
    print(results)
    if not results.passed:
        raise Exit(1)
