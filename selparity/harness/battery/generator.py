"""Random problems, each determined by a family, a layout and a seed.

`separating.toml` stores seeds of this generator, so any change to a draw needs a new search.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from selparity.core.arrays import Floats
from selparity.core.family import get_family
from selparity.core.method import MethodSpec
from selparity.core.problem import Problem
from selparity.harness.battery.fixed import draw_counts, draw_survival_times, draw_weights
from selparity.harness.check import applies_to_family
from selparity.methods.penalties.base import PenalisedMethod
from selparity.problems.frames import build_frame_problem
from selparity.rng.stream import RandomStream

# A function gets only the problems whose every feature it has a parameter for, so most have one.
_FEATURES = {
    "plain": (),
    "large": (),
    "wide": (),
    "weights": ("weights",),
    "zeroweights": ("weights", "zeros"),
    "factor": ("factor",),
    "interaction": ("interaction",),
    "force": ("force",),
    "offset": ("offset",),
    "nointercept": ("nointercept",),
    "combined": ("weights", "factor", "force", "offset"),
}
_DECIMALS = 4  # keeps a reduced problem readable


class ProblemKey(NamedTuple):
    family: str
    layout: str
    seed: int

    @classmethod
    def from_name(cls, name: str) -> "ProblemKey":
        family, layout, seed = name.split("-")
        return cls(family, layout, int(seed))

    def __str__(self) -> str:
        return f"{self.family}-{self.layout}-{self.seed}"


def list_layouts(spec: MethodSpec, family: str) -> list[str]:
    """Return the layouts on which `spec` is well defined and quick; none for an unknown family."""
    if family not in _RESPONSES or not applies_to_family(spec, family):
        return []
    excluded = set()
    if not get_family(family).is_least_squares:
        excluded |= {"large", "wide", "zeroweights", "nointercept"}
    if not (isinstance(spec.method, PenalisedMethod) and spec.method.kind != "lasso_cp"):
        excluded.add("wide")
    if spec.method.kind in ("best_subset", "custom"):  # the time can grow exponentially
        excluded.add("large")
    return [layout for layout in _FEATURES if layout not in excluded]


def draw_problem(key: ProblemKey, ties: str = "efron") -> Problem:
    table, formula = draw_table(key)
    return build_frame_problem(
        pd.DataFrame(table),
        formula,
        family=key.family,
        weights="w" if "w" in table else None,
        force=["x2"] if "force" in _FEATURES[key.layout] else [],
        ties=ties,
        name=str(key),
    )


def draw_table(key: ProblemKey) -> tuple[dict[str, np.ndarray], str]:
    """Return the columns by name, and the formula."""
    stream, features = RandomStream(key.seed), _FEATURES[key.layout]
    n, p = _draw_size(stream, key)
    standard = _draw_columns(stream, n, p)
    # Effects of a few standard errors put the selection near its thresholds.
    strength = _choose(stream, (0, 2, 3, 5, 8, 15)) / np.sqrt(n)
    is_relevant = stream.uniform(p) < _choose(stream, (0.3, 0.6, 1, 1))
    slopes = strength * is_relevant * np.sign(stream.normal(p)) * (0.3 + stream.uniform(p))
    predictor = (standard * slopes).sum(axis=1)
    X = (standard + 2 * stream.normal(p)) * 10 ** (2.5 * stream.uniform(p) - 1)
    terms = [f"x{j + 1}" for j in range(p)]
    table = dict(zip(terms, X.T, strict=True))
    if "factor" in features:
        for name, level_count in (("g", 4), ("h", 3)):
            codes = stream.sample(n) % level_count
            table[name] = np.array(list("abcd"))[codes]
            predictor += (strength * stream.normal(level_count))[codes]
        terms = [terms[0], "g", *terms[1:7], "h"]
    if "interaction" in features:
        terms = [*terms[:7], "x1:x2", "x2:x3"]
        predictor += strength * standard[:, 0] * standard[:, 1]
    if "nointercept" in features:
        terms.append("0")
    if "offset" in features:
        table["o"] = stream.normal(n) / 2
        terms.append("offset(o)")
    if "weights" in features:
        table["w"] = draw_weights(stream, n) * _choose(stream, (0.3, 1, 4))
        table["w"][(stream.uniform(n) < 0.15) & ("zeros" in features)] = 0
    response, draw_response = _RESPONSES[key.family]
    table |= draw_response(stream, predictor)
    for name, values in table.items():
        table[name] = values.round(_DECIMALS) if values.dtype.kind == "f" else values
    return table, f"{response} ~ {' + '.join(terms)}"


def _choose(stream: RandomStream, values: tuple[float, ...]) -> float:
    return float(stream.sample(values, 1)[0])


def _draw_size(stream: RandomStream, key: ProblemKey) -> tuple[int, int]:
    p = 2 + int(stream.sample(8, 1)[0])
    if not get_family(key.family).is_least_squares:
        return 90 + int(stream.sample(60, 1)[0]), min(p, 7)  # enough rows for finite estimates
    if key.layout == "wide":
        return 14 + p, 15 + 2 * p
    if key.layout == "large":
        return 50 + int(stream.sample(100, 1)[0]), 10 + 2 * p
    spare_rows = _choose(stream, (6, 15, 30, 60, 120)) * (1 + stream.uniform(1)[0])
    return p + int(spare_rows) + 4 * len(_FEATURES[key.layout]) + 4, p


def _draw_columns(stream: RandomStream, n: int, p: int) -> Floats:
    """Return correlated columns of about unit variance, in random order."""
    correlation = _choose(stream, (0, 0.3, 0.6, 0.85))
    columns = stream.normal((n, p))
    for j, draw in enumerate(stream.uniform(p)):
        if j >= 2 and draw < 0.3:
            # A proxy for two columns enters first and leaves later, so search directions differ.
            first, second = columns[:, stream.sample(j, 2) - 1].T
            columns[:, j] = 0.6 * (first + _choose(stream, (-1, 1)) * second) + 0.4 * columns[:, j]
        elif draw > 0.9:
            columns[:, j] = 2.0 * (columns[:, j] > np.median(columns[:, j])) - 1
        elif j >= 1:
            own_part = np.sqrt(1 - correlation**2) * columns[:, j]
            columns[:, j] = correlation * columns[:, j - 1] + own_part
    return columns[:, stream.sample(p) - 1]


def _draw_gaussian(stream: RandomStream, predictor: Floats) -> dict[str, Floats]:
    noise = stream.t(len(predictor), _choose(stream, (3, np.inf, np.inf)))
    noise *= _choose(stream, (0.03, *[1] * 9))
    return {"y": _choose(stream, (0.3, 1, 3, 20)) * (stream.normal(1) + predictor + noise)}


def _limit_spread(predictor: Floats, limit: float) -> Floats:
    return predictor / max(1.0, float(predictor.std()) / limit)


def _draw_binomial(stream: RandomStream, predictor: Floats) -> dict[str, Floats]:
    odds = np.exp(_limit_spread(2 * predictor, 1.5) - 0.3)
    return {"y": (stream.uniform(len(odds)) < odds / (1 + odds)).astype(float)}


def _draw_poisson(stream: RandomStream, predictor: Floats) -> dict[str, Floats]:
    return {"y": draw_counts(stream, np.exp(0.7 + _limit_spread(0.7 * predictor, 0.7)))}


def _draw_cox(stream: RandomStream, predictor: Floats) -> dict[str, Floats]:
    times, events = draw_survival_times(stream, _limit_spread(predictor, 1.2))
    return {"time": np.ceil(_choose(stream, (10, 1000)) * times), "status": events}


_RESPONSES: dict[str, tuple[str, Callable[[RandomStream, Floats], dict[str, Floats]]]] = {
    "gaussian": ("y", _draw_gaussian),
    "binomial": ("y", _draw_binomial),
    "poisson": ("y", _draw_poisson),
    "cox": ("Surv(time, status)", _draw_cox),
}
