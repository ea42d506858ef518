"""Each strategy's coefficients on a whole table, and its doubly cross-validated error."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from selparity.core.arrays import Floats
from selparity.reporting.blocks import Cell, Number, Table
from selparity.simulation.analysis.results import Results
from selparity.studies.strategies import FULL, LASSO, SHRINKS, Strategy, find_strategies

Result = tuple[str, str, float]  # the end of a claim's id, its words, and its value

_SHRINK_IDS = {"none": "none", "global": "global", "parameterwise": "pwsf"}
_QUANTITIES = {"b": "slope", "t": "|t|", "c": "parameterwise factor"}


class WholeTable:
    """One scenario that fits every row. What the study did not run is NaN."""

    def __init__(self, results: Results, id: str, title: str = "") -> None:
        self.results, self.id, self.title = results, id, title or id
        self.names = results.scenarios[id].names
        self._plain = find_strategies(results, id)
        self._validated = find_strategies(results, id, validated=True)
        self._any = self._validated | self._plain
        self.models = list(dict.fromkeys(strategy.with_shrinkage("none") for strategy in self._any))

    @classmethod
    def list_tables(cls, results: Results) -> list[WholeTable]:
        scenarios = results.scenarios.items()
        return [cls(results, id) for id, record in scenarios if "train" not in record.parameters]

    def get_metric(self, strategy: Strategy, name: str) -> float:
        labels = self._validated if name == "validated_error" else self._any
        if strategy not in labels or name not in self.results.metrics:
            return math.nan
        return float(self.results.values(self.id, labels[strategy], name)[0])

    def get_predictor_values(self, model: Strategy) -> dict[str, Floats]:
        """Return the slopes (b), the full model's |t| and the parameterwise factors (c)."""
        found = {}
        if model in self._any:
            fits = self.results.fits(self.id, self._any[model])
            found["b"] = fits.slopes[0]
            if model.level == FULL and "standard_errors" in fits.extras:
                found["t"] = np.abs(fits.slopes[0]) / fits.extras["standard_errors"][0, 1:]
        if label := self._any.get(model.with_shrinkage("parameterwise")):
            factors = self.results.fits(self.id, label).shrinkage
            found |= {} if factors is None else {"c": factors[0]}
        return found

    def iter_coefficient_results(
        self, spellings: Mapping[str, str] | None = None
    ) -> Iterator[Result]:
        for model in self.models:
            key = model.model_id
            for quantity, values in self.get_predictor_values(model).items():
                for name, value in zip(self.names, values.tolist(), strict=True):
                    normalised_name = (spellings or {}).get(name, name.lower())
                    description = f"{model}: {_QUANTITIES[quantity]} of {name}"
                    yield f"{key}.{normalised_name}.{quantity}", description, value
            for name, (description, value) in self._compute_totals(model).items():
                yield f"{key}.{name}", f"{model}: {description}", value

    def iter_error_results(self) -> Iterator[Result]:
        for strategy in self._validated:
            if strategy != LASSO and strategy.shrink in _SHRINK_IDS:
                key = f"{strategy.model_id}.{_SHRINK_IDS[strategy.shrink]}"
                description = f"{strategy}: doubly cross-validated error"
                yield key, description, self.get_metric(strategy, "validated_error")
        description = "lasso: leave-one-out error at its best λ"
        yield "lasso", description, self.get_metric(LASSO, "tuning_error")

    def iter_error_range(self) -> Iterator[Result]:
        """The paper leaves the outlying full model with parameterwise factors out of its ranges."""
        errors = [value for key, _, value in self.iter_error_results() if key != "full.pwsf"]
        description = "error, but for the full model with parameterwise factors"
        yield "mse_min", f"least {description}", float(np.min(errors))
        yield "mse_max", f"greatest {description}", float(np.max(errors))

    def describe_lasso(self) -> str:
        return (
            "Ours is the exact minimum over λ; the paper's lasso was evidently tuned otherwise. "
            f"Tuning again without each row gives {self.get_metric(LASSO, 'validated_error'):.4g}."
        )

    def build_coefficient_table(self, name: str, title: str, decimals: int | None = None) -> Table:
        headings, columns = ["predictor"], []
        totals = [description for description, _ in self._compute_totals(LASSO).values()]
        for model in self.models:
            for quantity, values in self.get_predictor_values(model).items():
                headings.append(f"{model} {'|t|' if quantity == 't' else quantity}")
                cells = [
                    _format_cell(v, decimals if quantity == "b" else 2) for v in values.tolist()
                ]
                below = zip(self._compute_totals(model).values(), (0, 3, 4), strict=True)
                cells += [
                    _format_cell(v, decimal_counts) if quantity == "b" else None
                    for (_, v), decimal_counts in below
                ]
                columns.append(cells)
        return Table(
            name,
            f"{title} Slopes before shrinkage (b) and parameterwise factors (c); a predictor "
            "without them was not kept.",
            headings,
            list(zip([*self.names, *totals], *columns, strict=True)),
        )

    def _compute_totals(self, model: Strategy) -> dict[str, tuple[str, float]]:
        return {
            "size": ("predictors kept", self.get_metric(model, "size")),
            "r2": ("R²", self.get_metric(model, "r2")),
            "global": (
                "global factor",
                self.get_metric(model.with_shrinkage("global"), "mean_factor"),
            ),
        }


def build_error_table(
    tables: Sequence[WholeTable], name: str, title: str = "", decimals: int | None = None
) -> Table:
    rows: list[list[Cell]] = []
    for table in tables:
        for model in table.models:
            errors = [table.get_metric(model.with_shrinkage(s), "validated_error") for s in SHRINKS]
            rows.append(
                [table.title, str(model), *(_format_cell(error, decimals) for error in errors)]
            )
        if LASSO in table.models:
            single = _format_cell(table.get_metric(LASSO, "tuning_error"), decimals)
            rows.append([table.title, "lasso, at its best λ (optimistic)", single, None, None])
    return Table(
        name,
        f"{title} Mean squared prediction error by double cross-validation: selection, tuning and "
        "shrinkage are all repeated without each row.".strip(),
        ["scenario", "model", *(f"shrinkage: {shrink}" for shrink in SHRINKS)],
        rows,
    )


def _format_cell(value: float, decimals: int | None) -> Cell:
    if value == 0 or math.isnan(value):
        return None
    return value if decimals is None else Number(value, decimals)
