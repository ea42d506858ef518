import ast
import doctest
import subprocess
import sys
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest

import selparity
from selparity.cli import app
from selparity.core.family import FAMILIES

PACKAGE = Path(selparity.__file__).parent
LAYERS = [
    "cli",
    "api",
    "studies",
    "reporting",
    "simulation",
    "harness",
    "adapters",
    "methods",
    "problems",
    "formula",
    "io",
    "families",
    "rng",
    "kernels",
    "runtime",
    "core",
]
HEAVY = {"matplotlib", "numba", "pandas", "pyarrow", "pydantic", "rattler", "sklearn"}
PATHS = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


@cache
def parse_module(module):
    return ast.parse(PATHS[module].read_bytes())


def iter_runtime_nodes(node):
    """Yield every node, also inside functions, except those under `if TYPE_CHECKING`."""
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from iter_runtime_nodes(child)


@cache
def find_imports(module):
    imported = set()
    for node in iter_runtime_nodes(parse_module(module)):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            imported |= {name if name in PATHS else node.module for name in names}
    return imported & PATHS.keys()


def get_layer(module):
    return f"{module}.".split(".")[1]


def test_every_package_is_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_imports_run_one_way(layer):
    above = {*LAYERS[: LAYERS.index(layer)], "estimators", "testing", "random"}
    imports = [(m, name) for m in PATHS if get_layer(m) == layer for name in find_imports(m)]
    assert [pair for pair in imports if get_layer(pair[1]) in above] == []


def test_no_import_is_circular():
    imports = {module: find_imports(module) for module in PATHS}
    assert len(list(TopologicalSorter(imports).static_order())) == len(PATHS)


def test_the_harness_knows_engines_only_through_their_interface():
    imports = [name for m in PATHS if get_layer(m) == "harness" for name in find_imports(m)]
    assert {name for name in imports if get_layer(name) == "adapters"} == {
        "selparity.adapters.engine"
    }


def test_no_module_compares_a_family_name():
    names = set(FAMILIES)
    comparisons = [
        f"{module}:{node.lineno}"
        for module in PATHS
        for node in ast.walk(parse_module(module))
        if isinstance(node, ast.Compare)
        and any(isinstance(part, ast.Constant) and part.value in names for part in ast.walk(node))
    ]
    assert comparisons == []


def test_one_module_uses_the_private_api_of_numba():
    users = {
        module
        for module in PATHS
        for node in ast.walk(parse_module(module))
        if isinstance(node, ast.Import | ast.ImportFrom)
        and any(name in ast.unparse(node) for name in ("numba.core", "llvmlite"))
    }
    assert users == {"selparity.kernels.numba_internals"}


def test_the_command_line_loads_nothing_heavy_until_a_command_runs():
    code = "import selparity.cli, sys; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numpy", *HEAVY}


@pytest.mark.parametrize("command", ["", *app.commands])
def test_every_help_has_an_example(cli, command):
    code, output, _ = cli(*command.split(), "--help")
    assert code == 0
    assert f"selparity {command}" in output.partition("Example")[2]


@pytest.mark.parametrize("module", [m for m, path in PATHS.items() if b">>> " in path.read_bytes()])
def test_docstring_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    results = doctest.testmod(import_module(module), optionflags=flags)
    assert results.attempted and not results.failed


@pytest.mark.parametrize("name", selparity.__all__)
def test_public_functions_have_an_example(name):
    value = getattr(selparity, name)
    assert isinstance(value, type) or "Examples\n" in value.__doc__
