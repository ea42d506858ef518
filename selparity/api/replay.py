"""Writing one replicate of a study as a plain R script."""

import os
from pathlib import Path

from selparity.adapters.engine import get_engine
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.method import MethodSpec
from selparity.methods.catalogue import parse_method, require_family
from selparity.runtime.files import write_file
from selparity.simulation.analysis.results import Results
from selparity.simulation.metrics import METRICS
from selparity.simulation.replay import SCRIPT_SIGNATURE, build_replay_script


def replay(
    folder: str | os.PathLike[str],
    *,
    rep: int,
    method: str,
    scenario: str | None = None,
    out: str | os.PathLike[str] | None = None,
    trust: bool = False,
    overwrite: bool = False,
) -> str:
    """Return an R script that draws a replicate, fits it and prints its coefficients and metrics.

    Parameters
    ----------
    folder
        A directory that `run` wrote.
    rep
        The replicate's number, from 1.
    method
        A label of the study, or any method.
    scenario
        Its id; a study with one scenario needs none.
    out
        A file to write the script to. Only an earlier replay is replaced, unless `overwrite`.
    trust
        Load the generator or table that the manifest names, even if you have not run it.
    overwrite
        Replace `out`, even if selparity did not write it.
    """
    results = Results(Path(folder).expanduser(), trust=trust)
    if scenario is None and len(results.scenarios) > 1:
        raise InputError(
            f"name a scenario with --scenario, such as {next(iter(results.scenarios))}"
        )
    record = results.get_scenario(next(iter(results.scenarios)) if scenario is None else scenario)
    if not 1 <= rep <= record.reps:
        raise InputError(f"scenario {record.id} has replicates 1 to {record.reps}, not {rep}")
    spec = _resolve_method(results, method)
    require_family(spec, record.family)
    if not get_engine("r").supports_method(spec, record.family):
        raise InputError(f"{spec} has no reference in R; replay the replicate with another method")
    metric_hashes = results.manifest.sources.metrics
    script = build_replay_script(
        results.make_design(record.id).draw(results.seed, [rep]),
        spec,
        # The names become R code, so only registered ones are taken from the manifest.
        [
            name
            for name in results.metrics
            if name in METRICS and METRICS[name].has_r_reference and not metric_hashes.get(name)
        ],
        f"Study {results.name}, seed {results.seed}, scenario {record.id}, replicate {rep}: {spec}",
    )
    if out is not None:
        write_file(Path(out).expanduser(), script, overwrite=overwrite, signature=SCRIPT_SIGNATURE)
    return script


def _resolve_method(results: Results, method: str) -> MethodSpec:
    if method in results.labels:
        return results.get_spec(method)
    try:
        return parse_method(method)
    except InputError as error:
        if str(error).startswith("unknown method"):
            raise make_unknown_name_error("method", method, results.labels) from None
        raise
