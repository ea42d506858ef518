"""Tests a cause by predicting the engine's output on fresh problems.

One matching set of terms is weak evidence, because many rules select it.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from selparity.core.causes import Cause, Explanation
from selparity.harness.diagnosis.causes import Settings, find_minimal_cause_sets, merge_settings
from selparity.harness.diagnosis.context import DiagnosisContext

Predicate = Callable[[Settings], bool]

_MIN_PROBLEM_COUNT = 8
_MIN_DISAGREEMENT_COUNT = 2  # predicted results that are not R's
_SUFFICIENT_DISAGREEMENT_COUNT = 4  # with fewer, every fresh problem is tried


def find_confirmed_cause_sets(
    context: DiagnosisContext,
    groups: Iterable[Iterable[Cause]],
    make_predicate: Callable[[DiagnosisContext], Predicate],
) -> list[Explanation]:
    """Return the smallest sets of causes that reproduce the output and survive `check_predictions`.

    `make_predicate` returns the test of whether settings reproduce a context's candidate.
    """
    predicates: dict[DiagnosisContext, Predicate] = {}
    unconfirmed = []

    def reproduces_output(each: DiagnosisContext, settings: Settings) -> bool:
        if each not in predicates:
            predicates[each] = make_predicate(each)
        return predicates[each](settings)

    def survives_predictions(settings: Settings) -> bool:
        if not reproduces_output(context, settings):
            return False
        if not settings:
            return True
        outcome = check_predictions(
            context, lambda fresh: reproduces_output(fresh, settings), at_boundaries=True
        )
        if outcome is None:
            unconfirmed.append(settings)
        return outcome is not False

    return [
        mark_unconfirmed(causes) if merge_settings(causes) in unconfirmed else causes
        for causes in find_minimal_cause_sets(groups, survives_predictions)
    ]


def check_predictions(
    context: DiagnosisContext,
    is_predicted: Callable[[DiagnosisContext], bool],
    at_boundaries: bool = False,
) -> bool | None:
    """Return whether a cause is confirmed; None if the engine gave too few results to decide.

    A cause is rejected if a prediction fails, and also if the engine keeps agreeing with R: the
    one disagreement is then all the evidence there is.
    """
    problem_count = disagreement_count = 0
    for fresh in context.iter_fresh_contexts():
        if not is_predicted(fresh):
            return False
        problem_count += 1
        disagreement_count += _differs_from_native(fresh)
        if (
            problem_count >= _MIN_PROBLEM_COUNT
            and disagreement_count >= _SUFFICIENT_DISAGREEMENT_COUNT
        ):
            break
    boundaries = list(context.iter_fresh_contexts(at_boundaries=True)) if at_boundaries else []
    if not all(map(is_predicted, boundaries)):
        return False
    disagreement_count += sum(map(_differs_from_native, boundaries))
    is_confirmed = disagreement_count >= _MIN_DISAGREEMENT_COUNT
    has_timed_out = (at_boundaries or not is_confirmed) and not context.has_call_time()
    return None if problem_count < _MIN_PROBLEM_COUNT or has_timed_out else is_confirmed


def _differs_from_native(context: DiagnosisContext) -> bool:
    return not context.matches_fit(context.native.fits)


def mark_unconfirmed(causes: Explanation) -> Explanation:
    return tuple(replace(cause, is_confirmed=False) for cause in causes)
