"""Repeats a stepwise search by literal refits, under rules that R does not use."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from selparity.core.arrays import Flags
from selparity.core.causes import Cause
from selparity.core.fits import Fits
from selparity.core.problem import Batch, Problem
from selparity.harness.diagnosis.causes import Settings
from selparity.harness.diagnosis.context import DiagnosisContext
from selparity.methods.plain.criteria import compute_criterion_penalty
from selparity.methods.plain.search import (
    Model,
    Rule,
    Search,
    search_by_criterion,
    search_by_test,
)

# A backward search from the forced terms has no move, and reports their criterion.
_NO_MOVE_OPTIONS = {"direction": "backward", "start": "empty", "shrink": "none", "k": 0.0}


class SearchReplay:
    def __init__(self, context: DiagnosisContext, problem: Problem) -> None:
        self.context, self.problem, self.spec = context, problem, context.spec
        self.n, layout = problem.n, problem.layout
        # Terms go by number; where there is no marginality, a colon must not suggest it.
        labels = layout.terms if len(layout.margins) else map(str, range(len(layout.terms)))
        self.labels = tuple(labels)
        forced = [label for label, kept in zip(self.labels, layout.forced, strict=True) if kept]
        self.search = Search(
            self.labels, self.spec["direction"], self.spec["start"], self.compute_rank, forced
        )
        self._scores: dict[frozenset[str], tuple[float, int, Fits]] = {}

    def matches_native(self) -> bool:
        """Return whether the replay can be trusted: under R's rule, it must give R's terms."""
        if self.spec.options.get("alpha") == "auto":
            return False
        (fits,) = self.context.fit_native(
            Batch.from_problem(self.problem, self.context.case.seed), self.spec
        )
        return np.array_equal(self.run({})[0], fits.selected[0])

    def run(self, settings: Settings) -> tuple[Flags, list[tuple[int, int]]]:
        """Return the terms chosen, and each step's action and term."""
        with np.errstate(all="ignore"):
            rule = self._build_rule(
                _RULES[settings["rule"]].compute if "rule" in settings else None
            )
            stop = settings.get("stop")
            if stop in ("filter", "screen"):
                return self._filter_terms(rule, is_joint=stop == "filter"), []
            models, steps = self.search.run(rule)
            moves = [(step.action, step.term) for step in steps]
            if stop == "early" and steps:
                models, moves = models[:-1], moves[:-1]
            if stop == "late" and (options := self.search.list_moves(models[-1])):
                declined = rule(models[-1], options)[0]
                models, moves = [declined.model], [*moves, declined[:2]]
        numbered = [(1 if action == "add" else -1, self.labels.index(t)) for action, t in moves]
        return self.search.get_columns(models[-1]), numbered

    def compute_loss(self, model: Model) -> float:
        """Return extractAIC without its penalty, or the held-out error."""
        return self._score_model(model)[0]

    def compute_rank(self, model: Model) -> int:
        return self._score_model(model)[1]

    def compute_rss(self, model: Model) -> float:
        return self.n * np.exp(self.compute_loss(model) / self.n)

    def compute_variance(self, model: Model, extra_df: int = 0) -> float:
        weights = self.problem.weights
        rows = self.n if weights is None else np.count_nonzero(weights)
        return self.compute_rss(model) / (rows - self.compute_rank(model) + extra_df)

    def compute_p_value(self, smaller: Model, larger: Model) -> float:
        if not self.problem.family.is_least_squares:
            return self.compute_chi_square_test(
                smaller, larger, self.compute_loss(smaller) - self.compute_loss(larger)
            )
        return self.compute_f_test(
            smaller, larger, self.compute_variance(larger, self.spec["residual_df"] == "n-k")
        )

    def compute_f_test(
        self, smaller: Model, larger: Model, variance: float, df: float | None = None
    ) -> float:
        moved = self.compute_rank(larger) - self.compute_rank(smaller)
        df = self.compute_rss(larger) / variance if df is None else df
        return float(
            fdtrc(
                moved,
                df,
                max(self.compute_rss(smaller) - self.compute_rss(larger), 0) / moved / variance,
            )
        )

    def compute_chi_square_test(self, smaller: Model, larger: Model, statistic: float) -> float:
        return float(
            chdtrc(self.compute_rank(larger) - self.compute_rank(smaller), max(statistic, 0))
        )

    def compute_wald_test(self, smaller: Model, larger: Model) -> float:
        """Return the p-value of a term's coefficient; a wider term has none."""
        moved = self.search.get_columns(larger) > self.search.get_columns(smaller)
        columns = np.flatnonzero(moved[self.problem.layout.term_of_column])
        fits = self._score_model(larger)[2]
        if len(columns) != 1 or "standard_errors" not in fits.extras:
            return math.nan
        z = fits.slopes[0, columns[0]] / fits.extras["standard_errors"][0, 1 + columns[0]]
        return float(chdtrc(1, z**2))

    def _score_model(self, model: Model) -> tuple[float, int, Fits]:
        if (key := frozenset(model)) not in self._scores:
            layout = replace(self.problem.layout, forced=self.search.get_columns(model))
            batch = Batch.from_problem(replace(self.problem, layout=layout), self.context.case.seed)
            no_move = self.spec.with_options(**_NO_MOVE_OPTIONS)
            specs = [no_move.with_options(criterion="aic", k=k) for k in (0.0, 1.0)]
            results = self.context.fit_native(
                batch, *specs, *[no_move] * (self.spec["criterion"] == "cv")
            )
            loss, penalised_loss, *held_out = (
                fits.steps.stop_criterion[0] if fits.steps else math.nan for fits in results
            )
            rank = round(penalised_loss - loss) if math.isfinite(loss) else self.n
            self._scores[key] = (held_out or [loss])[0], rank, results[0]
        return self._scores[key]

    def _build_rule(self, variant: Callable[..., float] | None) -> Rule:
        if self.spec["criterion"] == "p":
            levels = (self.spec.options.get(name) for name in ("alpha_in", "alpha_out"))
            test = variant or SearchReplay.compute_p_value
            return search_by_test(
                lambda smaller, larger: test(self, smaller, larger),
                *(self.spec["alpha"] if level is None else level for level in levels),
            )
        k = compute_criterion_penalty(self.spec, self.problem) if "k" in self.spec.options else 0.0
        if variant is None:
            return search_by_criterion(
                lambda model: self.compute_loss(model) + k * self.compute_rank(model)
            )
        return search_by_criterion(lambda model: variant(self, model, k))

    def _filter_terms(self, rule: Rule, is_joint: bool) -> Flags:
        """Make every move that `rule` accepts from the full model, or from the empty one."""
        start = self.labels if is_joint else tuple(self.search.force)
        moves = replace(self.search, direction="both").list_moves(start)
        moved = tuple(move.term for move in moves if rule(start, [move])[2])
        return self.search.get_columns(start) ^ self.search.get_columns(moved)


