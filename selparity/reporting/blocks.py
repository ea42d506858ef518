"""The blocks of a report. It is built once, and each format renders the same blocks.

All text is plain: no renderer reads markup in it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, TypeAlias

from selparity.reporting.estimate import Estimate

Tone: TypeAlias = Literal["good", "warn", "bad", "plain"]
Painter: TypeAlias = Callable[[Any], object]  # takes one matplotlib Axes

# Colour never carries a meaning alone.
SIGNS = {"good": "✓", "warn": "≈", "bad": "✗", "plain": ""}


@dataclass(frozen=True, slots=True)
class Code:
    text: str


@dataclass(frozen=True, slots=True)
class Mark:
    """A verdict in a table."""

    text: str
    tone: Tone = "plain"


@dataclass(frozen=True, slots=True)
class Number:
    """A number shown to a fixed decimal place, such as a published one."""

    value: float
    decimals: int


Cell: TypeAlias = str | int | float | Estimate | Number | Mark | Code | None


@dataclass(frozen=True, slots=True, eq=False)
class Table:
    """Exported as tables/NAME.csv and tables/NAME.tex, unless `name` is empty."""

    name: str
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def __post_init__(self) -> None:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"each row of table {self.name!r} needs {len(self.columns)} cells")


@dataclass(frozen=True, slots=True, eq=False)
class Panel:
    """`draw` paints one Axes; `x` and `y` label its axes."""

    title: str
    draw: Painter
    x: str = ""
    y: str = ""
    projection: Literal["3d"] | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Figure:
    """Panels in a grid, with one legend. Exported as figures/NAME.svg and figures/NAME.pdf."""

    name: str
    caption: str
    panels: Sequence[Panel]
    columns: int = 2
    height: float = 2.6  # of a row, in inches
    share_y: bool = False

    def __post_init__(self) -> None:
        if not self.panels:
            raise ValueError(f"figure {self.name!r} has no panel")


@dataclass(frozen=True, slots=True)
class Claim:
    """`verdict` is holds, partly, fails, erratum or not computed; `note` explains it."""

    id: str
    claim: str
    published: float | Decimal | str | None  # a Decimal keeps its trailing zeros
    computed: float | None
    mcse: float | None
    verdict: str
    note: str = ""


@dataclass(frozen=True, slots=True, eq=False)
class Claims:
    """A source's claims beside this run's results, with the rule that judged them."""

    rule: str
    claims: Sequence[Claim]


@dataclass(frozen=True, slots=True, eq=False)
class Section:
    title: str
    blocks: Sequence[Block]
    folded: bool = False  # on screen, closed until the reader opens it

    def __post_init__(self) -> None:
        for block in self.blocks:
            if not isinstance(block, Block):
                kind = type(block).__name__
                raise TypeError(f"section {self.title!r} holds a {kind}, which is not a block")


Block: TypeAlias = str | Code | Table | Figure | Claims | Section


@dataclass(frozen=True, slots=True)
class Finding:
    """A question that the report's first screen answers."""

    question: str
    answer: str
    details: Sequence[str] = ()
    tone: Tone = "plain"


@dataclass(frozen=True, slots=True, eq=False)
class Report:
    title: str
    subtitle: str
    blocks: Sequence[Block]
    headline: Sequence[Finding] = ()


def iter_blocks(blocks: Sequence[Block]) -> Iterator[Block]:
    """Yield every block, those inside sections too, in reading order."""
    for block in blocks:
        yield block
        if isinstance(block, Section):
            yield from iter_blocks(block.blocks)
