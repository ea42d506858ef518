import json
from pathlib import Path

from click import argument, command, option
from click.exceptions import Exit

from selparity.cli import options


@command("compare")
@argument("suite", metavar="SUITE", help="A TOML file, or the bundled suite `libraries`.")
@option(
    "--only",
    multiple=True,
    callback=options.convert_to_list,
    metavar="NAME",
    help="Run only this comparison; repeatable.",
)
@option("--record", type=options.PATH, metavar="DIR", help="Store R's results, for --replay.")
@option("--replay", type=options.PATH, metavar="DIR", help="Use stored results instead of R.")
@option(
    "--out",
    type=options.PATH,
    metavar="DIR",
    help="Write a report: HTML, Markdown, JSON and JUnit.",
)
@options.JSON
@options.OVERWRITE
def handle_compare(
    suite: str,
    only: list[str] | None,
    record: Path | None,
    replay: Path | None,
    out: Path | None,
    as_json: bool,
    overwrite: bool,
) -> None:
    """Compare any Python functions with any R functions, on the cases of a suite file.

    Exits 1 if any case differs or failed.

    \b
    Examples:
      selparity compare suite.toml --out report
      selparity compare libraries --only p.adjust
    """
    from selparity.api.suite import compare_suite

    result = compare_suite(
        suite, only=only or (), record=record, replay=replay, out=out, overwrite=overwrite
    )
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)
    if not result.passed:
        raise Exit(1)
