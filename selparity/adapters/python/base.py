"""What the `py:` engines share, wherever their code runs."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from selparity.adapters.external.engine import (
    FunctionEngine,
    FunctionSignature,
    build_keyword_arguments,
    build_response_argument,
)
from selparity.adapters.external.function_result import FunctionResult
from selparity.adapters.external.results import FunctionFailure, collect_fits
from selparity.adapters.python.calling import TargetDescription
from selparity.core.errors import InputError
from selparity.core.fits import Fits
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch, Problem
from selparity.methods.resampling.validation import add_prediction_error

_DEFAULT_TIMEOUT = 60.0


class PythonEngine(FunctionEngine):
    @property
    @abstractmethod
    def _target(self) -> TargetDescription: ...

    @abstractmethod
    def _call_target(
        self, arguments: tuple[Any, ...], timeout: float
    ) -> tuple[FunctionResult | FunctionFailure, float]:
        """Run `calling.fit_target` in a worker; return its result and CPU time."""

    def get_signature(self) -> FunctionSignature:
        return FunctionSignature(self._target.parameters, self._target.takes_any)

    def fit(self, batch: Batch, specs: Sequence[MethodSpec]) -> list[Fits]:
        return [self._fit_method(batch, spec) for spec in specs]

    def _fit_method(self, batch: Batch, spec: MethodSpec) -> Fits:
        results, seconds = [], 0.0
        for row, seed in enumerate(batch.seeds.tolist()):
            problem = batch.get_problem(row)
            keywords = self._build_keywords(spec, problem, seed)
            arguments = (
                problem.design.to_dense(),
                build_response_argument(problem),
                keywords,
                problem.layout.names,
                seed,
            )
            function_result, call_seconds = self._call_target(
                arguments, self.timeout or _DEFAULT_TIMEOUT
            )
            results.append(function_result)
            seconds += call_seconds
        fits = collect_fits(batch, results)
        fits.seconds = seconds
        if spec.options.get("validate") and spec.method.kind != "custom":
            return add_prediction_error(fits, batch, spec, self._fit_method)
        return fits

    def _build_keywords(self, spec: MethodSpec, problem: Problem, seed: int) -> dict[str, Any]:
        custom, signature = spec.method.kind == "custom", self.get_signature()
        if (settable := self._target.settings) is None:
            return build_keyword_arguments(signature, spec, problem, seed)
        # An estimator comes configured, and its `alpha` need not be glmnet's: a known method's
        # options describe it to the other engine, and only those of `custom` are set on it.
        settings = {name: spec[name] for name in spec.given if custom}
        for name in settings.keys() - settable:
            raise InputError(f"{self.name} cannot receive {name}: it has no such parameter")
        plain = MethodSpec(spec.method, {}, (), spec.text)
        weights = build_keyword_arguments(signature, plain, problem, seed).get("weights")
        return {"settings": settings, "fit": {} if weights is None else {"sample_weight": weights}}
