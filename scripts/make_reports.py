"""Regenerate reports/ from the bundled studies.

    python scripts/make_reports.py [STUDY...]

Without names, every study that needs no outside file is run, at its own settings. A report's
Markdown, its figures and claims.csv are kept; the replicates are not.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

import selparity
from selparity.api.studies import BUNDLED, list_bundled_studies
from selparity.simulation.planning.study_file import read_toml

REPORTS = Path(__file__).parents[1] / "reports"
LARGEST_TOTAL = 5_000_000


def requires_data_file(name: str) -> bool:
    design = read_toml(BUNDLED / f"{name}.toml")["design"]
    return design["kind"] == "table" and "data" not in design


def regenerate_report(name: str) -> bool:
    """Run a study, replace its report, and say whether every compared fit passed."""
    with tempfile.TemporaryDirectory(prefix="selparity-report-") as scratch:
        results = selparity.run(name, out=Path(scratch, name))
        markdown = (results.folder / "report.md").read_text(encoding="utf-8")
        shutil.rmtree(REPORTS / name, ignore_errors=True)
        for part in ("report.md", "claims.csv", *re.findall(r"\((figures/[^)]+)\)", markdown)):
            if (results.folder / part).exists():
                (REPORTS / name / part).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(results.folder / part, REPORTS / name / part)
        return bool(results.passed)


def main(names: list[str]) -> str | None:
    if unknown := set(names) - set(list_bundled_studies()):
        return f"no such study: {', '.join(unknown)}; known: {', '.join(list_bundled_studies())}"
    for name in names or [name for name in list_bundled_studies() if not requires_data_file(name)]:
        print(f"{name}: {'passed' if regenerate_report(name) else 'some fits differ or failed'}")
    total = sum(path.stat().st_size for path in REPORTS.rglob("*") if path.is_file())
    return f"reports/ takes {total:,} bytes; the limit is 5 MB" if total > LARGEST_TOTAL else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
