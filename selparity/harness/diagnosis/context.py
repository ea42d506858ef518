"""The result to explain, with the native engine's result for the same problem."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, pairwise

import numpy as np

from selparity.adapters.engine import get_engine
from selparity.core.arrays import Floats
from selparity.core.causes import Cause
from selparity.core.design_matrix import DenseMatrix
from selparity.core.errors import InputError
from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch, Layout, Problem
from selparity.families.cox import SurvivalResponse
from selparity.harness.diagnosis.causes import Settings
from selparity.harness.disagreement import Disagreement, EngineResult

_TIMEOUT_SECONDS = 20.0
_MAX_FRESH_CELL_COUNT = 50_000_000  # of all fresh problems together, which stay in memory
_FRESH_PROBLEM_COUNT = 24
_BOUNDARY_COUNT, _BISECTION_COUNT = 3, 9
_FRESH_PROBLEM_SECONDS = 10.0  # elapsed, in the engine's calls

Adjustment = Callable[["DiagnosisContext"], EngineResult]


class DiagnosisTimeoutError(Exception):
    """The diagnosis exceeded its CPU time limit."""


@dataclass(frozen=True, eq=False)
class DiagnosisContext:
    """The argument of a diagnoser.

    Attributes
    ----------
    case
        The problem, the method and both engines' results.
    candidate
        The result to explain: the side of `case` that differs from `native`.
    native
        The native engine's result, which stands for R's method.
    deadline
        The process time after which `check_deadline` raises `DiagnosisTimeoutError`.
    origin
        The context that `apply_adjustment` derived this one from, and the adjustment.
    """

    case: Disagreement
    candidate: EngineResult
    native: EngineResult
    deadline: float = field(default_factory=lambda: time.process_time() + _TIMEOUT_SECONDS)
    origin: tuple[DiagnosisContext, Adjustment] | None = None
    _fresh_contexts: list[DiagnosisContext | None] = field(default_factory=list, init=False)
    _call_seconds: list[float] = field(default_factory=list, init=False)

    @cached_property
    def difference(self) -> float:
        """How far the candidate's coefficients are from the native ones."""
        return self.case.measure_difference(
            self.candidate, self.native.intercept, self.native.slopes
        )

    @property
    def native_lambda(self) -> float:
        """The given or chosen lambda on glmnet's scale; that of lars is sqrt(n) times as large."""
        options, weights = self.spec.options, self.problem.prior_weights
        if isinstance(options.get("lambda"), float | int):
            return float(options["lambda"])
        total_weight = self.problem.n if weights is None else weights.sum()
        return (self.native.lambda_ or 0.0) / (1.0 if "rule" in options else total_weight**0.5)

    @property
    def problem(self) -> Problem:
        return self.case.problem

    @property
    def spec(self) -> MethodSpec:
        return _strip_validation(self.case.spec)

    def filter_causes(self, causes: Iterable[Cause]) -> list[Cause]:
        """Keep the causes that the method's definition lists."""
        return [cause for cause in causes if cause.code in self.case.spec.method.causes]

    def check_deadline(self) -> None:
        if time.process_time() > self.deadline:
            raise DiagnosisTimeoutError

    def fit_native(self, batch: Batch, *specs: MethodSpec) -> list[Fits]:
        self.check_deadline()
        return get_engine("native").fit(batch, specs)

    def fit_candidate(self, batch: Batch, spec: MethodSpec) -> Fits:
        """Call the candidate's engine again; if it rejects the input, the status says so."""
        assert self.candidate.engine is not None
        start = time.monotonic()
        try:
            return self.candidate.engine.fit(batch, [spec])[0]
        except InputError:
            return Fits.allocate_rows(1, batch.p, len(batch.layout.terms), Status.UNSUPPORTED)
        finally:
            self._call_seconds.append(time.monotonic() - start)

    def with_coefficients(self, intercept: float, slopes: Floats) -> EngineResult:
        """Return the candidate's result with other coefficients."""
        fits = replace(
            self.candidate.row_fits, intercept=np.array([intercept]), slopes=slopes[None]
        )
        return replace(self.candidate, fits=fits, row=0)

    def apply_adjustment(self, adjust: Adjustment) -> DiagnosisContext:
        """Return a context for `adjust(self)`; results on fresh problems are adjusted likewise."""
        return replace(self, candidate=adjust(self), origin=(self, adjust))

    def iter_fresh_contexts(self, at_boundaries: bool = False) -> Iterator[DiagnosisContext]:
        """Yield the engine's results on other problems of this shape; none for a baseline.

        With `at_boundaries`, they are pairs of nearly equal problems between which the engine
        changes its number of terms. Those separate rules whose thresholds are close.
        """
        if self.origin is not None:
            original, adjust = self.origin
            for each in original.iter_fresh_contexts(at_boundaries):
                yield each.apply_adjustment(adjust)
        elif at_boundaries:
            yield from self._boundary_contexts
        elif self.candidate.engine is not None and self.candidate.engine.is_external:
            capacity = _MAX_FRESH_CELL_COUNT // (self.problem.n * max(self.problem.p, 1))
            for index in range(min(_FRESH_PROBLEM_COUNT, capacity)):
                if index == len(self._fresh_contexts):
                    if not self.has_call_time():
                        return
                    design = _perturb_design(self.problem, index)
                    self._fresh_contexts.append(self._build_fresh_context(design))
                if fresh := self._fresh_contexts[index]:
                    yield fresh

    @cached_property
    def _boundary_contexts(self) -> list[DiagnosisContext]:
        pairs = (
            pair
            for pair in pairwise(self.iter_fresh_contexts())
            if _count_slopes(pair[0].candidate.fits) != _count_slopes(pair[1].candidate.fits)
        )
        return [each for pair in islice(pairs, _BOUNDARY_COUNT) for each in self._bisect(*pair)]

    def _bisect(self, first: DiagnosisContext, second: DiagnosisContext) -> list[DiagnosisContext]:
        """Interpolate between two designs, towards a change in the engine's number of slopes."""
        ends = [each.problem.design.to_dense() for each in (first, second)]
        for _ in range(_BISECTION_COUNT):
            if not self.has_call_time():
                return []
            middle = (ends[0] + ends[1]) / 2
            fits = self.fit_candidate(self._replace_design(middle), self.spec)
            ends[_count_slopes(fits) != _count_slopes(first.candidate.fits)] = middle
        return list(filter(None, map(self._build_fresh_context, ends)))

    def has_call_time(self) -> bool:
        """Return False once the engine's further calls have exceeded their time limit."""
        if self.origin is not None:
            return self.origin[0].has_call_time()
        return sum(self._call_seconds) <= _FRESH_PROBLEM_SECONDS

    def _replace_design(self, X: Floats) -> Batch:
        problem = replace(self.problem, design=DenseMatrix(X), source=None)
        return Batch.from_problem(problem, self.case.seed)

    def _build_fresh_context(self, X: Floats) -> DiagnosisContext | None:
        batch = self._replace_design(X)
        (native_fits,) = self.fit_native(batch, self.spec)
        if native_fits.status[0] != Status.OK:
            return None
        candidate = replace(self.candidate, fits=self.fit_candidate(batch, self.spec), row=0)
        native = replace(self.native, fits=native_fits)
        case = Disagreement(batch, self.case.spec, candidate, native, self.case.bound)
        if candidate.fits.status[0] != Status.OK or not case.has_finite_coefficients():
            return None
        return DiagnosisContext(case, candidate, native, self.deadline)

    def matches_fit(self, fits: Fits, row: int = 0) -> bool:
        """Return whether a fit reproduces the candidate's coefficients."""
        if fits.status[row] != Status.OK:
            return False
        return (
            self.case.measure_difference(self.candidate, fits.intercept[row], fits.slopes[row])
            <= self.case.bound
        )

    def list_data_causes(self) -> list[list[Cause]]:
        """Return groups of causes whose parameters `apply_data_overrides` applies."""
        problem, groups = self.problem, []
        if problem.weights is not None:
            description, fix = "ignores the weights", "weight each row's contribution"
            groups.append([Cause("weights-ignored", description, fix, {"weights": None})])
        if isinstance(problem.response, SurvivalResponse):
            ties = problem.response.ties
            other = "breslow" if ties == "efron" else "efron"
            description = f"handles tied times by {other.title()}'s method"
            fix = f"check with ties='{other}', which R supports too"
            groups.append([Cause("other-ties", description, fix, {"ties": other})])
        groups = [self.filter_causes(group) for group in groups]
        if problem.offset is not None:
            fix = "add the offset to the linear predictor"
            groups.append([Cause("offset-ignored", "ignores the offset", fix, {"offset": None})])
        return groups

    def apply_data_overrides(self, settings: Settings) -> Problem:
        problem, layout = self.problem, self.problem.layout
        if settings.get("by_column"):
            forced = layout.forced[layout.term_of_column]
            layout = replace(
                Layout.from_columns(layout.names, intercept=layout.intercept), forced=forced
            )
        if settings.get("through_origin"):
            layout = replace(layout, intercept=False)
        response = problem.response
        if isinstance(response, SurvivalResponse):
            response = replace(response, ties=settings.get("ties", response.ties))
        arrays = {name: settings[name] for name in ("weights", "offset") if name in settings}
        return replace(problem, layout=layout, source=None, response=response, **arrays)


