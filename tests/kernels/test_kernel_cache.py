"""The kernel cache and the compile modes, on a tiny kernel in a copy of the package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import selparity

PACKAGE = Path(selparity.__file__).parent
CALLEE = """
from selparity.kernels.jit import njit_internal

@njit_internal
def add_constant(value):
    return value + 1
"""
CALLER = """
from selparity.kernels.callee import add_constant
from selparity.kernels.jit import njit_cached

@njit_cached
def compute_value(value):
    return add_constant(value)
"""
MAIN = """
import sys
from selparity.kernels.caller import compute_value
print(compute_value(1), sum(compute_value.stats.cache_hits.values()))
print("selparity.kernels.numba_internals" in sys.modules)
"""


@pytest.fixture
def run_kernel(tmp_path):
    """Return a function that runs the kernel in a new process: (value, cached, private API)."""
    for name in ("kernels", "runtime", "core"):
        shutil.copytree(PACKAGE / name, tmp_path / "selparity" / name)
    for name in ("__init__.py",):
        shutil.copy(PACKAGE / name, tmp_path / "selparity")
    (tmp_path / "selparity/kernels/callee.py").write_text(CALLEE)
    (tmp_path / "selparity/kernels/caller.py").write_text(CALLER)
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "SELPARITY_"))}

    def run_process(prelude="", **variables):
        environment = {**inherited, "SELPARITY_CACHE": str(tmp_path / "cache"), **variables}
        command = [sys.executable, "-c", prelude + MAIN]
        process = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
        )
        assert process.returncode == 0, process.stderr
        value, hits, private = process.stdout.split()
        return int(value), hits == "1", private == "True"

    return run_process


@pytest.mark.parametrize("plain", [False, True])
def test_an_edit_to_a_callee_invalidates_the_cache(run_kernel, tmp_path, plain):
    mode = {"SELPARITY_PLAIN_NJIT": str(int(plain))}
    assert run_kernel(**mode) == (2, False, not plain)
    assert run_kernel(**mode) == (2, True, not plain)
    (tmp_path / "selparity/kernels/callee.py").write_text(CALLEE.replace("+ 1", "+ 10"))
    assert run_kernel(**mode) == (11, False, not plain)


def test_a_truncated_file_is_compiled_again(run_kernel, tmp_path):
    run_kernel()
    (path,) = (tmp_path / "cache").rglob("*.nbc")
    path.write_bytes(path.read_bytes()[:1000])
    assert run_kernel() == (2, False, True)
    assert run_kernel() == (2, True, True)


def test_processors_and_modes_do_not_share_code(run_kernel):
    run_kernel()
    assert run_kernel(NUMBA_CPU_NAME="generic") == (2, False, True)
    assert run_kernel(NUMBA_BOUNDSCHECK="1") == (2, False, True)
    assert run_kernel() == (2, True, True)


@pytest.mark.parametrize("plain", ["0", "1"])
def test_a_cache_that_cannot_be_written_is_not_an_error(run_kernel, tmp_path, plain):
    (tmp_path / "cache").write_text("")  # unlike a permission bit, a file also stops root
    assert run_kernel(SELPARITY_PLAIN_NJIT=plain)[:2] == (2, False)


def test_an_unknown_numba_version_uses_plain_njit(run_kernel):
    prelude = "import numba, importlib.metadata as m; m.version = lambda name: '9.9.0'"
    assert run_kernel(prelude) == (2, False, False)


def test_one_module_imports_the_private_api():
    private = re.compile(r"numba\.core|(import|from) llvmlite")
    users = [p.name for p in PACKAGE.rglob("*.py") if private.search(p.read_text(encoding="utf-8"))]
    assert users == ["numba_internals.py"]
