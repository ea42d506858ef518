"""Text formatting that the pages share."""

import math
import re
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")

_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def replace_unprintable(text: str) -> str:
    """Replace the characters that XML and LaTeX cannot hold, such as a traceback's colours."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(names: Sequence[str], most: int = 6) -> str:
    """Return "a, b and c", cutting a long list short."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def truncate_middle(name: str, most: int) -> str:
    """Fit a name on one line of a figure. Its end stays, as that is where variants differ."""
    line = " ".join(name.split())
    return line if len(line) <= most else f"{line[: most // 2 - 1]}…{line[-(most // 2) :]}"


def split_evenly(items: list[T], most: int) -> list[list[T]]:
    """Split into as few groups of at most `most` as can be, all of about one size."""
    size = math.ceil(len(items) / math.ceil(len(items) / most)) if items else 1
    return [items[first : first + size] for first in range(0, len(items), size)]
