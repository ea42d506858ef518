"""Claims as a reader sees them, and as claims.csv."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, fields
from decimal import Decimal

import pandas as pd

from selparity.reporting.blocks import (
    Block,
    Cell,
    Claim,
    Claims,
    Finding,
    Mark,
    Number,
    Section,
    Table,
    Tone,
    iter_blocks,
)
from selparity.reporting.estimate import Estimate
from selparity.reporting.text import format_count, format_list

# In the order in which they are listed: what does not hold comes first.
_VERDICTS: dict[str, tuple[Tone, str, str]] = {
    "fails": ("bad", "fails", "fail"),
    "partly": ("warn", "holds in part", "hold in part"),
    "erratum": ("warn", "is an erratum", "are errata"),
    "not computed": ("plain", "was not computed", "were not computed"),
    "holds": ("good", "holds", "hold"),
}
_LONGEST_OPEN_LIST = 25


def collect_claims(blocks: Sequence[Block]) -> list[Claim]:
    return [
        claim
        for block in iter_blocks(blocks)
        if isinstance(block, Claims)
        for claim in block.claims
    ]


def build_claims_frame(claims: Sequence[Claim]) -> pd.DataFrame:
    return pd.DataFrame(map(astuple, claims), columns=[field.name for field in fields(Claim)])


def build_claims_finding(claims: Sequence[Claim]) -> Finding:
    held = sum(claim.verdict == "holds" for claim in claims)
    others = [claim for claim in claims if claim.verdict != "holds"]
    return Finding(
        "Do the source's claims hold?",
        f"{held:,} of {len(claims):,}",
        [f"{_format_verdict_counts(others)}."] if others else [],
    )


def expand_claims(block: Claims) -> list[Block]:
    """Return the rule, the tally and a table for each verdict."""
    parts: list[Block] = [
        block.rule,
        f"Of {format_count(len(block.claims), 'claim')}, {_format_verdict_counts(block.claims)}. "
        "All are in claims.csv.",
    ]
    for verdict in dict.fromkeys([*_VERDICTS, *(claim.verdict for claim in block.claims)]):
        if claims := [claim for claim in block.claims if claim.verdict == verdict]:
            folded = len(claims) > _LONGEST_OPEN_LIST and verdict != "fails"
            title = f"Claims that {_get_verdict_wording(verdict)[2]} ({len(claims):,})"
            parts.append(Section(title, [_build_claim_table(claims)], folded))
    return parts


def _get_verdict_wording(verdict: str) -> tuple[Tone, str, str]:
    return _VERDICTS.get(verdict, ("plain", f"is judged “{verdict}”", f"are judged “{verdict}”"))


def _format_verdict_counts(claims: Sequence[Claim]) -> str:
    counts = Counter(claim.verdict for claim in claims)
    order = sorted(counts, key=lambda verdict: (verdict != "holds", -counts[verdict]))
    return format_list(
        [f"{counts[v]:,} {_get_verdict_wording(v)[1 if counts[v] == 1 else 2]}" for v in order]
    )


def _build_claim_table(claims: Sequence[Claim]) -> Table:
    columns: dict[str, list[Cell]] = {
        "id": [claim.id for claim in claims],
        "claim": [claim.claim for claim in claims],
        "published": [_as_printed(claim.published) for claim in claims],
        "computed": [_format_computed_value(claim) for claim in claims],
        "verdict": [
            Mark(claim.verdict, _get_verdict_wording(claim.verdict)[0]) for claim in claims
        ],
        "note": [claim.note for claim in claims],
    }
    used = {title: cells for title, cells in columns.items() if any(cells)}
    return Table("", "", list(used), list(zip(*used.values(), strict=True)))


def _as_printed(published: float | Decimal | str | None) -> Cell:
    if published is None or isinstance(published, str):
        return published
    return Number(float(published), _count_published_decimals(published))


def _format_computed_value(claim: Claim) -> Cell:
    if claim.computed is None:
        return None
    if claim.mcse and claim.mcse > 0:
        return Estimate(claim.computed, claim.mcse)
    if isinstance(claim.published, int | float | Decimal):
        return Number(claim.computed, _count_published_decimals(claim.published) + 1)
    return Estimate(claim.computed, 0.0)


def _count_published_decimals(value: float | Decimal) -> int:
    exponent = Decimal(f"{value:.8g}").as_tuple().exponent
    return -exponent if isinstance(exponent, int) else 0