def list_filter_causes(context: DiagnosisContext) -> list[Cause]:
    descriptions = {
        "filter": "drops every term that fails in the full model, at once",
        "screen": "keeps every term that passes alone",
    }
    tests: dict[str, Settings] = {"": {}}
    if context.spec["criterion"] == "p" and not context.problem.family.is_least_squares:
        tests[", by Wald tests"] = {"rule": "wald"}
    fix = "make one move at a time, and refit after each"
    return [
        Cause("one-step-filter", description + suffix, fix, {"stop": stop, **test})
        for stop, description in descriptions.items()
        for suffix, test in tests.items()
    ]


def list_stop_causes() -> list[Cause]:
    return [
        Cause("early-stop", "stops a step early", "make the last move too", {"stop": "early"}),
        Cause(
            "late-stop",
            "stops a step late",
            "undo the move that fails the stopping rule",
            {"stop": "late"},
        ),
    ]


def list_rule_causes(context: DiagnosisContext) -> list[Cause]:
    """Return a cause for each alternative rule that applies to the criterion and the family."""
    is_least_squares, criterion = context.problem.family.is_least_squares, context.spec["criterion"]
    if criterion == "cv":
        return []
    if criterion == "p":
        rules = _LEAST_SQUARES_TESTS if is_least_squares else _LIKELIHOOD_TESTS
    else:
        rules = _CRITERIA | (_LEAST_SQUARES_CRITERIA if is_least_squares else {})
    return [
        Cause(rule.code, rule.description, _FIXES[rule.code, criterion == "p"], {"rule": name})
        for name, rule in rules.items()
    ]


