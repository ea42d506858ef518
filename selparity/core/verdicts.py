"""What a comparison of two engines concludes."""

from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any

from selparity.core.arrays import Floats, Ints
from selparity.core.causes import Diagnosis


class Verdict(IntEnum):
    """The numbers are stored in results."""

    AGREE = 0
    TIE = 1
    TOLERANCE = 2
    DIFFER = 3
    REFUSED = 4
    FAILED = 5

    def __str__(self) -> str:
        return self.name.lower()


VERDICTS = tuple(map(str, Verdict))
KNOWN = "known"  # a failure that the user accepts; it occurs in checks, but not in studies
FAILING = (str(Verdict.DIFFER), str(Verdict.FAILED))


@dataclass(slots=True, eq=False)
class Verdicts:
    """A row per problem of a batch. Every row that is not `agree` has a cause."""

    verdict: Ints
    max_difference: Floats  # NaN unless both engines fitted; inf if a value is not finite
    bound: Floats
    causes: dict[int, str] = field(default_factory=dict)  # the text of `diagnoses`
    compared: tuple[str, ...] = ()  # names of outputs
    not_compared: tuple[str, ...] = ()  # returned by one side only, unreadable, or not requested
    diagnoses: dict[int, Diagnosis] = field(default_factory=dict)
    differing: dict[int, tuple[str, ...]] = field(default_factory=dict)  # outputs, by row
    tolerances: dict[str, float] = field(default_factory=dict)  # the user's rtol, by output

    def set_verdict(self, row: int, verdict: Verdict, diagnosis: Diagnosis) -> None:
        self.verdict[row], self.diagnoses[row] = verdict, diagnosis
        self.causes[row] = str(diagnosis)


@dataclass(frozen=True, slots=True)
class Comparison:
    """One method on one problem, through two engines."""

    problem: str
    method: str
    engine: str
    against: str
    verdict: str
    max_difference: float
    bound: float
    cause: str | None = None  # the text of `diagnosis`, which sets it
    seconds: float = 0.0
    against_seconds: float = 0.0
    reproducer: str | None = None  # the reduced problem's file, relative to the output directory
    compared: tuple[str, ...] = ()  # names of outputs; empty unless both engines fitted
    not_compared: tuple[str, ...] = ()
    differing: tuple[str, ...] = ()
    tolerances: dict[str, float] = field(default_factory=dict, hash=False)  # rtol, by output
    known_differences: dict[str, str] = field(default_factory=dict, hash=False)  # reasons, by key
    diagnosis: Diagnosis | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.diagnosis is not None:
            object.__setattr__(self, "cause", str(self.diagnosis))

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of the JSON output, in which the diagnosis is the text `cause`."""
        names = (each.name for each in fields(self) if each.name != "diagnosis")
        return {name: getattr(self, name) for name in names}

    @property
    def code(self) -> str | None:
        """The leading code of the cause."""
        return None if self.diagnosis is None else self.diagnosis.code

    @property
    def passed(self) -> bool:
        return self.verdict not in FAILING


@dataclass(frozen=True, slots=True)
class SkippedComparison:
    """One method on one problem that was not sent through both engines."""

    problem: str
    method: str
    reason: str
