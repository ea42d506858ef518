"""The R code that gives a fit. Writing it starts R only for an `r:` data set.

Where R has a function for the method, the code is that call as one would type it. Otherwise it
calls `fit_formula` of r_scripts/, so a new method needs nothing here.
"""

from selparity.adapters.r.calls import idioms
from selparity.adapters.r.calls.loading import write_conversion_code, write_loading_code
from selparity.adapters.r.calls.model import RModelCode, format_r_call, format_r_literal
from selparity.adapters.r.requirements import get_reference
from selparity.core.defaults import DEFAULT_SEED
from selparity.core.method import CUSTOM, MethodSpec
from selparity.core.problem import Problem


def build_r_call(problem: Problem, spec: MethodSpec, seed: int = DEFAULT_SEED) -> str:
    """Return code that loads or expects a data frame `data`, and ends in the coefficients."""
    if spec.method is CUSTOM:
        return "# A custom method has no R call."
    if spec.method.r is None:
        return f"# The method {spec.method.name} has no R reference."
    model = RModelCode(problem, seed)
    lines = None if spec.options.get("assess") else idioms.build_idiomatic_lines(model, spec)
    imports = model.write_spline_imports() if lines else []  # fit_formula has its own
    lines = [*model.select_rows(), *lines] if lines else _write_reference_call(model, spec)
    preamble = model.write_preamble(
        imports, write_loading_code(problem), write_conversion_code(problem)
    )
    return "\n".join([*preamble, *lines])


def _write_reference_call(model: RModelCode, spec: MethodSpec) -> list[str]:
    problem, layout = model.problem, model.problem.layout
    options = {name: value for name, value in spec.options.items() if value not in (None, ())}
    forced = [term for term, kept in zip(layout.terms, layout.forced, strict=True) if kept]
    fit = format_r_call(
        "fit_formula",
        "model",
        "data",
        method=format_r_literal(get_reference(spec).function),
        options=format_r_call(
            "list", **{name: format_r_literal(value) for name, value in options.items()}
        ),
        family=format_r_literal(problem.family.name),
        weights=model.get_vector("weights"),
        folds=model.get_vector("folds"),
        force=format_r_literal(forced) if forced else None,
        **model.format_settings(),
        seed=format_r_literal(model.seed),
    )
    return [f"fit <- {fit}", "fit$assessment" if spec.options.get("assess") else "fit$coefficients"]
