"""A problem's parts as R code. Users' names are always quoted, so that they stay text."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from selparity.core.problem import Problem
from selparity.formula import nodes

_WIDTH = 88
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"|`(?:[^`\\]|\\.)*`')
_SPLINE_CALLS = {"splines": re.compile(r"\b[nb]s\("), "rms": re.compile(r"\brcs\(")}


class RModelCode:
    """The code sees the table as `data` and the formula as `model`.

    `weights` and `folds` are R names: of a column of `data`, or of a vector that the user defines.
    """

    def __init__(self, problem: Problem, seed: int) -> None:
        self.problem, self.seed = problem, seed
        source, inputs = problem.source, problem.inputs
        self._headers = set(problem.layout.names)
        self._variables: list[str] = []  # names in the formula that are not columns of the table
        if source is not None:
            self._headers = set(map(str, inputs.headers if inputs else source.table))
            self._variables = [name for name in source.columns if name not in self._headers]
        self._added: list[str] = []  # the columns that stand for arrays other than X
        self.formula = source.formula if source else self._build_column_formula()
        self._column_roles: set[str] = set()
        self.weights, self.folds = (
            self._assign_role_name("weights"),
            self._assign_role_name("folds"),
        )
        self.subset = self._make_unique_name("complete") if problem.dropped_rows else None

    def write_spline_imports(self) -> list[str]:
        return [
            f"library({package})"
            for package, call in _SPLINE_CALLS.items()
            if call.search(_QUOTED.sub("", self.formula))
        ]

    def write_preamble(
        self, imports: list[str], loading: list[str], conversions: list[str]
    ) -> list[str]:
        roles = {"weights": self.weights, "folds": self.folds}
        vectors = [name for role, name in roles.items() if name and role not in self._column_roles]
        vectors = [*(nodes.make_column_node(name).code for name in self._variables), *vectors]
        table = f"the columns of X, and {', '.join(self._added)}" if self._added else "your table"
        required = [] if loading else [f"data: {table}"]
        required += [f"{name}: a value for each row" for name in vectors]
        lines = [f"# {'; '.join(required)}"] if required else []
        lines += [f"library({package})"] if (package := self.problem.family.r.package) else []
        return [*lines, *imports, *loading, *conversions, f"model <- {self.formula}"]

    def select_rows(self) -> list[str]:
        """Fix the rows, since `step` stops if a move changes them."""
        lines = []
        if self.subset:
            vectors = filter(None, map(self.get_vector, ("weights", "folds")))
            frame = "model.frame(model, data, na.action = na.pass)"
            lines.append(f"{self.subset} <- {format_r_call('complete.cases', frame, *vectors)}")
        # model.matrix fails on a one-level factor, even if the formula only removes it.
        if self.problem.source and any(map(self._is_only_removed, self.problem.source.columns)):
            lines.append("model <- update(model, . ~ .)")
        return lines

    def _is_only_removed(self, name: str) -> bool:
        """The source holds such a column as zeros, with NaN where it is missing."""
        assert self.problem.source is not None
        values = self.problem.source.columns[name]
        is_zero = isinstance(values, np.ndarray) and not np.nan_to_num(values).any()
        return is_zero and f" - {nodes.make_column_node(name).code}" in self.formula

    def get_vector(self, role: str, *, complete_only: bool = False) -> str | None:
        """Return the code for the values of "weights" or "folds" outside a model frame."""
        if (name := getattr(self, role)) is None:
            return None
        code = f"data${name}" if role in self._column_roles else str(name)
        return f"{code}[{self.subset}]" if complete_only and self.subset else code

    def _assign_role_name(self, role: str) -> str | None:
        if getattr(self.problem, role) is None:
            return None
        if not isinstance(column := getattr(self.problem.inputs, role, None), str):
            return self._make_unique_name(role)
        self._column_roles.add(role)
        return nodes.make_column_node(column).code

    def fit(self) -> str:
        """Return the call of lm, glm or coxph."""
        family, response = self.problem.family.r, self.problem.response
        arguments = response.get_model_arguments()
        return format_r_call(
            family.fit_function,
            "model",
            family=family.glm_family,
            data="data",
            weights=self.weights,
            subset=self.subset,
            **{name: code for name, code in self.format_settings().items() if name in arguments},
        )

    def format_settings(self) -> dict[str, str]:
        """Return the response's settings, such as `ties`, as R code."""
        settings = self.problem.response.get_settings()
        return {name: format_r_literal(value) for name, value in settings.items()}

    def has_array(self, name: str) -> bool:
        """Return whether the response has the array `name`, such as "strata"."""
        return name in self.problem.response.get_arrays()

    def is_column(self, term: str) -> bool:
        """Say whether a term is a column as it stands, which its name alone can then refer to."""
        if self.problem.source is None:
            return term in self.problem.layout.names
        return f" {nodes.make_column_node(term).code} " in f"{self.formula} "

    def _make_unique_name(self, name: str) -> str:
        while name in self._headers or name in self._variables:
            name += "_"
        return name

    def _add_column(self, name: str) -> str:
        self._added.append(self._make_unique_name(name))
        return self._added[-1]

    def _build_column_formula(self) -> str:
        problem, layout = self.problem, self.problem.layout
        names = [self._add_column(name) for name in problem.response.to_columns()]
        response = problem.response.format_formula(names)
        extra = [
            format_r_call(name, self._add_column(name)) for name in problem.get_special_values()
        ]
        terms = ["."]
        if extra or len(layout.terms) < problem.p:
            bounds = zip(layout.starts[:-1], layout.starts[1:], strict=True)
            terms = [_format_term(layout.names[first:last]) for first, last in bounds]
        no_intercept = " - 1" * (not layout.intercept and problem.family.has_intercept)
        return f"{response} ~ {' + '.join(terms + extra)}{no_intercept}"


def _format_term(columns: Iterable[str]) -> str:
    names = [nodes.make_column_node(name).code for name in columns]
    return names[0] if len(names) == 1 else format_r_call("cbind", *names)


def format_r_call(function: str, /, *arguments: str, **keywords: str | None) -> str:
    """Write a call, without the keywords that are None, on several lines if it is long."""
    parts = [*arguments, *(f"{key} = {code}" for key, code in keywords.items() if code is not None)]
    if len(", ".join(parts)) + len(function) < _WIDTH:
        return f"{function}({', '.join(parts)})"
    lines: list[str] = []
    for part in parts:
        if lines and "\n" not in lines[-1] + part and len(lines[-1] + part) < _WIDTH:
            lines[-1] += f", {part}"
        else:
            lines.append(part)
    return f"{function}(\n  " + ",\n".join(lines).replace("\n", "\n  ") + "\n)"


def format_r_literal(value: Any) -> str:
    if isinstance(value, str | bool):
        return nodes.make_constant_node(value).code
    if isinstance(value, Mapping):
        return format_r_call(
            "list",
            *(f"{format_r_literal(key)} = {format_r_literal(item)}" for key, item in value.items()),
        )
    if isinstance(value, list | tuple):
        nested = any(isinstance(item, list | tuple) for item in value)
        return format_r_call("list" if nested else "c", *map(format_r_literal, value))
    return repr(float(value)).removesuffix(".0").replace("inf", "Inf")
