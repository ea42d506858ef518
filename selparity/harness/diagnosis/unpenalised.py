"""Causes for methods that choose terms and end in an unpenalised fit."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from selparity.core.arrays import Flags
from selparity.core.causes import Cause, Explanation
from selparity.core.problem import Batch, Problem
from selparity.harness.diagnosis.causes import Settings, find_minimal_cause_sets, merge_settings
from selparity.harness.diagnosis.confirmation import find_confirmed_cause_sets
from selparity.harness.diagnosis.context import DiagnosisContext
from selparity.harness.diagnosis.folds import find_other_folds, has_fold_handling_error
from selparity.harness.diagnosis.gradients import get_row_weights
from selparity.harness.diagnosis.links import find_other_link
from selparity.harness.diagnosis.near_optimality import explain_near_optimum
from selparity.harness.diagnosis.optimality import OptimalityConditions
from selparity.harness.diagnosis.replay import (
    SearchReplay,
    list_filter_causes,
    list_rule_causes,
    list_stop_causes,
)
from selparity.harness.diagnosis.selectors import find_library_selectors
from selparity.harness.disagreement import EngineResult
from selparity.harness.refit import refit_coefficients

_NO_INTERCEPT = Cause(
    "no-intercept", "fits no intercept", "add a column of ones", {"through_origin": True}
)
_BY_COLUMN = Cause(
    "dummies-one-by-one",
    "selects columns one by one",
    "move a factor's columns together, and keep the main effects of an interaction",
    {"by_column": True},
)
_SEARCHES = {
    ("forward", "empty"): "searches forward from the empty model",
    ("backward", "full"): "searches backward from the full model",
    ("both", "empty"): "adds and drops terms, from the empty model",
    ("both", "full"): "drops and adds terms, from the full model",
}
_SUBSET_CRITERIA = {"aic": "AIC", "bic": "BIC", "cp": "Cp", "adjr2": "adjusted R squared"}


def find_explanations(context: DiagnosisContext) -> list[Explanation]:
    """Find the model that the coefficients are a fit of, and then how its terms were chosen."""
    if context.spec.options.get("firth"):
        return []  # these causes are modelled by maximum likelihood
    layout = context.problem.layout
    groups = [
        *context.list_data_causes(),
        context.filter_causes([_NO_INTERCEPT] * layout.intercept),
    ]
    found = []
    for data_causes in find_minimal_cause_sets(
        groups, lambda settings: _is_fit_of_own_columns(context, settings)
    ):
        choices = _SelectionDiagnoser(context, merge_settings(data_causes)).find_explanations()
        found += [(*data_causes, *choice) for choice in choices]
    return (
        found
        or _explain_aliasing(context)
        or _explain_default_penalty(context)
        or find_other_link(context)
        or _explain_unconverged_fit(context)
    )


def _explain_unconverged_fit(context: DiagnosisContext) -> list[Explanation]:
    """Explain a nearly optimal fit of the candidate's own columns, and then its terms."""
    if context.problem.family.is_least_squares and context.spec.method.kind != "full":
        return []  # a direct solver leaves no error of convergence
    if context.spec.options.get("shrink", "none") != "none":
        return []
    groups = [*context.list_data_causes(), _list_default_penalties(context)]
    found = []
    for causes in explain_near_optimum(context, groups, 0.0):
        settings = merge_settings(causes)
        refitted = context.apply_adjustment(partial(_refit_own_terms, settings))
        choices = _SelectionDiagnoser(refitted, settings).find_explanations()
        found += [(*causes, *choice) for choice in choices]
    return found


def _refit_own_terms(settings: Settings, context: DiagnosisContext) -> EngineResult:
    problem, side = context.apply_data_overrides(settings), context.candidate
    fitted = refit_coefficients(problem, context.spec, context.case.seed, side.selected)
    return side if fitted is None else context.with_coefficients(*fitted)


