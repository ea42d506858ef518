"""How long each engine took."""

from itertools import product

from selparity.reporting.blocks import Cell, Finding, Section, Table
from selparity.reporting.estimate import format_significant
from selparity.reporting.study_view import MethodKey, StudyView


def build_timing_section(view: StudyView) -> Section:
    times = _compute_milliseconds(view)
    engines = list(dict.fromkeys(engine for _, engine in (*view.method_keys, *times)))
    labels = view.results.labels
    grid = [(label, [times.get((label, engine)) for engine in engines]) for label in labels]
    if len(labels) > 1:
        columns = zip(*(row for _, row in grid), strict=True)
        grid.append(("all methods", [sum(column) if all(column) else None for column in columns]))
    header = ["method", *(f"{engine} (ms)" for engine in engines)]
    rows: list[list[Cell]] = [[label, *row] for label, row in grid]
    if "r" in engines[1:]:
        header.append(f"r / {engines[0]}")
        for row, (_, values) in zip(rows, grid, strict=True):
            own, in_r = values[0], values[engines.index("r")]
            row.append(in_r / own if own and in_r else None)
    caption = (
        "CPU time for one fit, averaged over the scenarios. Work that methods share is split "
        "evenly between them; drawing the data and computing the metrics are left out."
    )
    return Section("Time", [Table("timing", caption, header, rows)])


def build_speed_finding(view: StudyView) -> list[Finding]:
    """Compare native code with R, if they alone ran every method."""
    times, labels = _compute_milliseconds(view), view.results.labels
    if times.keys() != set(product(labels, ("native", "r"))) or not all(times.values()):
        return []
    own, in_r = (sum(times[label, engine] for label in labels) for engine in ("native", "r"))
    detail = (
        f"Fitting one replicate by every method took {format_significant(own, 2)} ms "
        "of CPU time in "
        f"Python, and {format_significant(in_r, 2)} ms in R."
    )
    return [
        Finding(
            "How fast is Python?", f"{format_significant(in_r / own, 2)} times R's speed", [detail]
        )
    ]


def _compute_milliseconds(view: StudyView) -> dict[MethodKey, float]:
    """Each scenario counts once, as engines may have run different numbers of its replicates."""
    timing = view.results.timing
    timing = timing[timing["reps"] > 0].assign(each=lambda rows: 1e3 * rows.seconds / rows.reps)
    return dict(timing.groupby(["method", "engine"], sort=False)["each"].mean())
