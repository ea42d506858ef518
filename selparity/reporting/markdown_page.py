"""A report as GitHub-flavoured Markdown, with its figures in files beside it."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence

from selparity.reporting.blocks import SIGNS, Block, Claims, Code, Figure, Report, Section, Table
from selparity.reporting.cells import FormattedCell, format_columns
from selparity.reporting.claims import expand_claims
from selparity.reporting.text import replace_unprintable

# An underscore inside a word is no markup, and reads better bare.
_INLINE_MARKUP = re.compile(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_LIST_MARKER = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)](?= |$))")

Names = Mapping[Table | Figure, str]


def render_markdown(report: Report, names: Names) -> str:
    parts = [f"# {escape_markdown(report.title)}", _render_paragraph(report.subtitle)]
    for finding in report.headline:
        answer = escape_markdown(f"{SIGNS[finding.tone]} {finding.answer}")
        details = [f"- {_render_paragraph(detail)}" for detail in finding.details]
        parts += [f"**{escape_markdown(finding.question)}** {answer}", "\n".join(details)]
    parts += _render_blocks(report.blocks, 2, names)
    return replace_unprintable("\n\n".join(filter(None, parts))) + "\n"


def escape_markdown(text: str) -> str:
    return html.escape(_INLINE_MARKUP.sub(r"\\\g<0>", " ".join(text.split())), quote=False)


def _render_paragraph(text: str) -> str:
    return _LIST_MARKER.sub(r"\1\\\2", escape_markdown(text))


def _render_blocks(blocks: Sequence[Block], level: int, names: Names) -> Iterator[str]:
    for block in blocks:
        match block:
            case Section(folded=True):
                title = html.escape(" ".join(block.title.split()))
                yield f"<details><summary>{title}</summary>"
                yield from _render_blocks(block.blocks, level + 1, names)
                yield "</details>"
            case Section():
                yield f"{'#' * min(level, 6)} {escape_markdown(block.title)}"
                yield from _render_blocks(block.blocks, level + 1, names)
            case Claims():
                yield from _render_blocks(expand_claims(block), level, names)
            case Table():
                yield _render_paragraph(block.caption)
                yield _render_table(block)
            case Figure():
                yield f"![{escape_markdown(block.name)}](figures/{names[block]}.svg)"
                yield _render_paragraph(block.caption)
            case Code():
                fence = _make_code_fence(block.text, 3)
                yield f"{fence}text\n{block.text}\n{fence}"
            case _:
                yield _render_paragraph(block)


def _render_table(table: Table) -> str:
    columns = format_columns(table)
    rows = [
        [escape_markdown(column.title) for column in columns],
        ["--:" if column.numeric else "---" for column in columns],
        *zip(*(map(_render_cell, column.cells) for column in columns), strict=True),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _render_cell(cell: FormattedCell) -> str:
    if cell.kind == "code" and cell.text.strip():
        fence = _make_code_fence(cell.text, 1)
        return " ".join([fence, *cell.text.replace("|", r"\|").splitlines(), fence])
    text = escape_markdown(f"{SIGNS.get(cell.kind, '')} {cell.text}")
    return f"**{text}**" if cell.kind == "best" else text


def _make_code_fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
