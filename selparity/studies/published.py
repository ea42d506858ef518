"""A source's printed numbers, and the rule by which a run's results are compared with them."""

import math
import tomllib
from decimal import Decimal
from pathlib import Path

from selparity.reporting.blocks import Claim, Claims
from selparity.reporting.estimate import Estimate

PAPER = (
    "H. C. van Houwelingen and W. Sauerbrei (2013), “Cross-Validation, Shrinkage and Variable "
    "Selection in Linear Regression Revisited”"
)

_STANDARD_ERRORS = 4
RULE = (
    "A printed number holds if this run's result is within its margin: half its last digit plus, "
    f"for simulated numbers, {_STANDARD_ERRORS} standard errors of the difference (this run's "
    "Monte Carlo error, and the same at the source's number of replicates). Otherwise it is an "
    "erratum if a known error accounts for it: the result is within the margin of the corrected "
    "value, or is within that of the printed one when the error is repeated. Failing that, it "
    "holds in part within twice the margin, and fails beyond."
)

Value = Estimate | float


def read_printed(study: str) -> dict[str, Decimal]:
    text = (Path(__file__).parent / "printed" / f"{study}.toml").read_text(encoding="utf-8")
    return {
        f"{key}.{name}": Decimal(number)
        for key, entries in tomllib.loads(text).items()
        for name, number in (entry.split("=") for entry in entries.split())
    }


class ClaimChecker:
    """Collects a run's results under the ids of the printed numbers, and judges each."""

    def __init__(self, printed: dict[str, Decimal], effort: float = 1.0) -> None:
        """`effort` is this run's number of replicates over the source's."""
        self._printed, self._effort = printed, effort
        self._claims: dict[str, Claim] = {}

    def check_result(
        self,
        id: str,
        claim: str,
        result: Value,
        *,
        note: str = "",
        erratum: str = "",
        with_source_error: Value | None = None,
        corrected: str | None = None,
        effort: float | None = None,
    ) -> None:
        """Judge a result, if the source prints a number for it.

        `erratum` explains a known error in the source. It counts only if `result` matches
        `corrected`, the number that should have been printed, or if `as_slipped`, the result
        with the same error applied, matches the printed number.
        """
        if id not in self._printed:
            return
        printed, effort = self._printed[id], effort or self._effort
        estimate = _as_estimate(result)
        miss = _measure_distance(printed, estimate, effort)
        if math.isnan(miss):
            verdict, note = "not computed", "This run gives no value to compare."
        elif miss <= 1:
            verdict, note = "holds", ""
        elif corrected is not None and _measure_distance(Decimal(corrected), estimate, effort) <= 1:
            verdict, note = "erratum", f"{erratum} The corrected value is {corrected}."
        elif (
            with_source_error is not None
            and _measure_distance(printed, _as_estimate(with_source_error), effort) <= 1
        ):
            verdict, note = (
                "erratum",
                f"{erratum} So read, this run gives {_format_printed_value(with_source_error)}.",
            )
        else:
            verdict = "partly" if miss <= 2 else "fails"
        value, mcse = (None if math.isnan(x) else x for x in (estimate.value, estimate.mcse))
        self._claims[id] = Claim(id, claim, printed, value, mcse, verdict, note)

    def build_claims(self) -> Claims:
        """Return every printed number's claim, in the source's order."""
        return Claims(
            RULE,
            [
                self._claims.get(id) or Claim(id, "", printed, None, None, "not computed")
                for id, printed in self._printed.items()
            ],
        )


def _as_estimate(value: Value) -> Estimate:
    return value if isinstance(value, Estimate) else Estimate(float(value), 0.0)


def _format_printed_value(value: Value) -> str:
    return str(value) if isinstance(value, Estimate) else f"{value:.5g}"


def _measure_distance(printed: Decimal, estimate: Estimate, effort: float) -> float:
    """Return the distance from the printed number, in margins."""
    half_digit = 0.5 * 10.0 ** int(printed.as_tuple().exponent)
    chance = _STANDARD_ERRORS * estimate.mcse * math.sqrt(1 + effort)
    # A result that is exactly half a digit away, such as 6.0625 for 6.063, rounds either way.
    return abs(float(printed) - estimate.value) / (half_digit * (1 + 1e-9) + chance)
