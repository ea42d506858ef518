"""Causes for a result that is an optimum, but at another lambda than R chooses."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.causes import Cause, Explanation
from selparity.harness.diagnosis.causes import Settings, find_minimal_cause_sets, merge_settings
from selparity.harness.diagnosis.confirmation import find_confirmed_cause_sets
from selparity.harness.diagnosis.context import DiagnosisContext
from selparity.harness.diagnosis.conventions import list_lambda_causes, list_shape_causes
from selparity.harness.diagnosis.folds import find_other_folds, has_fold_handling_error
from selparity.harness.diagnosis.near_optimality import explain_near_optimum
from selparity.harness.diagnosis.optimality import OptimalityConditions
from selparity.harness.disagreement import EngineResult
from selparity.methods.penalised.paths import FitRefusedError, PathSettings
from selparity.methods.penalties.elastic_net import ElasticNet
from selparity.methods.resampling.folds import assign_folds
from selparity.methods.tuning.validation_curves import cross_validate

_GRID_FIX = (
    "take 100 log-spaced values from lambda.max down to 1e-4 of it (0.01 if n < p), "
    "fit each fold on such a grid of its own, interpolate, "
    "and choose by the `folds` and `rule` that it is given"
)
_EXACT_FIX = "minimise the error over every lambda"
_ROUNDING = 1e-10
_NEAR_GRID_TOLERANCE = 0.005  # relative; neighbouring lambdas differ by 0.05 or more
_RULES = {"min": "lambda.min", "1se": "lambda.1se"}


class TuningDiagnoser:
    """`conditions_apply` says that the optimality conditions apply to the method."""

    def __init__(self, context: DiagnosisContext, conditions_apply: bool) -> None:
        self.context, self.conditions_apply = context, conditions_apply
        self.conditions = OptimalityConditions.from_context(context, {})
        self.has_grid = "rule" in context.spec.options

    def diagnose_lambda_choice(self) -> list[Explanation]:
        """Explain a result on R's own path, chosen by another rule, grid or folds."""
        context = self.context
        if not self.has_grid or (self.conditions_apply and not self._is_on_grid({})):
            return []
        rule = context.spec["rule"]
        (other,) = _RULES.keys() - {rule}
        description, fix = (
            f"chooses {_RULES[other]}",
            f"choose {_RULES[rule]}, or check with rule={other}",
        )
        rules = context.filter_causes(
            [Cause("lambda-rule", description, fix, {"options": {"rule": other}})]
        )
        description = "fits every fold on the grid of all rows, as cv.glmnet does if given lambda"
        grids = [Cause("other-grid", description, _GRID_FIX, {"length": n}) for n in (None, 100)]
        found = find_confirmed_cause_sets(
            context,
            [rules, context.filter_causes(grids * self.conditions_apply)],
            lambda each: TuningDiagnoser(each, self.conditions_apply)._is_chosen_under,
        )
        if has_fold_handling_error(context):
            found += find_other_folds(context, [] if found else rules)
        return found

    def diagnose_path(self) -> list[Explanation]:
        """Explain a result that is optimal at some lambda, under R's conventions or others."""
        context, shapes = self.context, self._list_shape_causes()
        if self.has_grid and (
            found := find_minimal_cause_sets(
                [*shapes, list_lambda_causes(context)], self._is_on_grid, 2
            )
        ):
            also = self._list_grid_causes(()) if any(found) and self._is_on_common_grid({}) else []
            return found + [(grid,) for grid in also]
        # One slope is optimal at some lambda whatever its value, so evidence needs at least two.
        is_informative = np.count_nonzero(context.candidate.slopes) > 1
        found = find_minimal_cause_sets(
            shapes, self._is_optimal if is_informative else self._is_on_common_grid, 3
        )
        if not self.has_grid and any(found):
            return found
        return [(*causes, grid) for causes in found for grid in self._list_grid_causes(causes)]

    def diagnose_near_path(self) -> list[Explanation]:
        """Explain a result that is nearly optimal at some lambda, under other conventions."""
        if not self.has_grid or np.count_nonzero(self.context.candidate.slopes) < 3:
            return []
        found = []
        for causes in explain_near_optimum(self.context, self._list_shape_causes(), None):
            settings = merge_settings(causes)
            ratios = self._build_grid(settings) / self.conditions.estimate_lambda(settings)
            is_off_grid = np.abs(ratios - 1).min() > _NEAR_GRID_TOLERANCE
            grid_causes = self._list_grid_causes(causes) if is_off_grid else []
            if grid_causes or any(cause.code != "early-stop" for cause in causes):
                found.append((*causes, *grid_causes))
        return found

    def _list_shape_causes(self) -> list[list[Cause]]:
        return [
            [cause for cause in group if cause.parameters.get("mix") in (None, "half", "reversed")]
            for group in list_shape_causes(self.context, self.conditions.alpha)
        ]

    def _is_chosen_under(self, settings: Settings) -> bool:
        context = self.context
        spec = context.spec.with_options(**settings.get("options", {}))
        if "length" not in settings:
            return context.matches_fit(context.fit_native(context.case.batch, spec)[0])
        grid = context.native.fits.details["path_lambda"]
        grid = grid[0] * (grid[1] / grid[0]) ** np.arange(settings["length"] or len(grid))
        folds = assign_folds(context.case.batch, spec["folds"])[0]
        penalty = ElasticNet(
            context.problem.layout,
            self.conditions.factors,
            {"alpha": self.conditions.alpha},
            PathSettings(lambdas=grid),
        )
        try:
            curve = cross_validate(context.problem, folds, penalty)
        except FitRefusedError:
            return False
        index = curve.best if spec["rule"] == "min" else curve.within_one_se
        difference = context.case.measure_difference(
            context.candidate, curve.path.intercepts[index], curve.path.get_slopes(index)
        )
        return difference <= context.case.bound

    def _is_optimal(self, settings: Settings) -> bool:
        return self.conditions.is_satisfied(
            {**settings, "lambda": self.conditions.estimate_lambda(settings)}
        )

    def _is_on_grid(self, settings: Settings) -> bool:
        if not self.context.candidate.slopes.any():
            return not settings
        return self._is_optimal_at_any(settings, self._build_grid(settings))

    def _build_grid(self, settings: Settings) -> Floats:
        depth = 1e-2 if self.context.problem.n < self.context.problem.p else 1e-4
        return self._compute_lambda_max(settings) * np.geomspace(1, depth, 100)

    def _is_on_common_grid(self, settings: Settings) -> bool:
        stated = self.context.candidate.lambda_
        grids = [
            *_iter_common_grids(self._compute_lambda_max(settings)),
            np.array([stated] if stated else []),
        ]
        return self._is_optimal_at_any(settings, np.concatenate(grids))

    def _is_optimal_at_any(self, settings: Settings, lambdas: Floats) -> bool:
        implied = self.conditions.estimate_lambda(settings)
        nearest = lambdas[np.abs(lambdas - implied).argmin()]
        at_implied, at_nearest = (
            self.conditions.compute_violations({**settings, "lambda": lambda_}).max()
            for lambda_ in (implied, nearest)
        )
        # Among many values one is always near, so compare with the violation at the best lambda.
        return bool(at_nearest <= min(self.conditions.tolerance, max(_ROUNDING, 100 * at_implied)))

    def _compute_lambda_max(self, settings: Settings) -> float:
        """Return glmnet's lambda.max for columns that are scaled as `settings` say."""
        details = self.context.native.fits.details
        lambda_max = float(details["path_lambda"][0])
        lambda_max /= 1 if self.has_grid else math.sqrt(self.conditions.total_weight)
        if "scale" not in settings:
            return lambda_max
        null = self.context.native.fits.take(slice(0, 1))
        null = replace(null, slopes=0 * null.slopes, intercept=0 * null.intercept)
        at_null = OptimalityConditions(
            self.context, self.context.problem, EngineResult("", None, null, 0)
        )
        rescaled, usual = (
            at_null.build_point({"lambda": 1.0, "alpha": 1.0, "scale": scale})
            for scale in (settings["scale"], "n")
        )
        penalised = usual.l1 > 0
        with np.errstate(all="ignore"):
            max_ratios = [
                np.max(np.abs(p.gradient / p.l1)[penalised], initial=0) for p in (rescaled, usual)
            ]
            return float(lambda_max * max_ratios[0] / max_ratios[1])

    def _list_grid_causes(self, causes: Explanation) -> list[Cause]:
        implied = self.conditions.estimate_lambda(merge_settings(causes))
        implied *= 1 if self.has_grid else math.sqrt(self.conditions.total_weight)
        where = "is not on glmnet's grid" if self.has_grid else "does not have the least error"
        description = f"has the optimum at lambda = {implied:.6g}, which {where}"
        return self.context.filter_causes(
            [Cause("other-grid", description, _GRID_FIX if self.has_grid else _EXACT_FIX)]
        )


def _iter_common_grids(lambda_max: float) -> Iterator[Floats]:
    for count in (10, 20, 30, 50, 100):
        for depth in (1e-2, 1e-3, 1e-4):
            yield lambda_max * np.geomspace(1, depth, count)
    yield 10.0 ** (np.arange(-120, 81) / 20)
