"""Compile a family's row functions to one C function, which kernels call once per vector.

Kernels receive its address as an integer, so their code and cache do not depend on the family.
"""

import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.row_likelihood import RowLikelihood
from selparity.kernels.jit import (
    bind_compiled,
    compile_callback,
    is_interpreted,
    njit_inline,
    njit_inline_vectorised,
    njit_internal,
)

PARTIAL_LIKELIHOOD = 0  # instead of an address: Cox models have no likelihood of a single row

# Operations, as NumPy integers so that numba compiles no specialisation for each literal.
# `extra` is the saturated terms unless a comment names it.
EVALUATE = np.int64(0)  # set `score` and `curvature`; return the deviance
SET_SATURATED_TERMS = np.int64(1)
SET_EXPECTED_CURVATURE = np.int64(2)
SET_INITIAL_PREDICTOR = np.int64(3)
NULL_INTERCEPT = np.int64(4)  # `extra` is the offset
AIC_LOSS = np.int64(5)  # `extra` is the sizes
HELD_OUT_DEVIANCE = np.int64(6)
HAS_INTERIOR_MEAN = np.int64(7)  # return 1 unless the response lies wholly at one bound
SET_DERIVATIVES = np.int64(8)  # EVALUATE without the deviance

_VECTOR_COUNT = 6
_kernels: dict[int, Any] = {}  # by address; the reference keeps the compiled code loaded


def compile_row_kernel(likelihood: RowLikelihood, name: str) -> int:
    """Return the address of the kernel of the family `name`, valid in this process only."""
    return _build_row_kernel(likelihood, name, is_interpreted())


def _make_signature() -> Any:
    from numba import types

    return types.float64(types.int64, types.int64, *[types.CPointer(types.float64)] * _VECTOR_COUNT)


@cache
def _build_row_kernel(likelihood: RowLikelihood, name: str, is_plain_python: bool) -> int:
    run_operation = _build_operations(likelihood, name)
    if is_plain_python:
        _kernels[id(run_operation)] = run_operation
        return id(run_operation)
    from numba import carray

    def run_row_kernel(  # type: ignore[no-untyped-def]
        operation, n, y, weights, extra, eta, score, curvature
    ) -> float:
        return run_operation(
            operation, carray(y, n), carray(weights, n), carray(extra, n),
            carray(eta, n), carray(score, n), carray(curvature, n),
        )  # fmt: skip

    run_row_kernel.__qualname__ += f".{name}"
    source_path = Path(inspect.getfile(likelihood.evaluate))
    callback = compile_callback(run_row_kernel, _make_signature(), source_path)
    _kernels[callback.address] = callback
    return int(callback.address)


def _build_operations(likelihood: RowLikelihood, name: str) -> Callable[..., float]:
    evaluate = njit_inline_vectorised(likelihood.evaluate)
    compute_held_out_loss = njit_inline_vectorised(likelihood.compute_held_out_loss)
    compute_saturated_term = njit_inline(likelihood.compute_saturated_term)
    compute_expected_curvature = njit_inline(likelihood.compute_expected_curvature)
    compute_initial_predictor = njit_inline(likelihood.compute_initial_predictor)
    compute_aic_term = njit_inline(likelihood.compute_aic_term)
    compute_null_intercept = njit_internal(likelihood.compute_null_intercept)
    lower, upper = likelihood.response_range

    def run_operation(
        operation: np.int64, y: Floats, weights: Floats, extra: Floats,
        eta: Floats, score: Floats, curvature: Floats,
    ) -> float:  # fmt: skip
        total = 0.0
        if operation == EVALUATE:
            for i in range(len(y)):
                weight = weights[i]
                loss, row_score, row_curvature = evaluate(y[i], eta[i])
                total += weight * (extra[i] + loss)
                score[i], curvature[i] = weight * row_score, weight * row_curvature
        elif operation == SET_DERIVATIVES:
            for i in range(len(y)):
                weight = weights[i]
                _, row_score, row_curvature = evaluate(y[i], eta[i])
                score[i], curvature[i] = weight * row_score, weight * row_curvature
        elif operation == HELD_OUT_DEVIANCE:
            for i in range(len(y)):
                term = weights[i] * (extra[i] + compute_held_out_loss(y[i], eta[i]))
                total += term if weights[i] > 0 else 0.0
        elif operation == AIC_LOSS:
            for i in range(len(y)):
                if weights[i] > 0:
                    total -= weights[i] * compute_aic_term(y[i], eta[i], extra[i])
        elif operation == SET_SATURATED_TERMS:
            for i in range(len(y)):
                extra[i] = compute_saturated_term(y[i])
        elif operation == SET_EXPECTED_CURVATURE:
            for i in range(len(y)):
                curvature[i] = weights[i] * compute_expected_curvature(eta[i])
        elif operation == SET_INITIAL_PREDICTOR:
            for i in range(len(y)):
                eta[i] = compute_initial_predictor(y[i], weights[i])
        elif operation == NULL_INTERCEPT:
            return compute_null_intercept(y, weights, extra)
        elif operation == HAS_INTERIOR_MEAN:
            is_above = is_below = False
            for i in range(len(y)):
                is_above |= weights[i] > 0 and y[i] > lower
                is_below |= weights[i] > 0 and y[i] < upper
                if is_above and is_below:
                    return 1.0
        return 2 * total

    run_operation.__qualname__ += f".{name}"  # symbols of cached code must differ by family
    return njit_inline_vectorised(run_operation)


def _compile_caller() -> Callable[..., float]:
    if is_interpreted():
        return _call_interpreted
    from numba import types
    from numba.extending import intrinsic

    row_signature = _make_signature()

    @intrinsic
    def call_address(
        typing_context: Any, address: Any, operation: Any, n: Any, vectors: Any
    ) -> Any:
        def emit_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pointer_type = context.get_value_type(types.CPointer(types.float64))
            function_type = context.get_external_function_type(
                SimpleNamespace(argtypes=row_signature.args, restype=row_signature.return_type)
            )
            pointers = [
                builder.inttoptr(builder.extract_value(values[3], index), pointer_type)
                for index in range(_VECTOR_COUNT)
            ]
            function = builder.inttoptr(values[0], function_type.as_pointer())
            return builder.call(function, [values[1], values[2], *pointers])

        return types.float64(types.int64, types.int64, types.int64, vectors), emit_call

    @njit_inline
    def call_compiled(
        address: int, operation: np.int64, y: Floats, weights: Floats, extra: Floats,
        eta: Floats, score: Floats, curvature: Floats,
    ) -> float:  # fmt: skip
        """Run an operation on contiguous vectors of one length."""
        vectors = (
            y.ctypes.data, weights.ctypes.data, extra.ctypes.data,
            eta.ctypes.data, score.ctypes.data, curvature.ctypes.data,
        )  # fmt: skip
        return call_address(address, operation, len(y), vectors)

    return call_compiled


def _call_interpreted(address: int, *arguments: Any) -> Any:
    return _kernels[address](*arguments)


call_row_kernel: Callable[..., float] = bind_compiled(_call_interpreted, _compile_caller)
