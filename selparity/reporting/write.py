"""Write a report in all its formats."""

import re
from collections.abc import Mapping
from pathlib import Path

from selparity.reporting.blocks import Figure, Report, Table, iter_blocks
from selparity.reporting.claims import build_claims_frame, collect_claims
from selparity.reporting.csv_file import build_table_frame, render_csv
from selparity.reporting.drawing import draw_figure
from selparity.reporting.html_page import render_html
from selparity.reporting.latex import render_latex
from selparity.reporting.markdown_page import render_markdown
from selparity.runtime.files import write_files

_MAX_NAME_LENGTH = 60
REPORT_FILES = ("report.html", "report.md", "claims.csv")


def write_report(
    report: Report,
    directory: Path | str,
    *,
    extra_files: Mapping[str, bytes | str] | None = None,
    overwrite: bool = False,
    prune: tuple[str, ...] = (),
) -> Path:
    """Write the pages, tables/, figures/ and `extra_files`; return the HTML page's path."""
    names = _assign_file_names(report)
    drawings = {
        block: draw_figure(block, name)
        for block, name in names.items()
        if isinstance(block, Figure)
    }
    contents: dict[str, bytes | str] = {
        "report.html": render_html(report, names, drawings),
        "report.md": render_markdown(report, names),
        **(extra_files or {}),
    }
    for block, name in names.items():
        if isinstance(block, Table):
            contents[f"tables/{name}.csv"] = render_csv(build_table_frame(block))
            contents[f"tables/{name}.tex"] = render_latex(block)
        else:
            contents[f"figures/{name}.svg"] = drawings[block].svg
            contents[f"figures/{name}.pdf"] = drawings[block].pdf
    if claims := collect_claims(report.blocks):
        contents["claims.csv"] = render_csv(build_claims_frame(claims))
    # An earlier report's exports would otherwise pass for this one's.
    stale = ("tables/", "figures/", "reproducers/", "claims.csv", *prune)
    write_files(Path(directory), contents, overwrite=overwrite, prune=stale)
    return Path(directory, "report.html")


def _assign_file_names(report: Report) -> dict[Table | Figure, str]:
    """Give each export a name of its own that every file system accepts."""
    names: dict[Table | Figure, str] = {}
    taken = set()
    for block in iter_blocks(report.blocks):
        if isinstance(block, Figure) or (isinstance(block, Table) and block.name):
            words = re.findall(r"[a-z0-9_]+", block.name.lower())
            name = stem = "-".join(words)[:_MAX_NAME_LENGTH] or "unnamed"
            copy = 1
            while (type(block), name) in taken:
                copy += 1
                name = f"{stem}-{copy}"
            taken.add((type(block), name))
            names[block] = name
    return names
