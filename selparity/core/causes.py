"""The causes of a disagreement, as data. Text is rendered from them, and never parsed back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from selparity.core.fits import Status


@dataclass(frozen=True, slots=True)
class Cause:
    """One reason for a verdict other than `agree`.

    Attributes
    ----------
    code
        The stable identifier that docs/verdicts.md lists, such as ``lambda-scale``.
    description
        What the engine does, as a clause that follows `Diagnosis.engine_name`.
    fix
        The change that removes the cause, if one is known.
    parameters
        The settings under which the engine's output is reproduced, as plain values.
    is_confirmed
        False if the output is only consistent with the cause, which the text then says.
    """

    code: str
    description: str = ""
    fix: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict, hash=False)
    is_confirmed: bool = True

    def with_parameters(self, **parameters: Any) -> Cause:
        return replace(self, parameters=parameters)


Explanation = tuple[Cause, ...]  # a conjunction: causes that reproduce a result together


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """All that is known of one disagreement. ``str`` renders the public `cause` text.

    Attributes
    ----------
    explanations
        At least one alternative, the preferred one first. Each explains the result alone.
    engine_name
        The subject of the causes' descriptions; empty if they name their own.
    location
        The first step, term or value that differs.
    traceback
        The lines of an engine's error message after its first.

    Examples
    --------
    >>> cause = Cause("sd-n-minus-1", "standardises with n - 1", "use ddof=0", {"scale": "n-1"})
    >>> diagnosis = Diagnosis(((cause,),), "py:fit", location="the slope of x1")
    >>> diagnosis.codes
    (('sd-n-minus-1',),)
    >>> print(diagnosis)
    sd-n-minus-1: py:fit standardises with n - 1; use ddof=0. Where: the slope of x1
    """

    explanations: tuple[Explanation, ...]
    engine_name: str = ""
    location: str = ""
    traceback: str = ""

    @classmethod
    def from_message(cls, code: str, message: str = "", *, location: str = "") -> Diagnosis:
        """Build a diagnosis with one cause; `message` may end in a traceback."""
        summary, _, traceback = message.partition("\n")
        return cls(((Cause(code, summary),),), location=location, traceback=traceback)

    @property
    def code(self) -> str:
        """The code that the text starts with."""
        return self.explanations[0][0].code

    @property
    def codes(self) -> tuple[tuple[str, ...], ...]:
        """The codes of each alternative, without repeats."""
        return tuple(self._group_by_codes())

    @property
    def exception_type(self) -> str:
        """The class name that a Python traceback ends in; empty without a traceback."""
        return self.traceback.rstrip().rpartition("\n")[2].partition(":")[0]

    def format_clauses(self) -> list[str]:
        """Return the text without the traceback, split before each cause and the location."""
        clauses: list[str] = []
        for variants in self._group_by_codes().values():
            for index, causes in enumerate(zip(*variants, strict=True)):
                if clauses:
                    clauses[-1] += ";" if index else "."
                conjunction = "and " if index else "Or " if clauses else ""
                clauses.append(conjunction + self._format_variants(causes))
        if not self.location:
            return clauses
        *leading, last = clauses
        cause = self.explanations[0][0]
        if cause.fix:
            return [*leading, f"{last}.", f"Where: {self.location}"]
        return [*leading, f"{last}{'; ' if cause.description else ''}{self.location}"]

    def __str__(self) -> str:
        return "\n".join(filter(None, [" ".join(self.format_clauses()), self.traceback]))

    def _group_by_codes(self) -> dict[tuple[str, ...], list[Explanation]]:
        groups = defaultdict(list)
        for causes in self.explanations:
            groups[tuple(cause.code for cause in causes)].append(causes)
        return groups

    def _format_variants(self, variants: Iterable[Cause]) -> str:
        first, *others = dict.fromkeys(variants)
        qualifier = "" if first.is_confirmed else "is consistent with an engine that"
        words = filter(None, [self.engine_name, qualifier, first.description])
        text = f"{first.code}: {' '.join(words)}"
        if others:
            text += " (or " + ", or ".join(cause.description for cause in others) + ")"
        return f"{text}; {first.fix}" if first.fix else text


def get_status_code(status: Status) -> str:
    """Return the cause code of a fit that ended with `status`, such as ``too-few-rows``."""
    return "error" if status == Status.FAILED else status.name.lower().replace("_", "-")


def get_leading_code(stored_text: str) -> str:
    """Return the code of a cause in a result row, which stores the rendered text."""
    return stored_text.partition(":")[0]
