"""Proofs that two different results are equally good, up to rounding."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.fits import Fits
from selparity.harness.describe import describe_divergence
from selparity.harness.disagreement import Disagreement, EngineResult
from selparity.harness.refit import compute_rank, compute_unexplained_share, refit_terms
from selparity.harness.scaling import NULL_DIRECTION
from selparity.harness.search_ties import ROUNDING, follow_candidate_path, is_equivalent_lasso_path
from selparity.methods.penalised.paths import PathSettings
from selparity.methods.penalised.penalty_factors import resolve_penalty_factors
from selparity.methods.penalties.adaptive import AdaptiveLasso
from selparity.methods.penalties.base import make_penalty
from selparity.methods.penalties.elastic_net import is_elastic_net

_UNPENALISED_KINDS = ("full", "stepwise", "best_subset")


class Tie(NamedTuple):
    """`expected` is the reference's result had it made the candidate's choices.

    The verdict is `tie` only if the candidate agrees with it in every output.
    """

    reason: str
    expected: Fits


def prove_tie(case: Disagreement) -> Tie | None:
    """Return why the two results tie, or None if the numbers do not show it."""
    if not case.has_finite_coefficients():
        return None
    if case.problem.family.has_classes:
        return _prove_tie_in_each_class(case)
    kind = case.spec.method.kind
    if case.first_divergent_step is not None and kind == "stepwise":
        return _prove_equal_moves(case)
    if kind in _UNPENALISED_KINDS:
        return _prove_zero_terms(case) or _prove_equal_models(case)
    if is_elastic_net(case.spec):
        return _prove_penalised_tie(case)
    return _prove_zero_terms(case)  # the objective is unknown


def _prove_tie_in_each_class(case: Disagreement) -> Tie | None:
    """Each class must tie by itself, so other labels, or another centring, never tie."""
    candidate, reference = (side.row_fits for side in case.sides)
    if not candidate.classes or candidate.classes != reference.classes:
        return None
    is_constant = case.scaler.spreads[0] == 0
    if not np.array_equal(candidate.slopes[..., is_constant], reference.slopes[..., is_constant]):
        return None
    cases = [_select_class(case, index) for index in range(len(candidate.classes))]
    differing = [
        each
        for each in cases
        if case.bound
        < each.measure_difference(each.candidate, each.reference.intercept, each.reference.slopes)
    ]
    if not differing:
        tie = _prove_zero_terms(cases[0])
        return tie and Tie(tie.reason, replace(reference, selected=candidate.selected))
    ties = [is_elastic_net(case.spec) and _prove_equal_penalties(each) for each in differing]
    if not (all(ties) and ties[0]):
        return None
    return Tie(
        ties[0].reason,
        replace(
            reference,
            intercept=candidate.intercept,
            slopes=candidate.slopes,
            selected=candidate.selected,
        ),
    )


def _select_class(case: Disagreement, index: int) -> Disagreement:
    """Return the case with only the coefficients of one class."""

    def select_side(side: EngineResult) -> EngineResult:
        fits = side.row_fits
        intercept, slopes = fits.intercept[:, index], fits.slopes[:, index]
        return replace(side, fits=Fits(fits.status, intercept, slopes, fits.selected), row=0)

    candidate, reference = map(select_side, case.sides)
    return replace(case, candidate=candidate, reference=reference)


def _prove_equal_moves(case: Disagreement) -> Tie | None:
    if (followed := follow_candidate_path(case)) is None:
        return None
    terms, steps = followed
    if (expected := _refit_reference(case, terms)) is None:
        return None
    reason = f"{describe_divergence(case)}: the moves are equally good up to rounding"
    return Tie(reason, replace(expected, steps=steps))


def _prove_zero_terms(case: Disagreement) -> Tie | None:
    """The coefficients agree, so a term that only one side selects is zero up to rounding."""
    candidate, reference = case.sides
    if np.array_equal(candidate.selected, reference.selected):
        return None
    if case.measure_difference(candidate, reference.intercept, reference.slopes) > case.bound:
        return None
    differing = np.repeat(
        candidate.selected != reference.selected, np.diff(case.problem.layout.starts)
    )
    if np.any((case.scaler.spreads[0] == 0) & differing & (candidate.slopes != reference.slopes)):
        return None
    if case.spec.method.kind in _UNPENALISED_KINDS and all(side.moves for side in case.sides):
        return None  # equal steps cannot lead to other terms
    reason = "the coefficients agree, and the terms that only one selects are zero up to rounding"
    return Tie(reason, replace(reference.row_fits, selected=candidate.row_fits.selected))


def _prove_equal_models(case: Disagreement) -> Tie | None:
    """Other terms, of the same rank, fit as well: no criterion could distinguish them."""
    candidate, reference = case.sides
    problem, differing = case.problem, candidate.selected != reference.selected
    if not differing.any() or all(side.moves for side in case.sides):
        return None
    if case.spec.method.kind == "full" or (differing & problem.layout.forced).any():
        return None
    ranks = {compute_rank(problem, side.selected) for side in case.sides}
    if len(ranks) > 1 or candidate.selected.sum() != reference.selected.sum():
        return None
    equal = case.has_same_predictions()
    if problem.family.is_least_squares:
        losses = [compute_unexplained_share(case, side.selected) for side in case.sides]
        if max(losses) <= case.bound**2:
            equal = differing.sum() == 2 and _is_saturating_choice(case, differing)
        elif case.spec.options.get("criterion") != "cv":  # held-out errors need not be equal
            equal = np.ptp(losses) <= ROUNDING * max(losses)
    if not equal or (expected := _refit_reference(case, candidate.selected)) is None:
        return None
    return Tie("the two sets of terms have the same rank and fit equally well", expected)


def _is_saturating_choice(case: Disagreement, differing: Flags) -> bool:
    """Any saturated model fits exactly, so only the last move, or an equal column, is a tie."""
    last_terms = [side.moves[-2].term for side in case.sides if len(side.moves) > 1]
    if all(differing[term] for term in last_terms):
        return True
    ranks = [
        compute_rank(case.problem, terms)
        for terms in (differing, differing & case.reference.selected)
    ]
    return ranks[0] == ranks[1]


def _prove_penalised_tie(case: Disagreement) -> Tie | None:
    tie = _prove_zero_terms(case) or _prove_equal_penalties(case)
    if case.first_divergent_step is None:
        return tie
    if not is_equivalent_lasso_path(case):
        return None
    reason, expected = tie or ("columns enter the path at one knot", case.reference.row_fits)
    steps = case.candidate.row_fits.steps
    assert steps is not None
    assert expected.steps is not None
    steps = replace(expected.steps, term=steps.term, action=steps.action)
    return Tie(reason, replace(expected, steps=steps))


def _prove_equal_penalties(case: Disagreement) -> Tie | None:
    """On dependent columns the lasso has many optima, all with one fit and one penalty."""
    candidate, reference = case.sides
    if case.spec.options.get("alpha", 1) != 1 or not case.has_same_predictions():
        return None
    if case.measure_difference(candidate, reference.intercept, reference.slopes) <= case.bound:
        return None
    if not _is_null_direction(case):
        return None
    factors = resolve_penalty_factors(case.spec, case.problem.layout)
    penalty = make_penalty(case.spec, case.problem.layout)
    settings = PathSettings() if penalty is None else penalty.settings  # None for the lars methods
    lower, upper = settings.get_limits(case.problem.p)
    if any(((side.slopes < lower) | (side.slopes > upper)).any() for side in case.sides):
        return None
    if isinstance(penalty, AdaptiveLasso) and not _has_duplicate_columns(case):
        return None  # the penalty's weights come from an initial fit that neither side returns
    scales = case.problem.design.compute_moments(case.problem.weights)[1]
    if not settings.standardize:
        scales = np.full_like(scales, scales.max())  # equal weights, in the data's units
    scales = scales / case.scaler.response_spread[0]
    norms = [_compute_penalty(side, factors * scales) for side in case.sides]
    if not np.ptp(norms) <= case.bound * max(1.0, *norms) < np.inf:
        return None
    own_fits = candidate.row_fits
    expected = replace(
        reference.row_fits,
        intercept=own_fits.intercept,
        slopes=own_fits.slopes,
        selected=own_fits.selected,
    )
    return Tie("the optimum is not unique: both have the same predictions and penalty", expected)


def _is_null_direction(case: Disagreement) -> bool:
    """Return whether the slopes differ along an exact linear dependency of the columns."""
    used = (case.candidate.slopes != 0) | (case.reference.slopes != 0)
    used &= case.scaler.spreads[0] > 0
    spreads = case.scaler.spreads[0, used]
    design = case.problem.design.take_columns(used)
    if not design.is_cheap_to_densify():
        return False
    columns = (design.to_dense() - case.scaler.means[0, used]) / spreads
    _, values, directions = np.linalg.svd(columns, full_matrices=False)
    identified = directions[values > NULL_DIRECTION * values.max(initial=0)]
    change = (case.candidate.slopes - case.reference.slopes)[used] * spreads
    return bool(np.all(np.abs(identified @ change) <= case.bound * case.scaler.response_spread[0]))


def _compute_penalty(side: EngineResult, weights: Floats) -> float:
    return float(np.sum(np.abs(side.slopes[side.slopes != 0]) * weights[side.slopes != 0]))


def _has_duplicate_columns(case: Disagreement) -> bool:
    """Return whether each column whose slope differs by more than the bound has a duplicate."""
    differences = case.scaler.scale_slope_differences(
        (case.candidate.slopes - case.reference.slopes)[None]
    )[0]
    design = case.problem.design.take_columns(differences > case.bound)
    if not design.is_cheap_to_densify():
        return False
    correlations = np.corrcoef(design.to_dense().T)
    return bool(((np.abs(np.atleast_2d(correlations)) >= 1 - 1e-14).sum(axis=0) > 1).all())


def _refit_reference(case: Disagreement, terms: Flags) -> Fits | None:
    """Return the reference's outputs for other terms; None unless it is right for its own."""
    reference = case.reference
    own_fits, other = (
        refit_terms(case.problem, case.spec, case.seed, each)
        for each in (reference.selected, terms)
    )
    if own_fits is None or other is None:
        return None
    if case.measure_difference(reference, own_fits.intercept[0], own_fits.slopes[0]) > case.bound:
        return None
    original = reference.row_fits
    extras = {name: other.extras.get(name, values) for name, values in original.extras.items()}
    aliased = other.aliased
    if aliased is not None:
        aliased = aliased & terms[case.problem.layout.term_of_column]
    return replace(
        other,
        selected=terms[None],
        aliased=aliased,
        extras=extras,
        steps=original.steps,
        lambda_=original.lambda_,
    )
