"""The tables, figures and printed numbers of the shrinkage paper's simulation (sections 2 to 7)."""

from selparity.reporting.blocks import Block, Section
from selparity.simulation.analysis.results import Results
from selparity.studies.published import PAPER, ClaimChecker, read_printed
from selparity.studies.shrinkage import (
    after_selection,
    cross_validation,
    design,
    full_model,
    lasso,
    levels,
    selection,
)
from selparity.studies.shrinkage.scenario import PAPER_REPS, Scenario

_PARTS = (design, cross_validation, full_model, selection, levels, after_selection, lasso)


def blocks(results: Results) -> list[Block]:
    scenarios = [Scenario(results, id) for id in results.scenarios]
    checker = ClaimChecker(read_printed("shrinkage"), effort=scenarios[0].reps / PAPER_REPS)
    return [
        Section(
            "The paper's tables and figures",
            [
                f"Tables and figures are numbered as in {PAPER}. Err is a fitted model's expected "
                "squared error on a new row, and Err_CV its leave-one-out estimate. A number after "
                "± is the half-width of a 95% Monte Carlo interval.",
                *(part.build_section(scenarios, checker) for part in _PARTS),
            ],
        ),
        Section("The paper's numbers", [checker.build_claims()]),
    ]