def _compute_aicc(replay: SearchReplay, model: Model, k: float, extra: int) -> float:
    count = replay.compute_rank(model) + extra
    residual_df = replay.n - count - 1
    return (
        replay.compute_loss(model)
        + k * count
        + (2 * count * (count + 1) / residual_df if residual_df > 0 else math.inf)
    )


class _AlternativeRule(NamedTuple):
    code: str
    description: str
    compute: Callable[..., float]  # a test's p-value, or a model's criterion


_FIXES = {
    ("z-for-t", True): "use t or F, on n - rank degrees of freedom",
    ("wald-test", True): "use the likelihood-ratio test",
    ("variance-estimate", True): "use the larger model's RSS / (n - rank), counting the intercept",
    ("variance-estimate", False): "use n log(RSS / n) + k rank",
    ("other-criterion", False): "use R's extractAIC",
}
_LEAST_SQUARES_TESTS = {
    "normal": _AlternativeRule(
        "z-for-t",
        "takes p-values from the normal distribution",
        lambda replay, smaller, larger: replay.compute_chi_square_test(
            smaller,
            larger,
            (replay.compute_rss(smaller) - replay.compute_rss(larger))
            / replay.compute_variance(larger),
        ),
    ),
    "likelihood-ratio": _AlternativeRule(
        "z-for-t",
        "uses the likelihood ratio's chi-square",
        lambda replay, smaller, larger: replay.compute_chi_square_test(
            smaller, larger, replay.compute_loss(smaller) - replay.compute_loss(larger)
        ),
    ),
    "variance-n": _AlternativeRule(
        "variance-estimate",
        "estimates the variance as RSS / n",
        lambda replay, smaller, larger: replay.compute_f_test(
            smaller,
            larger,
            replay.compute_rss(larger) / replay.n,
            replay.n - replay.compute_rank(larger),
        ),
    ),
    "variance-n-1": _AlternativeRule(
        "variance-estimate",
        "estimates the variance as RSS / (n - 1)",
        lambda replay, smaller, larger: replay.compute_f_test(
            smaller,
            larger,
            replay.compute_rss(larger) / (replay.n - 1),
            replay.n - replay.compute_rank(larger),
        ),
    ),
    "df-without-intercept": _AlternativeRule(
        "variance-estimate",
        "does not count the intercept in the residual df",
        lambda replay, smaller, larger: replay.compute_f_test(
            smaller, larger, replay.compute_variance(larger, extra_df=1)
        ),
    ),
    "full-model-variance": _AlternativeRule(
        "variance-estimate",
        "keeps the full model's variance",
        lambda replay, smaller, larger: replay.compute_f_test(
            smaller,
            larger,
            replay.compute_variance(replay.labels),
            replay.n - replay.compute_rank(replay.labels),
        ),
    ),
}
_LIKELIHOOD_TESTS = {
    "wald": _AlternativeRule("wald-test", "uses Wald tests", SearchReplay.compute_wald_test),
}
_CRITERIA = {
    "aicc": _AlternativeRule(
        "other-criterion",
        "uses the small-sample AICc",
        lambda replay, model, k: _compute_aicc(replay, model, k, 0),
    ),
    "penalty-per-term": _AlternativeRule(
        "other-criterion",
        "charges for each term, not each coefficient",
        lambda replay, model, k: replay.compute_loss(model) + k * len(model),
    ),
}
_LEAST_SQUARES_CRITERIA = {
    "aicc-with-variance": _AlternativeRule(
        "other-criterion",
        "uses AICc, counting the variance",
        lambda replay, model, k: _compute_aicc(replay, model, k, 1),
    ),
    "adjusted-r2": _AlternativeRule(
        "other-criterion",
        "chooses by adjusted R squared",
        lambda replay, model, k: replay.compute_variance(model),
    ),
    "unbiased-variance": _AlternativeRule(
        "variance-estimate",
        "takes the log of RSS / (n - rank)",
        lambda replay, model, k: (
            replay.n * np.log(replay.compute_variance(model)) + k * replay.compute_rank(model)
        ),
    ),
    "cp": _AlternativeRule(
        "variance-estimate",
        "divides RSS by the full model's variance, as Cp does",
        lambda replay, model, k: (
            replay.compute_rss(model) / replay.compute_variance(replay.labels)
            + k * replay.compute_rank(model)
        ),
    ),
}
_RULES = _LEAST_SQUARES_TESTS | _LIKELIHOOD_TESTS | _CRITERIA | _LEAST_SQUARES_CRITERIA
