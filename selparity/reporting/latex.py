"""A table as LaTeX. Its first line names the packages that it needs."""

import re
import unicodedata

from selparity.reporting.blocks import Table
from selparity.reporting.cells import Column, FormattedCell, format_columns
from selparity.reporting.text import replace_unprintable

_ROWS_ON_A_PAGE = 45
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_GREEK = {
    unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}"): name
    for case, names in {
        "SMALL": "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho "
        "sigma tau upsilon phi chi psi omega",
        "CAPITAL": "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega",
    }.items()
    for name in names.split()
}
_MATHS = _GREEK | {
    "±": "pm",
    "∞": "infty",
    "≤": "le",
    "≥": "ge",
    "≈": "approx",
    "≠": "ne",
    "√": "surd",
    "\N{MULTIPLICATION SIGN}": "times",
}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"$\\{name}$" for character, name in _MATHS.items()}
    | {chr(0x2080 + digit): f"$_{digit}$" for digit in range(10)}
    # After \\, a row that began with [ or * would be read as its argument.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "\N{MINUS SIGN}": "$-$",
        "\N{PRIME}": "$'$",
        "\N{REPLACEMENT CHARACTER}": "?",
    }
)


def render_latex(table: Table) -> str:
    columns = format_columns(table)
    width = 0.5 / max(1, sum(column.prose for column in columns))
    alignment = "".join(_get_alignment(column, width) for column in columns)
    caption = f"\\caption{{{escape_latex(table.caption)}}}"
    head = [
        "\\toprule",
        _render_row([escape_latex(column.title) for column in columns]),
        "\\midrule",
    ]
    cells = zip(*(column.cells for column in columns), strict=True)
    body = [*(_render_row([*map(_render_cell, row)]) for row in cells), "\\bottomrule"]
    if len(table.rows) > _ROWS_ON_A_PAGE:
        lines = ["% Needs \\usepackage{booktabs,longtable}", f"\\begin{{longtable}}{{{alignment}}}"]
        lines += [caption + " \\\\", *head, "\\endfirsthead", *head, "\\endhead"]
        lines += [*body, "\\end{longtable}"]
    else:
        lines = ["% Needs \\usepackage{booktabs,graphicx}", "\\begin{table}", "\\centering\\small"]
        lines += [caption, _SHRINK_TO_FIT, f"\\begin{{tabular}}{{{alignment}}}", *head, *body]
        lines += ["\\end{tabular}}", "\\end{table}"]
    return "\n".join(lines) + "\n"


def escape_latex(text: str) -> str:
    escaped = " ".join(replace_unprintable(text).split()).translate(_ESCAPES)
    return re.sub(r"-(?=-)", "-{}", escaped)


def _get_alignment(column: Column, prose_width: float) -> str:
    if column.prose:
        return f"p{{{prose_width:.2f}\\linewidth}}"
    return "r" if column.numeric else "l"


def _render_row(cells: list[str]) -> str:
    return " & ".join(cells) + " \\\\"


def _render_cell(cell: FormattedCell) -> str:
    if cell.kind in ("number", "best"):
        text = escape_latex(cell.text.replace("-", "\N{MINUS SIGN}"))
        return f"\\textbf{{{text}}}" if cell.kind == "best" else text
    return (
        f"\\texttt{{{escape_latex(cell.text)}}}" if cell.kind == "code" else escape_latex(cell.text)
    )
