"""Designs and metrics of a third-party package, registered through entry points."""

import sys

import numpy as np
import pytest

import selparity
from selparity.api.replay import replay
from selparity.runtime.plugins import get_plugin_versions
from selparity.simulation.designs import DESIGNS
from selparity.simulation.metrics import METRICS

MODULE = """
import numpy as np

from selparity.core.design_matrix import DenseMatrix
from selparity.core.problem import Batch, Layout
from selparity.core.response import Response
from selparity.rng.stream import RandomStreamBatch
from selparity.simulation.designs import Design, Truth
from selparity.simulation.metrics import Metric


class UniformDesign(Design):
    n: int = 50
    names = property(lambda self: ("a", "b"))
    cells = property(lambda self: 2 * self.n)
    truth_fields = property(lambda self: frozenset({"beta"}))

    def sample(self, seeds):
        streams, count = RandomStreamBatch(seeds.data), len(seeds.data)
        X = np.ascontiguousarray(streams.uniform((self.n, 2)))
        y = 2 * X[:, :, 0] + streams.normal(self.n)
        layout = Layout.from_columns(self.names)
        batch = Batch(design=DenseMatrix(X), response=Response(y), layout=layout, seeds=seeds.folds)
        return batch, Truth(np.tile([2.0, 0.0], (count, 1)), np.zeros(count), np.ones(count))


def compute_max_error(fits, draw):
    return np.abs(fits.slopes - draw.truth.beta).max(axis=1)


MAX_ERROR = Metric("max_error", "Max error", "largest slope error", compute_max_error, ("beta",))
"""
ENTRY_POINTS = """
[selparity.designs]
uniform = study_plugin:UniformDesign
[selparity.metrics]
max_error = study_plugin:MAX_ERROR
"""


@pytest.fixture(autouse=True)
def install_plugin(tmp_path, monkeypatch):
    metadata = tmp_path / "site" / "study_plugin-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: study-plugin\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    (metadata.parent / "study_plugin.py").write_text(MODULE)
    monkeypatch.syspath_prepend(metadata.parent)
    monkeypatch.setenv("PYTHONPATH", str(metadata.parent))
    for registry in (DESIGNS, METRICS):
        monkeypatch.setattr(
            registry, "__dict__", vars(type(registry)(registry.group, registry.kind))
        )
    get_plugin_versions.cache_clear()
    yield
    get_plugin_versions.cache_clear()
    sys.modules.pop("study_plugin", None)


@pytest.mark.parametrize(
    ("design", "jobs"), [({"kind": "uniform", "n": 40}, 1), ({"kind": "equicorrelated"}, 0)]
)
def test_a_study_checks_reports_and_replays_with_plugins(run, design, jobs):
    results = run(design=design, jobs=jobs, r_reps=2, methods=["full"], metrics=["max_error", "ce"])
    assert results.agreement["agree"].tolist() == [2]
    slopes, truth = (results.values("base", "full", name) for name in ("coefficients", "truth"))
    expected = np.abs(slopes - truth).max(axis=1)
    np.testing.assert_array_equal(results.values("base", "full", "max_error"), expected)
    selparity.report(results.folder)
    assert "Max error" in (results.folder / "report.html").read_text()
    script = replay(results.folder, rep=1, method="full")
    assert "metric_ce" in script
    assert "max_error" not in script
