"""Mutants of the ports, and their comparison with the native engine in this process."""

import inspect
import signal
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from selparity.adapters.engine import get_engine
from selparity.adapters.external.engine import (
    FunctionEngine,
    FunctionSignature,
    build_keyword_arguments,
    build_response_argument,
)
from selparity.adapters.external.results import FunctionFailure, FunctionResult, collect_fits
from selparity.core.defaults import DEFAULT_SEED
from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch, Problem
from selparity.core.verdicts import FAILING, VERDICTS
from selparity.harness.compare import compare_fits
from selparity.methods.catalogue import parse_method

SOURCE = Path(__file__).with_name("ports.py").read_text(encoding="utf-8")
NATIVE = get_engine("native")
_TIMEOUT = 5.0  # CPU seconds for one fit


def _list_searches(*criteria: str) -> list[str]:
    return [f"{way}-{each}" for each in criteria for way in ("forward", "backward", "both")]


# Each kind's port and methods.
KINDS = {
    "full": ("fit_full", ["full"]),
    "stepwise-ic": ("fit_stepwise_ic", _list_searches("aic", "bic")),
    "stepwise-p": ("fit_stepwise_p", _list_searches("p")),
    "stepwise-cv": ("fit_stepwise_cv", ["forward-cv", "backward-cv"]),
    "best-subset": ("fit_best_subset", ["best-subset"]),
    "lasso-cp": ("fit_lasso_cp", ["lasso-cp"]),
    "lasso-loo": ("fit_lasso_loo", ["lasso-loo"]),
    "enet": ("fit_elastic_net", [f"{name}:lambda=0.1" for name in ("lasso", "ridge", "enet")]),
    "enet-cv": ("fit_elastic_net_cv", ["lasso-cv", "ridge-cv", "enet-cv"]),
}


@dataclass(frozen=True)
class Mutant:
    """ports.py with `old`, which occurs once, replaced by `new`; `also` has further such pairs.

    `targets` names kinds or methods, separated by spaces.
    """

    targets: str
    name: str
    old: str
    new: str
    also: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        methods = {text.partition(":")[0] for _, texts in KINDS.values() for text in texts}
        if unknown := set(self.targets.split()) - methods - KINDS.keys():
            raise ValueError(f"mutant {self.name!r} has unknown targets: {sorted(unknown)}")
        self.build_source()

    def applies_to(self, kind: str, spec: MethodSpec) -> bool:
        return not {kind, spec.method.name}.isdisjoint(self.targets.split())

    def build_source(self) -> str:
        source = SOURCE
        for old, new in ((self.old, self.new), *self.also):
            if (count := source.count(old)) != 1:
                raise ValueError(f"mutant {self.name!r}: {old!r} occurs {count} times, expected 1")
            source = source.replace(old, new)
        return source


def list_methods(names: Sequence[str] = ()) -> list[tuple[str, MethodSpec]]:
    """Return the kind and specification of the methods and kinds in `names`, or of all."""
    pairs = [(kind, parse_method(text)) for kind, (_, texts) in KINDS.items() for text in texts]
    return [
        (kind, spec) for kind, spec in pairs if not names or {kind, spec.method.name} & {*names}
    ]


_SOLUTIONS: dict[int, Any] = {}
_MAX_SOLUTION_COUNT = 400_000


def _hash_argument(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return hash(value.tobytes())
    if hasattr(value, "column_terms"):  # the ports' Data
        arrays = value.X.tobytes(), value.y.tobytes(), value.w.tobytes()
        return hash((*arrays, value.intercept, *value.column_terms))
    return hash(repr(value))


def _memoize_solver(solver: Callable[..., Any]) -> Callable[..., Any]:
    """Share results between mutants that leave the solver and its arguments unchanged."""
    code = solver.__code__
    code_hash = hash((code.co_code, code.co_consts, code.co_names))

    def solve_once(*arguments: Any) -> Any:
        key = hash((code_hash, *map(_hash_argument, arguments)))
        if key not in _SOLUTIONS:
            if len(_SOLUTIONS) > _MAX_SOLUTION_COUNT:
                _SOLUTIONS.clear()
            _SOLUTIONS[key] = solver(*arguments)
        result = _SOLUTIONS[key]
        return tuple(map(copy, result)) if isinstance(result, tuple) else result.copy()

    return solve_once


def _raise_timeout(*_: object) -> None:
    raise TimeoutError


class PortEngine(FunctionEngine):
    """A port or a mutant. With `minimal`, it has only the parameters that have no default."""

    name = "port"

    def __init__(self, kind: str, mutant: Mutant | None = None, minimal: bool = False) -> None:
        namespace: dict[str, Any] = {}
        exec(mutant.build_source() if mutant else SOURCE, namespace)
        for solver in ("solve_least_squares", "solve_elastic_net", "compute_lars_knots"):
            namespace[solver] = _memoize_solver(namespace[solver])
        self.function = namespace[KINDS[kind][0]]
        parameters = list(inspect.signature(self.function).parameters.values())[2:]
        names = [each.name for each in parameters if not minimal or each.default is each.empty]
        self._signature = FunctionSignature(frozenset(names), takes_any=False)

    def get_signature(self) -> FunctionSignature:
        return self._signature

    def get_versions(self) -> dict[str, str]:
        return {}

    def fit(self, batch: Batch, specs: Sequence[MethodSpec]) -> list[Fits]:
        return [collect_fits(batch, [self._call_port(batch, spec)]) for spec in specs]

    def _call_port(self, batch: Batch, spec: MethodSpec) -> FunctionResult | FunctionFailure:
        problem = batch.get_problem(0)
        keywords = build_keyword_arguments(self._signature, spec, problem, int(batch.seeds[0]))
        X, y = problem.design.to_dense().copy(), build_response_argument(problem).copy()
        keywords = {
            name: np.copy(v) if isinstance(v, np.ndarray) else v for name, v in keywords.items()
        }
        previous_handler = signal.signal(signal.SIGVTALRM, _raise_timeout)
        signal.setitimer(signal.ITIMER_VIRTUAL, _TIMEOUT)
        try:
            with np.errstate(all="ignore"):
                intercept, slopes = self.function(X, y, **keywords)
            return FunctionResult(slopes, intercept=float(intercept))
        except Exception as error:
            return FunctionFailure(repr(error))
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, previous_handler)


@cache
def fit_natively(problem: Problem, method: str) -> tuple[Batch, Fits]:
    batch = Batch.from_problem(problem, DEFAULT_SEED)
    return batch, NATIVE.fit(batch, [parse_method(method)])[0]


def is_failing(engine: PortEngine, problem: Problem, spec: MethodSpec) -> bool:
    """Return whether a check of `engine` fails on this case. A skipped case does not fail."""
    batch, reference = fit_natively(problem, spec.text)
    if reference.status[0] != Status.OK or engine.describe_unsupported_problem(spec, problem):
        return False
    (fits,) = engine.fit(batch, [spec])
    values = [np.append(each.slopes, each.intercept) for each in (fits, reference)]
    if fits.status[0] == Status.OK and np.all(abs(values[0] - values[1]) <= 1e-11 * abs(values[1])):
        return False  # most cases, and far quicker than a verdict
    verdicts = compare_fits(batch, spec, fits, reference, engines=(engine, NATIVE), diagnose=False)
    return VERDICTS[verdicts.verdict[0]] in FAILING