def _is_fit_of_own_columns(context: DiagnosisContext, settings: Settings) -> bool:
    case, side = context.case, context.candidate
    for by_column, terms in ((False, side.selected), (True, side.slopes != 0)):
        problem = context.apply_data_overrides({**settings, "by_column": by_column})
        if by_column and case.spec.options.get("groups"):
            break  # groups name terms
        fitted = refit_coefficients(problem, context.spec, case.seed, terms)
        if fitted is not None and case.measure_difference(side, *fitted) <= case.bound:
            return True
    return False


class _SelectionDiagnoser:
    """Explains the candidate's selected terms, given one set of data `overrides`."""

    def __init__(self, context: DiagnosisContext, overrides: Settings) -> None:
        self.context, self.overrides = context, overrides
        self.is_stepwise = "direction" in context.spec.options
        self._replays: dict[bool, SearchReplay] = {}

    def find_explanations(self) -> list[Explanation]:
        context, layout = self.context, self.context.problem.layout
        options = context.spec.options
        criterion = options.get("criterion")
        if options.get("size") is not None or (
            criterion == "holdout" or (criterion == "cv" and not self.is_stepwise)
        ):
            return [()] if self._reproduces_output({}) else []  # no rule is modelled for these
        grouped = len(layout.terms) < len(layout.names) or len(layout.margins) > 0
        rules = context.filter_causes(self._list_option_causes())
        if self.is_stepwise:
            rules += self._list_direction_causes()
            if self._get_replay({}).matches_native():
                rules += context.filter_causes(list_rule_causes(context) + list_stop_causes())
                rules += list_filter_causes(context)
        found = find_confirmed_cause_sets(
            context,
            [context.filter_causes([_BY_COLUMN] * grouped), rules],
            lambda each: _SelectionDiagnoser(each, self.overrides)._reproduces_output,
        )
        if self.overrides or (found and all(cause.is_confirmed for cause in found[0])):
            return found
        if selectors := find_library_selectors(context):
            by_column = context.filter_causes([_BY_COLUMN] * grouped)
            return found + [(*by_column, *causes) for causes in selectors]
        return found + (find_other_folds(context) if has_fold_handling_error(context) else [])

    def _list_direction_causes(self) -> list[Cause]:
        spec, causes = self.context.spec, []
        own = spec["direction"], spec["start"]
        for (direction, start), description in _SEARCHES.items():
            if (direction, start) == own or (direction, spec["criterion"]) == ("both", "cv"):
                continue
            method = f"{direction}-{spec['criterion']}" + f":start={start}" * (direction == "both")
            fix = f"check it as {method}, or write a search that {_SEARCHES[own]}"
            options = {"direction": direction, "start": start}
            causes.append(Cause("search-direction", description, fix, {"options": options}))
        return causes

    def _reproduces_output(self, settings: Settings) -> bool:
        if settings.keys() & {"rule", "stop"}:
            replay = self._get_replay(settings)
            return self._matches_candidate(replay.problem, *replay.run(settings))
        context, problem = self.context, self._build_problem(settings)
        spec = context.spec.with_options(**settings.get("options", {}))
        (fits,) = context.fit_native(Batch.from_problem(problem, context.case.seed), spec)
        moves = [move[:2] for move in replace(context.native, fits=fits).moves[:-1]]
        return context.matches_fit(fits) and self._matches_candidate(problem, None, moves)

    def _matches_candidate(
        self, problem: Problem, terms: Flags | None, moves: list[tuple[int, int]]
    ) -> bool:
        """Compare the terms and, if the candidate gives them on the same terms, the steps."""
        side, layout = self.context.candidate, self.context.problem.layout
        has_same_terms = problem.layout.terms == layout.terms
        if has_same_terms and side.moves and moves != [move[:2] for move in side.moves[:-1]]:
            return False
        if terms is None:
            return True
        fitted = refit_coefficients(problem, self.context.spec, self.context.case.seed, terms)
        return (
            fitted is not None
            and self.context.case.measure_difference(side, *fitted) <= self.context.case.bound
        )

    def _build_problem(self, settings: Settings) -> Problem:
        return self.context.apply_data_overrides({**self.overrides, **settings})

    def _get_replay(self, settings: Settings) -> SearchReplay:
        by_column = settings.get("by_column", False)
        if by_column not in self._replays:
            self._replays[by_column] = SearchReplay(self.context, self._build_problem(settings))
        return self._replays[by_column]

    def _list_option_causes(self) -> list[Cause]:
        options, n = self.context.spec.options, self.context.problem.n

        def make_cause(code: str, description: str, fix: str, **changes: object) -> Cause:
            return Cause(code, description, fix, {"options": changes})

        if "criterion" in options and not self.is_stepwise:
            fix = f"use {_SUBSET_CRITERIA[options['criterion']]}"
            return [
                make_cause("other-criterion", f"chooses by {label}", fix, criterion=name)
                for name, label in _SUBSET_CRITERIA.items()
            ]
        penalties = {"2 (AIC)": 2, "log n (BIC)": math.log(n), "1": 1, "4": 4}
        penalties |= {"log10 n": math.log10(n), "2 log log n": 2 * math.log(math.log(n + (n < 3)))}
        if "k" in options:
            counts_events = self.context.problem.response.get_counted_rows() is not None
            log_n = "log(number of events)" if counts_events else "log(n)"
            penalty = (
                {"aic": "2", "bic": log_n}[options["criterion"]] if options["k"] is None else "k"
            )
            fix = f"charge {penalty}, on top of n log(RSS / n) or the deviance"
            return [
                make_cause("other-criterion", f"charges {label} for each coefficient", fix, k=k)
                for label, k in penalties.items()
            ]
        if not isinstance(alpha := options.get("alpha"), float):
            return []
        levels = {"0.01": 0.01, "0.05": 0.05, "0.1": 0.1, "0.15": 0.15}
        levels |= {"twice alpha (one-sided)": 2 * alpha, "half of alpha": alpha / 2}
        fix = f"test two-sided, at {alpha:g}"
        return [
            make_cause(
                "other-alpha", f"tests at {label}", fix, alpha=level, alpha_in=None, alpha_out=None
            )
            for label, level in levels.items()
        ] + [
            make_cause("other-criterion", "chooses by AIC", "use p-values", criterion="aic", k=2.0)
        ]


