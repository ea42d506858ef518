"""One colour and marker for each method, from Okabe and Ito's colour-blind-safe palette."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from selparity.core.method import METHODS

BLUE, ORANGE, GREEN, PURPLE = "#0072b2", "#e69f00", "#009e73", "#cc79a7"
VERMILION, SKY, BLACK, GREY = "#d55e00", "#56b4e9", "#000000", "#777777"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, BLACK, VERMILION, SKY, GREY)
_MARKERS = "sDoPX*<>^vph"

# A search's colour encodes its criterion, and its marker its direction.
_CRITERIA = {"p": BLUE, "aic": ORANGE, "bic": GREEN, "cv": PURPLE}
_PENALTIES = {"lasso": BLACK, "ridge": SKY, "enet": VERMILION}
_DIRECTIONS = {
    "forward": ("^", "-", True),
    "backward": ("v", "--", False),
    "both": ("D", ":", True),
}


@dataclass(frozen=True, slots=True)
class Style:
    colour: str
    marker: str
    line: str = "-"
    filled: bool = True

    @property
    def to_keywords(self) -> dict[str, Any]:
        """Return this style as keywords of matplotlib's `plot`."""
        return {
            "color": self.colour,
            "marker": self.marker,
            "linestyle": self.line,
            "markerfacecolor": self.colour if self.filled else "white",
        }


def method_styles(labels: Iterable[str]) -> dict[str, Style]:
    """Return a style for each label, unlike the others'.

    A registered method's name has the same style in every report, unless an earlier label has it.
    Other labels get theirs in order, so pass all of a study's labels for each of its figures.
    """
    labels = list(dict.fromkeys(labels))
    registered = _build_registered_styles()
    styles: dict[str, Style] = {}
    for label in filter(registered.__contains__, labels):
        # There are more methods than pairs of a colour and a marker.
        taken = {(style.colour, style.marker) for style in styles.values()}
        if (registered[label].colour, registered[label].marker) not in taken:
            styles[label] = registered[label]
    for label in labels:
        if label not in styles:
            styles[label] = _choose_unused_style(list(styles.values()))
    return {label: styles[label] for label in labels}


def _build_registered_styles() -> dict[str, Style]:
    styles = {}
    seen = Counter[str]()
    for name in METHODS:
        first, _, rest = name.partition("-")
        if first in _DIRECTIONS and rest in _CRITERIA:
            styles[name] = Style(_CRITERIA[rest], *_DIRECTIONS[first])
        else:
            colour = _PENALTIES.get(first, GREY)
            styles[name] = _make_variant(
                colour, _MARKERS[seen[colour] % len(_MARKERS)], seen[colour]
            )
            seen[colour] += 1
    return styles


def _make_variant(colour: str, marker: str, earlier: int) -> Style:
    """Return a style whose line and fill differ from the `earlier` styles of its colour."""
    return Style(colour, marker, ("-", "--", ":")[earlier % 3], earlier % 2 == 0)


def _choose_unused_style(taken: list[Style]) -> Style:
    pairs = Counter((style.colour, style.marker) for style in taken)
    colours = Counter(style.colour for style in taken)
    markers = Counter(style.marker for style in taken)
    colour = min(COLOURS, key=colours.__getitem__)
    marker = min(_MARKERS, key=lambda marker: (pairs[colour, marker], markers[marker]))
    return _make_variant(colour, marker, colours[colour])
