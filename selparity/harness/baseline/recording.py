"""Running an engine to make a baseline."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from selparity.adapters.engine import Engine
from selparity.core.errors import InputError, SelparityError
from selparity.core.fits import FIRST_REFUSAL, Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch, Problem
from selparity.harness.baseline.cases import StoredCase
from selparity.harness.baseline.file import FORMAT_VERSION, Baseline
from selparity.harness.baseline.problems import StoredProblem
from selparity.harness.battery.plan import is_for_other_methods
from selparity.harness.check import collect_versions, list_default_methods
from selparity.harness.optional_outputs import add_optional_outputs, list_requested_outputs
from selparity.methods.catalogue import require_family


def make_baseline(
    engine: Engine,
    problems: Sequence[Problem],
    named: Sequence[MethodSpec],
    seed: int,
    battery: bool,
    outputs: Collection[str] = (),
) -> Baseline:
    """Fit the named methods, or all that apply. Raise SelparityError if any fit fails.

    `outputs` names the optional outputs to store too.
    """
    requested = list_requested_outputs([], outputs)
    if not named and engine.is_user_function:
        raise InputError(f"name the method that {engine.name} implements (--method SPEC)")
    for name, count in Counter(problem.name for problem in problems).most_common(1):
        if count > 1:
            raise InputError(f"{count} data sets have the name {name}; a baseline needs each once")
    stored = [StoredProblem.from_problem(problem) for problem in problems]
    cases = []
    for each, original in zip(stored, problems, strict=True):
        problem = each.to_problem(original.inputs)  # what a later run will get, to the last bit
        for spec in named or list_default_methods():
            if named and not battery:
                require_family(spec, problem.family.name)
            if _is_applicable(engine, spec, problem, battery):
                batch = Batch.from_problem(problem, seed)
                (fits,) = engine.fit(batch, [spec])
                fits = add_optional_outputs(engine, batch, spec, fits, requested)
                if fits.status[0] != Status.UNSUPPORTED:
                    _require_result(fits, f"{engine.name} failed at {spec} on {problem.name}")
                    cases.append(
                        StoredCase.from_fits(problem.name, spec.text, fits, problem.layout)
                    )
    recorded = {case.method for case in cases}
    missing = [spec.text for spec in named if spec.text not in recorded]
    if missing or not cases:
        raise InputError(
            f"{engine.name} cannot fit {', '.join(missing) or 'any method'} to these data"
        )
    used = {case.problem for case in cases}
    families = {each.name: each.family for each in stored}
    return Baseline(
        format="selparity-baseline",
        format_version=FORMAT_VERSION,
        engine=engine.name,
        versions=collect_versions(
            engine, ((case.method, families[case.problem]) for case in cases)
        ),
        seed=seed,
        battery=battery,
        cases=cases,
        problems=[each for each in stored if each.name in used],
    )


def _is_applicable(engine: Engine, spec: MethodSpec, problem: Problem, battery: bool) -> bool:
    family = problem.family.name
    if not spec.supports_family(family) or not engine.supports_method(spec, family):
        return False
    if battery and is_for_other_methods(problem, spec):
        return False
    return not (battery and engine.describe_unsupported_problem(spec, problem))


def _require_result(fits: Fits, context: str) -> None:
    if Status.OK < fits.status[0] < FIRST_REFUSAL:
        raise SelparityError(f"nothing recorded: {context}: {fits.get_message(0)}")
    if (
        fits.status[0] == Status.OK
        and not np.isfinite(np.append(fits.slopes, fits.intercept)).all()
    ):
        raise SelparityError(f"nothing recorded: {context}: a coefficient is not finite")
