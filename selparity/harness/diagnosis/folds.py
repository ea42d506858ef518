"""Tests whether a result comes from other cross-validation folds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from selparity.adapters.engine import Engine
from selparity.core.arrays import Ints
from selparity.core.causes import Cause, Explanation
from selparity.core.errors import InputError
from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch
from selparity.harness.diagnosis.context import DiagnosisContext
from selparity.harness.disagreement import EngineResult

_Trials = Iterator[tuple[str, Batch, MethodSpec]]

_MAX_DRAWS, _DRAWS_PER_BATCH, _MAX_CELLS = 1000, 50, 2_000_000
_MAX_LEAVE_ONE_OUT_ROWS = 300


def find_other_folds(context: DiagnosisContext, rules: Sequence[Cause] = ()) -> list[Explanation]:
    """Look for folds that reproduce the result: any, or common ones with one of the `rules`.

    Among enough folds almost any model is selected; first test `has_fold_handling_error`.
    """
    spec = context.spec
    trials: dict[Explanation, _Trials] = {
        (): chain(_iter_common_folds(context, spec), _iter_random_folds(context, spec))
    }
    for rule in rules:
        trials[rule,] = _iter_common_folds(context, spec.with_options(**rule.parameters["options"]))
    found = {causes: _find_first_match(context, each) for causes, each in trials.items()}
    return [
        (*causes, make_folds_cause(description))
        for causes, description in found.items()
        if description
    ]


def make_folds_cause(scheme: str) -> Cause:
    fix = "use the `folds` that it is given, a fold number for each row"
    return Cause("other-folds", f"is reproduced by other folds, such as {scheme}", fix)


def assign_block_folds(n: int, count: int) -> Ints:
    return np.sort(np.arange(n) % count) + 1


def _find_first_match(context: DiagnosisContext, trials: _Trials) -> str | None:
    for scheme, batch, spec in trials:
        (fits,) = context.fit_native(batch, spec)
        same_terms = np.flatnonzero((fits.selected == context.candidate.selected).all(axis=1))
        if any(context.matches_fit(fits, row) for row in same_terms.tolist()):
            return scheme
    return None


def _iter_common_folds(context: DiagnosisContext, spec: MethodSpec) -> _Trials:
    n, schemes = context.problem.n, {}
    for count in dict.fromkeys(k for k in (spec["folds"], 5, 10, 3) if k != "loo" and k <= n):
        schemes[f"{count} blocks of consecutive rows, as KFold does"] = assign_block_folds(n, count)
        schemes[f"{count} folds dealt in turn"] = np.arange(n) % count + 1
        for seed in dict.fromkeys((0, 42, context.case.seed % 2**32)):
            order = np.argsort(np.random.RandomState(seed).permutation(n))
            schemes[f"KFold({count}, shuffle=True, random_state={seed})"] = assign_block_folds(
                n, count
            )[order]
    for description, folds in schemes.items():
        yield description, _with_folds(context, folds), spec.with_options(folds=int(folds.max()))


def _iter_random_folds(context: DiagnosisContext, spec: MethodSpec) -> _Trials:
    problem = replace(context.problem, folds=None)
    draws = min(_MAX_DRAWS, _MAX_CELLS // (problem.n * problem.p)) if spec["folds"] != "loo" else 0
    for first in range(0, draws, _DRAWS_PER_BATCH):
        count = min(_DRAWS_PER_BATCH, draws - first)
        copies = Batch.from_problem(problem).take(np.zeros(count, np.int64))
        batch = replace(copies, seeds=np.arange(first, first + count) + 1)
        yield "another random draw", batch, spec


def _with_folds(context: DiagnosisContext, folds: Ints) -> Batch:
    return Batch.from_problem(replace(context.problem, folds=folds), context.case.seed)


def has_fold_handling_error(context: DiagnosisContext) -> bool:
    """Call the engine again: it must refuse folds, ignore them, or assign them differently."""
    engine, spec, n = context.candidate.engine, context.spec, context.problem.n
    if "other-folds" not in spec.method.causes or spec.options.get("folds", "loo") == "loo":
        return False
    if engine is None or not engine.is_external:
        return False
    try:
        trials = [
            (_fit_with_engine(engine, spec, batch), native_fits)
            for batch, native_fits in _iter_discriminating_folds(context)
        ]
    except InputError:
        return True
    if trials and all(
        fits.status[0] == Status.UNSUPPORTED or context.matches_fit(fits) for fits, _ in trials
    ):
        return True
    if not all(
        context.matches_fit(_fit_with_engine(engine, spec, context.case.batch)) for _ in range(3)
    ):
        return True  # it draws its own
    # An engine that mostly agrees under other folds would agree below whatever its fault is.
    agreement_count = sum(_are_equal_fits(context, *trial) for trial in trials)
    if n > _MAX_LEAVE_ONE_OUT_ROWS or 2 * agreement_count > len(trials):
        return False
    # With one row per fold, all fold assignments are equivalent.
    leave_one_out = _with_folds(context, np.arange(1, n + 1))
    candidate_fits, (native_fits,) = (
        _fit_with_engine(engine, spec, leave_one_out),
        context.fit_native(leave_one_out, spec),
    )
    if not (native_fits.slopes.any() or context.candidate.slopes.any()):
        return False  # two empty models agree for any number of reasons
    return _are_equal_fits(context, candidate_fits, native_fits)


def _are_equal_fits(context: DiagnosisContext, first: Fits, second: Fits) -> bool:
    return replace(context, candidate=EngineResult("", None, first, 0)).matches_fit(second)


def _iter_discriminating_folds(context: DiagnosisContext) -> Iterator[tuple[Batch, Fits]]:
    """Yield a few fold assignments whose native result is not the candidate's, with that result."""
    count = min(context.spec["folds"], context.problem.n)
    stream, results = np.random.default_rng(0), set()
    for _ in range(30):
        batch = _with_folds(context, stream.permutation(np.arange(context.problem.n) % count) + 1)
        (fits,) = context.fit_native(batch, context.spec)
        result = fits.slopes.tobytes()
        if fits.status[0] == Status.OK and not context.matches_fit(fits) and result not in results:
            results.add(result)
            yield batch, fits
        if len(results) == 4:
            return


def _fit_with_engine(engine: Engine, spec: MethodSpec, batch: Batch) -> Fits:
    return engine.fit(batch, [spec])[0]
