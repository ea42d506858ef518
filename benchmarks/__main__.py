"""Time selparity beside its peers, on one thread and on fresh data, and print Markdown tables."""

import argparse
import compileall
import os
import re
import secrets
from pathlib import Path

from threadpoolctl import threadpool_limits

import selparity
from benchmarks import (
    battery,
    firth,
    fits,
    multinomial,
    other_penalties,
    performance,
    processes,
    shapes,
    sparse,
    startup,
    studies,
    survival,
    sweep,
    values,
)
from benchmarks.measure import describe_machine

SECTIONS = {
    "sweep": sweep.measure_sweep,
    "small": fits.measure_small_fits,
    "formulas": fits.measure_formulas,
    "estimators": fits.measure_estimators,
    "batches": fits.measure_batches,
    "cross-validated": fits.measure_cross_validation,
    "families": fits.measure_families,
    "large": fits.measure_large_fits,
    "wide": shapes.measure_wide_fits,
    "threads": shapes.measure_threads,
    "sparse": sparse.measure_sparse_fits,
    "multinomial": multinomial.measure_multinomial_fits,
    "other-penalties": other_penalties.measure_other_penalties,
    "optimism": performance.measure_optimism,
    "firth": firth.measure_firth_fits,
    "dfbeta": firth.measure_dfbeta_shrinkage,
    "splines": survival.measure_spline_and_interval_searches,
    "first-command": startup.measure_first_commands,
    "best-subset": startup.measure_subset_searches,
    "battery": battery.measure_battery,
    "compare-cases": values.measure_small_cases,
    "compare-memory": values.measure_large_result,
    "studies": studies.measure_studies,
    "r-engine": processes.measure_r_engine,
    "command": processes.measure_commands,
    "limits": studies.measure_lower_bounds,
    "scale": studies.measure_scaling,
}
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"default: all of {', '.join(SECTIONS)}")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--write", action="store_true", help="put the tables in docs/benchmarks.md")
    arguments = parser.parse_args()
    if unknown_sections := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown section {min(unknown_sections)}")
    # An installed package has its bytecode, so a timed command must not compile the source.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    compileall.compile_dir(Path(selparity.__file__).parent, quiet=1)
    tables = {"machine": describe_machine()}
    print(tables["machine"])
    for name in arguments.sections or SECTIONS:
        print(f"\n## {name}\n", flush=True)
        lines = []
        with threadpool_limits(1):
            for cells in SECTIONS[name](arguments.seed):
                rule = "" if lines else "\n" + "|---" * len(cells) + "|"
                lines.append(f"| {' | '.join(cells)} |{rule}")
                print(lines[-1], flush=True)
        tables[name] = "\n".join(lines) + f"\n\nSeed {arguments.seed}."
        if arguments.write:
            _write_tables(tables)


def _write_tables(tables: dict[str, str]) -> None:
    page = PAGE.read_text(encoding="utf-8")
    for name, table in tables.items():
        page = re.sub(
            f"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", rf"\g<1>{table}\n\2", page, count=1
        )
    PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
