"""The parts of a formula that are not predictors: the response, offsets, strata and clusters."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.errors import InputError
from selparity.core.family import Family, get_family
from selparity.formula.evaluation import RowEvaluator, bind_arguments
from selparity.formula.nodes import Node
from selparity.formula.terms import Terms
from selparity.formula.values import is_logical, to_numbers
from selparity.io.columns import Factor, as_factor, encode_binary_response


def _list_surv_arguments(
    time: Node, time2: Node | None = None, event: Node | None = None
) -> list[Node]:
    return [time, *filter(None, (time2, event))]


def _list_cbind_arguments(successes: Node, failures: Node, /) -> list[Node]:
    return [successes, failures]


_WRAPPERS: dict[str, Any] = {
    "Surv": _list_surv_arguments,
    "cbind": _list_cbind_arguments,
    "offset": lambda object: [object],
    "cluster": lambda x: [x],
    "strata": lambda *factors: list(factors),
}


def get_wrapped_variables(node: Node) -> list[Node]:
    """Return the variables in a call such as Surv() or strata(), or else the node itself."""
    if not node.is_call_to(*_WRAPPERS):
        return [node]
    bound = bind_arguments(node, _WRAPPERS[node.value], node.args)
    variables: list[Node] = _WRAPPERS[node.value](*bound.args, **bound.kwargs)
    return variables


def infer_family(response: Node, name: str | None) -> Family:
    """Return the family of that name; by default Cox for Surv(), and otherwise Gaussian."""
    if response.is_call_to("offset", "strata", "cluster"):
        raise InputError(f"{response.label} cannot be the response")
    is_survival = response.is_call_to("Surv")
    family = get_family(name or ("cox" if is_survival else "gaussian"))
    requires_survival = family.response_function == "Surv"
    if requires_survival and not is_survival:
        raise InputError(
            f"a {family.adjective} model needs a formula such as 'Surv(time, status) ~ .'"
        )
    if is_survival and not requires_survival:
        raise InputError(
            f"{response.label} is the response of a Cox model, not a {family.name} one"
        )
    return family


def evaluate_response(response: Node, rows: RowEvaluator, family: Family) -> Floats:
    if response.is_call_to("Surv", "cbind"):
        variables = get_wrapped_variables(response)
        has_status = response.is_call_to("Surv") and len(variables) > 1
        if has_status:
            _reject_multistate_status(variables[-1], rows)
        parts = [evaluate_numeric(part, rows) for part in variables]
        if has_status and (parts[-1] == 1).all():
            # Surv() sees the dropped rows too: a 2 among them makes 1 mean censored.
            statuses = to_numbers(rows.evaluate_all_rows(variables[-1]))
            parts[-1] -= np.nanmax(statuses) == 2
        # Surv(time) censors nothing.
        return np.column_stack(parts if parts[1:] else [*parts, np.ones(len(rows))])
    if family.has_classes:
        return as_factor(_evaluate_single_column(response, rows)).codes.astype(np.float64)
    values = rows.evaluate_variable(response)
    if isinstance(values, Factor) and not values.logical:
        if family.accepts_factor:
            return encode_binary_response(values, response.label)
        if not values.parse_warning and (level_count := len(values.list_used_levels())) > 1:
            remedy = "use the binomial family"
            if level_count > 2 and values.ordered:
                remedy = (
                    f"it has {level_count} ordered levels, and ordinal models are not supported"
                )
            elif level_count > 2:
                remedy = f"it holds text with {level_count} levels, so use the multinomial family"
            raise InputError(f"the response {response.label} is a factor; {remedy}")
    return evaluate_numeric(response, rows)


def _reject_multistate_status(node: Node, rows: RowEvaluator) -> None:
    values = rows.evaluate_variable(node)
    is_text = isinstance(values, Factor) and not values.parse_warning
    if is_text and (count := len(as_factor(values).list_used_levels())) > 2:
        raise InputError(
            f"the status {node.label} has {count} levels; "
            "competing risks and multi-state models are not supported"
        )


def evaluate_levels(response: Node, rows: RowEvaluator) -> tuple[str, ...]:
    """Return the levels that `evaluate_response` indexes in a family with classes."""
    if response.is_call_to("Surv", "cbind"):
        return ()
    return as_factor(_evaluate_single_column(response, rows)).levels


def evaluate_offset(offsets: Iterable[Node], rows: RowEvaluator) -> Floats:
    parts = (evaluate_numeric(get_wrapped_variables(offset)[0], rows) for offset in offsets)
    return sum(parts, np.zeros(len(rows)))


def evaluate_strata(terms: Terms, rows: RowEvaluator) -> Floats:
    """Return a code for each combination of the stratifying variables."""
    codes = np.zeros(len(rows), np.int64)
    for node in (node for stratum in terms.strata for node in get_wrapped_variables(stratum)):
        factor = as_factor(_evaluate_single_column(node, rows))
        codes = np.unique(codes * len(factor.levels) + factor.codes, return_inverse=True)[1]
    return codes.astype(np.float64)


def evaluate_clusters(cluster: Node, rows: RowEvaluator) -> Floats:
    """Return a number for each row, equal within a cluster."""
    values = _evaluate_single_column(get_wrapped_variables(cluster)[0], rows)
    return np.array(values.codes if isinstance(values, Factor) else values, np.float64)


def evaluate_numeric(node: Node, rows: RowEvaluator) -> Floats:
    values = _evaluate_single_column(node, rows)
    if is_logical(values):
        values = to_numbers(values)
    if isinstance(values, Factor):
        reason = values.parse_warning or f"holds text, such as {values.levels[values.codes[0]]!r}"
        raise InputError(
            f"column {node.label} {reason}; it must be plain numbers, NA where missing"
        )
    return np.array(values, np.float64)


def _evaluate_single_column(node: Node, rows: RowEvaluator) -> Any:
    values = rows.evaluate_variable(node)
    if getattr(values, "ndim", 1) != 1:
        raise InputError(f"{node.label} must give one column")
    return values
