"""Parses the return value of a user's Python function or estimator."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from selparity.adapters.external.function_result import FunctionResult, ResultShapeError
from selparity.core.arrays import Floats

_SLOPE_KEYS = ("coefficients", "coef", "slopes")
_STANDARD_KEYS = ("intercept", "steps", "lambda", "standard_errors")
_FORMS = "(intercept, coefficients), a fitted model, or a vector with the intercept first"


def read_function_result(result: Any, names: Sequence[str]) -> FunctionResult:
    """Return the `FunctionResult` of a fit on a matrix whose columns have these names."""
    if isinstance(result, tuple | list) and 2 <= len(result) <= 3 and _is_vector(result[1]):
        return _read_sequence(result, names)
    if hasattr(result, "to_dict") and hasattr(result, "spec"):  # a result of selparity.fit
        keys = {"coefficients", "selected", *_STANDARD_KEYS, *result.extras}
        result = {key: value for key, value in result.to_dict().items() if key in keys}
    if isinstance(result, Mapping):
        for key in _SLOPE_KEYS:
            if _is_vector(result.get(key)):
                return _read_mapping(result, key)
    if hasattr(result, "best_estimator_"):
        return read_function_result(result.best_estimator_, names)
    if hasattr(result, "named_steps"):
        return _read_pipeline(result, len(names))
    if hasattr(result, "coef_"):
        return _read_vector(result.coef_, getattr(result, "intercept_", 0.0))
    if hasattr(result, "params"):  # statsmodels, where the intercept is a column like any other
        parsed = _read_vector(result.params)
        if (errors := _get_statsmodels_errors(result)) is not None:
            parsed.standard_errors = FunctionResult(errors, parsed.names)
        return parsed
    return _read_vector(result)


def _read_mapping(result: Mapping[Any, Any], slope_key: str) -> FunctionResult:
    parsed = _read_vector(result[slope_key], result.get("intercept"))
    parsed.steps, parsed.lambda_ = result.get("steps"), _read_number(result.get("lambda"))
    if (errors := result.get("standard_errors")) is not None:
        parsed.standard_errors = _read_vector(errors if _is_vector(errors) else [errors])
    others = {key: result[key] for key in result if key not in (slope_key, *_STANDARD_KEYS)}
    parsed.outputs = dict(_flatten_outputs(others))
    return parsed


def _flatten_outputs(
    outputs: Mapping[Any, Any], prefix: str = ""
) -> Iterator[tuple[str, Floats | list[str] | None]]:
    """Yield numbers as a vector, text as a list and the rest as None. Nested keys get dots."""
    for key, value in outputs.items():
        if isinstance(value, Mapping):
            yield from _flatten_outputs(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", _read_output(value)


def _read_output(value: Any) -> Floats | list[str] | None:
    try:
        array = np.asarray(value).ravel()
        if all(isinstance(element, str) for element in array):
            return [str(element) for element in array]
        return array.astype(np.float64) if array.dtype.kind in "biufO" else None
    except (TypeError, ValueError):
        return None


def _get_statsmodels_errors(result: Any) -> Floats | None:
    try:
        if (
            getattr(result, "cov_type", "") == "nonrobust"
            and getattr(result, "method", "") == "IRLS"
        ):
            # `bse` uses the weights from before the last iteration, which are off by up to 1e-4.
            hessian = result.model.hessian(np.asarray(result.params), result.scale, observed=False)
            scales = np.sqrt(-np.diag(hessian))
            if np.linalg.cond(unit := -hessian / np.outer(scales, scales)) < 1e8:
                errors = np.sqrt(np.diag(np.linalg.inv(unit))) / scales
                if np.allclose(errors, result.bse, rtol=1e-3, atol=0):
                    return np.asarray(errors)
        return np.array(result.bse, np.float64)
    except (AttributeError, NotImplementedError, TypeError, ValueError):  # a penalised fit
        return None


def _read_sequence(parts: Sequence[Any], names: Sequence[str]) -> FunctionResult:
    if len(parts) == 2 and not _is_number(parts[0]) and not _read_classes(parts[1], parts[0]):
        parsed, steps = read_function_result(parts[0], names), parts[1]
    else:
        parsed, steps = _read_vector(parts[1], parts[0]), parts[2] if len(parts) == 3 else None
    parsed.steps = None if steps is None else list(steps)
    return parsed


def _read_vector(vector: Any, intercept: Any = None) -> FunctionResult:
    if not _is_vector(vector):
        raise ResultShapeError(f"expected {_FORMS}, but got {type(vector).__name__}")
    if by_class := _read_classes(vector, intercept):
        return FunctionResult(np.empty(0), by_class=by_class)
    names = None
    if hasattr(vector, "keys") and all(isinstance(key, str) for key in vector.keys()):  # noqa: SIM118
        names = [str(key) for key in vector.keys()]  # noqa: SIM118
        vector = [value for _, value in vector.items()]
    try:
        values = np.array(vector, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ResultShapeError(f"expected {_FORMS}: {error}") from None
    return FunctionResult(values, names, _read_number(intercept))


def _read_classes(slopes: Any, intercepts: Any) -> dict[str, FunctionResult]:
    """Split a multinomial model's coefficients by class; return nothing for any other form."""
    if isinstance(slopes, Mapping) and all(isinstance(row, Mapping) for row in slopes.values()):
        given = intercepts if isinstance(intercepts, Mapping) else {}
        return {str(key): _read_vector(row, given.get(key)) for key, row in slopes.items()}
    if _is_float_matrix(slopes) and np.shape(intercepts) == (len(slopes),) and len(slopes) > 1:
        pairs = zip(slopes, intercepts, strict=True)
        return {str(index): _read_vector(*pair) for index, pair in enumerate(pairs)}
    return {}


def _is_float_matrix(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype.kind == "f"


def _read_pipeline(pipeline: Any, count: int) -> FunctionResult:
    """Return the coefficients on the data's own scale, if the steps before the last are linear."""
    final = read_function_result(pipeline[-1], ())
    if len(pipeline) == 1:
        return final
    # Long probes keep the digits that a column's large mean would cancel.
    probe_length = 2.0**40
    probes = np.vstack([np.zeros(count), probe_length * np.eye(count), np.arange(1.0, count + 1)])
    mapped = np.asarray(pipeline[:-1].transform(probes))
    slopes = (mapped[1:-1] - mapped[0]) / probe_length
    if not np.allclose(mapped[0] + probes[-1] @ slopes, mapped[-1]):
        raise ResultShapeError(
            "the pipeline is not linear in the columns, so it has no coefficients"
        )

    def convert_to_data_scale(fit: FunctionResult) -> FunctionResult:
        values = fit.values.ravel()
        return FunctionResult(
            slopes @ values, intercept=(fit.intercept or 0.0) + mapped[0] @ values
        )

    by_class = {key: convert_to_data_scale(each) for key, each in final.by_class.items()}
    return (
        FunctionResult(np.empty(0), by_class=by_class) if by_class else convert_to_data_scale(final)
    )


def _is_vector(value: Any) -> bool:
    return (
        hasattr(value, "__len__") and not isinstance(value, str) and getattr(value, "ndim", 1) > 0
    )


def _is_number(value: Any) -> bool:
    return value is None or np.isscalar(value) or getattr(value, "size", 0) == 1


def _read_number(value: Any) -> float | None:
    try:
        return None if value is None else float(np.asarray(value).item())
    except (TypeError, ValueError):
        raise ResultShapeError(f"expected one number, but got {value!r:.60}") from None