def list_contexts(case: Disagreement) -> list[DiagnosisContext]:
    """Return a context for each side; none if the problem is beyond the diagnosis.

    That is a model with coefficients for each class, a large sparse matrix, or a method that the
    native engine cannot fit.
    """
    native, problem = get_engine("native"), case.problem
    if problem.family.has_classes:
        return []
    if not native.supports_method(case.spec, problem.family.name):
        return []
    if not problem.design.is_cheap_to_densify():
        return []
    if problem.design.is_sparse:
        problem = replace(problem, design=DenseMatrix(problem.design.to_dense()))
        case = replace(case, batch=Batch.from_problem(problem, case.seed))
    (fits,) = native.fit(case.batch, [_strip_validation(case.spec)])
    if fits.status[0] != Status.OK:
        return []
    result = EngineResult(native.name, native, fits, 0)
    return [DiagnosisContext(case, side, result) for side in case.sides]


def get_data_key(settings: Settings) -> frozenset[str]:
    """Return a key that is equal for settings under which the likelihood is the same."""
    return frozenset(settings.keys() & {"weights", "offset", "ties"})


def _count_slopes(fits: Fits) -> int:
    return int(np.count_nonzero(fits.slopes))


def _perturb_design(problem: Problem, seed: int) -> Floats:
    """Rescale the columns, and shuffle some rows of them, which weakens the effects.

    An odd `seed` also mixes the columns. That changes their correlations and moves the effects,
    which separates rules that coincide on the original design.
    """
    rng, X = np.random.default_rng(seed), problem.design.to_dense()
    rows = np.arange(problem.n)
    shuffled = rng.choice(rows, int(problem.n * rng.uniform(0.05, 0.7)), replace=False)
    rows[shuffled] = rng.permutation(shuffled)
    is_indicator = ((X == 0) | (X == 1)).all(axis=0)
    scales = np.where(is_indicator, 1.0, 2 ** rng.uniform(-1, 1, problem.p))
    X = X[rows] * scales
    if seed % 2:
        mixed = rng.permutation(np.flatnonzero(~is_indicator & (np.ptp(X, axis=0) > 0)))
        deviations = X[:, mixed].std(axis=0)
        partners = np.roll((X[:, mixed] - X[:, mixed].mean(axis=0)) / deviations, 1, axis=1)
        X[:, mixed] += partners * deviations * rng.uniform(-0.9, 0.9, len(mixed))
    return X


def _strip_validation(spec: MethodSpec) -> MethodSpec:
    """Unset the options that cost time and do not change the coefficients."""
    return spec.with_options(validate=None, post_cv=None)
