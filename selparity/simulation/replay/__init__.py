"""One replicate of a study as a plain R script, which needs neither Python nor selparity."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from selparity import __version__
from selparity.adapters.r.calls.model import format_r_call, format_r_literal
from selparity.adapters.r.excerpt import collect_r_definitions
from selparity.adapters.r.problems import encode_problem
from selparity.adapters.r.requirements import get_reference
from selparity.core.method import MethodSpec
from selparity.simulation.designs import Draw

SCRIPT_SIGNATURE = "# Written by selparity replay"
_DATA = ("x", "y", "offset", "trials", "events", "strata")

_SCRIPT = """\
{first_words} {version}; run it with Rscript.
# {title}
# It needs R, and of these packages those that the method calls: {packages}.

{main}
# The reference code, as the R engine runs it.

{definitions}
result <- replay()
"""

_MAIN = """\
replay <- function() {{
  RNGkind("Mersenne-Twister", "Inversion", "Rejection")
  {remark}
  replicate <- {replicate}
  layout <- {layout} # the folds come from set.seed(layout$seed)
  replicate$family <- layout$family
  options <- {options}
  fit <- fit_replicate(replicate, layout, "{method}", options)
  print_numbers("coefficients", fit$coefficients)
  metrics <- {metrics}
  print_numbers("metrics", metrics, layout$columns)
  invisible(list(replicate = replicate, fit = fit, metrics = metrics))
}}
"""


def build_replay_script(draw: Draw, spec: MethodSpec, metrics: list[str], title: str) -> str:
    """Return the script for a draw of one replicate; `metrics` are bundled ones."""
    scores = {name: f"metric_{name}(fit, replicate)" for name in metrics}
    twin = draw.design.r_function
    problem = encode_problem(draw.batch.get_problem(0), int(draw.batch.seeds[0]))
    parts = {
        "remark": "# The data come from set.seed(seed), and drawn slopes from set.seed(model_seed)."
        if twin
        else "# The design is Python code, so its data are written out.",
        "replicate": _format_draw_call(twin, draw)
        if twin
        else _format_r_value(_collect_replicate_data(draw, problem)),
        "layout": _format_r_value(
            {key: value for key, value in problem.items() if key not in _DATA}
        ),
        "options": _format_r_value({**spec.options, "tight": True}),
        "method": get_reference(spec).function,
        "metrics": format_r_call("list", **scores),
    }
    main = _MAIN.format(**{name: code.replace("\n", "\n  ") for name, code in parts.items()})
    definitions = collect_r_definitions(main, draw.batch.family, spec)
    packages = set(re.findall(r"(\w+)::", definitions)) - {"base", "stats", "utils"}
    return _SCRIPT.format(
        first_words=SCRIPT_SIGNATURE,
        version=__version__,
        title="".join(letter if letter.isprintable() else " " for letter in title),
        packages=", ".join(sorted(packages)) or "none",
        main=main,
        definitions=definitions,
    )


def _format_draw_call(twin: str, draw: Draw) -> str:
    parameters = _format_r_value(draw.design.get_r_parameters())
    return format_r_call(
        twin, parameters, seed=str(draw.seeds[0]), model_seed=str(draw.model_seeds[0])
    )


def _collect_replicate_data(draw: Draw, problem: dict[str, Any]) -> dict[str, Any]:
    truth = draw.truth.take(0)
    known = draw.design.truth_fields & {"beta", "sigma2", "covariance"} | {"intercept"}
    data = {key: problem.get(key) for key in _DATA}
    return data | {name: getattr(truth, name) for name in sorted(known)}


def _format_r_value(value: Any) -> str:
    """Write a value as `literal` does, and also arrays and data frames; None is left out."""
    if isinstance(value, Mapping):
        given = {key: item for key, item in value.items() if item is not None}
        return format_r_call(
            "list",
            *(f"{format_r_literal(key)} = {_format_r_value(item)}" for key, item in given.items()),
        )
    if isinstance(value, pd.DataFrame):
        return format_r_call("list2DF", _format_r_value(dict(value.items())))
    if isinstance(value, pd.Series) and isinstance(value.dtype, pd.CategoricalDtype):
        levels, ordered = (
            format_r_literal(value.cat.categories.tolist()),
            format_r_literal(bool(value.cat.ordered)),
        )
        return format_r_call(
            "factor", format_r_literal(value.tolist()), levels=levels, ordered=ordered
        )
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return format_r_call("matrix", _format_r_value(value.ravel("F")), nrow=str(len(value)))
    return format_r_literal(value.tolist() if hasattr(value, "tolist") else value)
