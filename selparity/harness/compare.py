"""The verdict on two engines' fits of a batch."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from selparity.adapters.engine import Engine, get_engine
from selparity.core.arrays import Flags
from selparity.core.causes import Diagnosis, get_status_code
from selparity.core.fits import FIRST_REFUSAL, Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.outputs import OPTIONAL_OUTPUTS
from selparity.core.problem import Batch
from selparity.core.verdicts import Verdict, Verdicts
from selparity.harness.describe import describe_difference
from selparity.harness.disagreement import Disagreement, EngineResult
from selparity.harness.optional_outputs import add_optional_outputs, list_requested_outputs
from selparity.harness.outputs import Measurement, measure_outputs
from selparity.harness.scaling import WIDEST_BOUND, Metrics
from selparity.harness.ties import prove_tie
from selparity.harness.tolerances import DEFAULT_TOLERANCES, FitTolerances

Engines = tuple[Engine | None, Engine | None]

_DIAGNOSED_OUTPUTS = {"intercept", "coefficients", "selected", "lambda", "standard_errors"}


def compare_fits(
    batch: Batch,
    spec: MethodSpec,
    fits: Fits,
    reference: Fits,
    *,
    engines: Engines = (None, None),
    metrics: Metrics | None = None,
    same_data: Flags | None = None,
    diagnose: bool = True,
    outputs: Collection[str] | None = None,
    tolerances: FitTolerances = DEFAULT_TOLERANCES,
) -> Verdicts:
    """Compare `fits` with `reference`, problem by problem.

    `engines` made the two results; without them nothing can be proved `tolerance`. `metrics`
    maps a name to the two sides' values. `same_data` is False where the reference drew other
    data from the seed. Without `diagnose`, a `differ` has a location but no cause.
    `outputs` names the outputs to compare; by default, all that both sides have.
    """
    measured = measure_outputs(batch, spec, fits, reference, metrics, outputs, tolerances)
    measure_case = partial(_measure_case, outputs=outputs, tolerances=tolerances)
    verdicts = Verdicts(np.zeros(len(batch), np.int64), measured.largest, measured.bounds)
    verdicts.compared, verdicts.not_compared = measured.compared, measured.not_compared
    verdicts.tolerances = measured.tolerances
    other_data = np.zeros(len(batch), np.bool_) if same_data is None else ~same_data
    names = [
        role if engine is None else engine.name
        for engine, role in zip(engines, ("the candidate", "the reference"), strict=True)
    ]
    for row in np.flatnonzero(~measured.agree | other_data).tolist():
        candidate_result, reference_result = map(
            EngineResult, names, engines, (fits, reference), (row, row)
        )
        if other_data[row]:
            message = "the two engines drew other data from the seed"
            outcome = Verdict.DIFFER, Diagnosis.from_message("generator", message)
        elif not measured.fitted[row]:
            outcome = _classify_statuses(candidate_result, reference_result)
        else:
            case = Disagreement(
                batch.take(slice(row, row + 1)),
                spec,
                candidate_result,
                reference_result,
                measured.bounds[row],
            )
            outcome = _classify_disagreement(case, measured, diagnose, measure_case)
            verdicts.differing[row] = tuple(measured.get_differing_outputs(row))
        verdicts.set_verdict(row, *outcome)
    return verdicts


def _classify_statuses(*sides: EngineResult) -> tuple[Verdict, Diagnosis]:
    statuses = [Status(int(side.fits.status[side.row])) for side in sides]
    for side, status in zip(sides, statuses, strict=True):
        if status == Status.DATA_MISMATCH:
            return Verdict.DIFFER, Diagnosis.from_message("data", side.fits.get_message(side.row))
    if statuses[0] == statuses[1] and FIRST_REFUSAL <= statuses[0] < Status.UNSUPPORTED:
        reason = sides[0].fits.get_message(sides[0].row)
        return Verdict.REFUSED, Diagnosis.from_message(
            get_status_code(statuses[0]), f"both decline: {reason}"
        )
    # Fits first and crashes last: a crash's message may be a traceback of several lines.
    order = sorted(range(2), key=lambda i: (statuses[i] != Status.OK, statuses[i] < FIRST_REFUSAL))
    descriptions = [_describe_status(sides[i], statuses[i]) for i in order]
    r_failed = any(sides[i].is_r and statuses[i] == Status.FAILED for i in order)
    code = "reference-failed" if r_failed else get_status_code(statuses[order[-1]])
    return Verdict.FAILED, Diagnosis.from_message(code, "; ".join(descriptions))


def _describe_status(side: EngineResult, status: Status) -> str:
    if status == Status.OK:
        return f"{side.name} fitted it"
    verb = "declined" if status >= FIRST_REFUSAL else "failed"
    return f"{side.name} {verb}: {side.fits.get_message(side.row)}"


def _classify_disagreement(
    case: Disagreement,
    measured: Measurement,
    diagnose: bool,
    measure_case: Callable[[Disagreement], Measurement],
) -> tuple[Verdict, Diagnosis]:
    # Slow to load, and seldom needed.
    from selparity.harness.diagnosis import diagnose_disagreement, diagnose_inexact_zeros

    row = case.candidate.row
    differing = set(measured.get_differing_outputs(row))
    location = describe_difference(case, measured, row)
    if "selected" in differing and (zeros := diagnose_inexact_zeros(case)):
        return Verdict.DIFFER, replace(zeros, location=location)
    if differing & {"intercept", "coefficients", "selected", "steps"} and (tie := prove_tie(case)):
        expected = _restore_optional_outputs(case, get_engine("native"), tie.expected)
        resumed = replace(case, reference=replace(case.reference, fits=expected, row=0))
        remaining = measure_case(resumed)
        if _resolves_differences(remaining, differing):
            return Verdict.TIE, Diagnosis.from_message("tie", tie.reason)
        if not remaining.agree[0]:
            location = describe_difference(resumed, remaining, 0)
        location = f"{tie.reason}; but {location}"
    close = not differing & {"selected", "steps"} and measured.largest[row] <= WIDEST_BOUND
    # If only a metric differs, neither convergence nor a convention of the method is the cause.
    if not (close or diagnose) or measure_case(case).agree[0]:
        return Verdict.DIFFER, Diagnosis.from_message("unknown", location=location)
    tighter = _refit_with_tight_convergence(case)
    for engine_names, variant in tighter.items():
        if _resolves_differences(measure_case(variant), differing):
            message = f"{engine_names} stops before convergence, and agrees once that is tightened"
            diagnosis = Diagnosis.from_message("early-stop", message, location=location)
            return Verdict.TOLERANCE if close else Verdict.DIFFER, diagnosis
    if (
        diagnose
        and differing & _DIAGNOSED_OUTPUTS
        and (proved := diagnose_disagreement(case, list(tighter.values())))
    ):
        return Verdict.DIFFER, replace(proved, location=location)
    return Verdict.DIFFER, Diagnosis.from_message("unknown", location=location)


def _resolves_differences(measured: Measurement, differing: set[str]) -> bool:
    """An optional output that differed must agree now, and not merely be absent from the refit."""
    optional = differing & {output.name for output in OPTIONAL_OUTPUTS}
    return bool(measured.agree[0]) and optional.issubset(measured.compared)


def _restore_optional_outputs(case: Disagreement, engine: Engine, refit: Fits) -> Fits:
    names = list_requested_outputs([side.fits for side in case.sides], None)
    return add_optional_outputs(engine, case.batch, case.spec, refit, names)


def _measure_case(
    case: Disagreement, outputs: Collection[str] | None, tolerances: FitTolerances
) -> Measurement:
    candidate, reference = (side.row_fits for side in case.sides)
    return measure_outputs(case.batch, case.spec, candidate, reference, None, outputs, tolerances)


def _refit_with_tight_convergence(case: Disagreement) -> dict[str, Disagreement]:
    """Return the case with either engine's convergence tightened, and both's, under their names."""
    variants = {"": case}
    for role, side in zip(("candidate", "reference"), case.sides, strict=True):
        if side.engine is None or (tight := side.engine.with_tight_convergence()) is None:
            continue
        (fits,) = tight.fit(case.batch, [case.spec])
        if fits.status[0] == Status.OK:
            fits = _restore_optional_outputs(case, tight, fits)
            replacement: dict[str, Any] = {role: EngineResult(side.name, tight, fits, 0)}
            for names, variant in list(variants.items()):
                variants[f"{names} and {side.name}" if names else side.name] = replace(
                    variant, **replacement
                )
    del variants[""]
    return variants