def _explain_aliasing(context: DiagnosisContext) -> list[Explanation]:
    aliased = context.native.fits.aliased
    against_native = replace(context.case, candidate=context.candidate, reference=context.native)
    if aliased is None or not aliased.any() or not against_native.has_same_predictions():
        return []
    description = "makes the same predictions, but shares them otherwise among dependent columns"
    fix = "give 0 to each column that the intercept and earlier columns span, as lm does"
    return [(cause,) for cause in context.filter_causes([Cause("aliasing", description, fix)])]


def _explain_default_penalty(context: DiagnosisContext) -> list[Explanation]:
    if not (causes := _list_default_penalties(context)):
        return []
    conditions = OptimalityConditions.from_context(context, {})
    # An unconverged fit can meet the conditions with no penalty, and then needs no cause here.
    return list(filter(None, find_minimal_cause_sets([causes], conditions.is_satisfied)))


def _list_default_penalties(context: DiagnosisContext) -> list[Cause]:
    if not context.problem.layout.intercept or np.any(context.candidate.slopes == 0):
        return []
    strengths = {"C = 1": 1 / float(get_row_weights(context.problem).sum()), "alpha = 1": 1.0}
    return context.filter_causes(
        Cause(
            "default-penalty",
            f"adds scikit-learn's ridge penalty of {label}",
            "turn it off, with C=np.inf or alpha=0",
            {"lambda": strength, "alpha": 0.0, "scale": "none", "y_scale": "none"},
        )
        for label, strength in strengths.items()
    )
