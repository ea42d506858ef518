"""A fit's R call, with the definitions of the reference functions that it calls."""

import re

from selparity.adapters.r.calls import build_r_call
from selparity.adapters.r.excerpt import collect_r_definitions
from selparity.adapters.r.requirements import get_reference
from selparity.core.method import MethodSpec
from selparity.core.problem import Problem

_REFERENCE_CALL = re.compile(r"^\w+ <- (fit_formula|read_text_table|spread_matrix_columns)\(", re.M)


def build_r_code(problem: Problem, spec: MethodSpec, seed: int) -> str:
    """Return code that runs in plain R, without any file of this installation."""
    if problem.holdout is not None:
        return "# A fit to validation rows has no plain R call; compare it by `selparity check`."
    code = build_r_call(problem, spec, seed)
    for function in _REFERENCE_CALL.findall(code):
        if function == "fit_formula":
            roots = f"{function} {get_reference(spec).function}"
            definitions = collect_r_definitions(roots, problem.family, spec)
        else:
            definitions = collect_r_definitions(function)
        code = f"{function} <- local({{\n{definitions}\n{function}\n}})\n\n{code}"
    return code
