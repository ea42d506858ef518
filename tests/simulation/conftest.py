import itertools

import pandas as pd
import pytest

import selparity
from selparity.adapters.native import NativeEngine
from selparity.simulation.seeds import derive_replicate_seeds
from selparity.simulation.storage import provenance

DESIGN = {"kind": "equicorrelated", "n": 30, "p": 2, "q": 2, "rho_x": 0.5, "rho_z": 0.5, "snr": 1}
STUDY = {"reps": 12, "r_reps": 0, "methods": ["backward-aic", "lasso-cp"], "metrics": ["tp", "ce"]}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Five replicates to a file, so that small studies cross the blocks' edges."""
    monkeypatch.setattr(provenance, "_MAX_BLOCK_SIZE", 5)


@pytest.fixture
def run(tmp_path):
    """Run a small study with some keys changed; in this process, unless `jobs` says otherwise."""
    fresh = (f"fresh{number}" for number in itertools.count())

    def run(out=None, *, design=None, jobs=0, scheduler=None, dry_run=False, **keys):
        own_kind = "kind" in (design or {})
        study = {**STUDY, **keys, "design": design if own_kind else {**DESIGN, **(design or {})}}
        return selparity.run(
            study,
            out=tmp_path / (out or next(fresh)),
            jobs=None if scheduler else jobs,
            scheduler=scheduler,
            dry_run=dry_run,
            report=False,
            quiet=True,
        )

    return run


@pytest.fixture
def assert_same():
    """Assert that two results hold the same bits."""

    def to_comparable_frame(results):
        frame = results.replicates()
        return frame.map(lambda value: repr(value.tolist()) if hasattr(value, "shape") else value)

    def assert_same(first, second):
        pd.testing.assert_frame_equal(
            to_comparable_frame(first), to_comparable_frame(second), check_exact=True
        )
        for table in ("summary", "agreement"):
            a, b = getattr(first, table), getattr(second, table)
            pd.testing.assert_frame_equal(a, b, check_exact=True)

    return assert_same


@pytest.fixture
def engine_with():
    """Make a native engine that calls `hook(reps, spec, fits)` after each method's fits."""
    numbers = {
        seed: rep for rep, seed in enumerate(derive_replicate_seeds(1, range(1, 999), "folds"), 1)
    }

    def make_engine(hook, name="hooked"):
        class Hooked(NativeEngine):
            def fit(self, batch, specs):
                results = super().fit(batch, specs)
                for spec, fits in zip(specs, results, strict=True):
                    hook([numbers[seed] for seed in batch.seeds], spec.text, fits)
                return results

        Hooked.name = name
        return Hooked()

    return make_engine


@pytest.fixture
def read_files():
    """Return the content of every file under a directory, except the lock."""

    def read_files(directory):
        paths = (path for path in directory.rglob("*") if path.is_file() and path.name != ".lock")
        return {path: path.read_bytes() for path in paths}

    return read_files
