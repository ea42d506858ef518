import shutil
import tarfile

import numpy as np
import pytest

import selparity
from selparity.adapters.r import source_library
from selparity.adapters.r.setups import RSetup
from selparity.core.errors import InputError, SetupError

C_CODE = "void scale_value(double *x) { *x = 2 * *x; }\n"


def write_package(parent, name, version, code, imports=None, c_code=None):
    directory = parent / f"{name}-{version}" / name
    (directory / "R").mkdir(parents=True)
    fields = {"Package": name, "Version": version, "Imports": imports, "ByteCompile": "no"}
    description = "".join(f"{key}: {value}\n" for key, value in fields.items() if value)
    (directory / "DESCRIPTION").write_text(description)
    (directory / "NAMESPACE").write_text(
        f'exportPattern(".")\n{f"useDynLib({name})" * bool(c_code)}'
    )
    (directory / "R" / "code.R").write_text(code)
    if c_code:
        (directory / "src").mkdir()
        (directory / "src" / "code.c").write_text(c_code)
    return directory


def write_tarball(package, output_directory):
    output_directory.mkdir(parents=True, exist_ok=True)
    path = output_directory / f"{package.parent.name.replace('-', '_')}.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        archive.add(package, package.name)
    return path


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    """A repository in which `upperPkg` imports `lowerPkg`, which has C code and an old version."""
    contrib = tmp_path / "repository" / "src" / "contrib"
    code = 'twice <- function(x) .C("scale_value", x, PACKAGE = "lowerPkg")[[1]]'
    lower = write_package(tmp_path, "lowerPkg", "2.0", code, c_code=C_CODE)
    code = "fit <- function(x, y) sapply(coef(lm(y ~ x)) / 2, lowerPkg::twice)"
    upper = write_package(tmp_path, "upperPkg", "1.0", code, "stats, lowerPkg (>= 2.0)")
    old = write_package(tmp_path, "lowerPkg", "1.0", "twice <- function(x) 3 * x")
    for package, directory in (
        (lower, contrib),
        (upper, contrib),
        (old, contrib / "Archive/lowerPkg"),
    ):
        write_tarball(package, directory)
    index = [(each / "DESCRIPTION").read_text() for each in (lower, upper)]
    (contrib / "PACKAGES").write_text("\n".join(index))
    monkeypatch.setenv("SELPARITY_CRAN", (tmp_path / "repository").as_uri())
    monkeypatch.setenv("SELPARITY_COMPILERS", "system")
    get_directory = source_library.get_library_directory
    monkeypatch.setattr(
        source_library,
        "get_library_directory",
        lambda identity: tmp_path / "libraries" / get_directory(identity).name,
    )
    return tmp_path / "repository"


def compare_twice(r):
    return selparity.compare(lambda x: 2 * x, "rfunc:lowerPkg::twice", [{"x": 1.5}], r=r)


def test_a_package_installs_with_its_compiled_dependency(repository, tmp_path):
    rng = np.random.default_rng(2)
    data = rng.normal(size=(20, 2)), rng.normal(size=20), "full"
    result = selparity.check(*data, against="rfunc:upperPkg::fit", r="cran:upperPkg")
    assert result.passed
    assert result.versions["rfunc:upperPkg::fit"]["upperPkg"] == "1.0"
    shutil.rmtree(repository)  # the library is reused
    (script := tmp_path / "original.R").write_text("fit <- upperPkg::fit")
    assert selparity.check(*data, against=f"rfile:{script}:fit@cran:upperPkg").passed


def test_an_earlier_version_comes_from_the_archive():
    (case,) = compare_twice("cran:lowerPkg=1.0").to_dict()["cases"]
    assert case["differences"][0]["reference"] == 4.5


def test_a_directory_is_built_from_a_copy_and_again_after_an_edit(tmp_path):
    directory = tmp_path / "lowerPkg-2.0" / "lowerPkg"
    assert compare_twice(str(directory)).passed
    assert [path.name for path in (directory / "src").iterdir()] == ["code.c"]
    before = RSetup.from_choice(str(directory))
    (directory / "src" / "code.c").write_text(C_CODE.replace("2 *", "3 *"))
    assert RSetup.from_choice(str(directory)) != before


def test_an_edit_to_a_local_package_makes_a_baseline_stale(tmp_path):
    package = write_package(tmp_path, "original", "1.0", "fit <- function(x, y) lm(y ~ x)")
    path, options = tmp_path / "a.json", {"engine": "rfunc:original::fit", "r": str(package)}
    selparity.record(path, "r:cars", "dist", "full", **options)
    assert selparity.diff(path).passed
    (package / "R" / "code.R").write_text("fit <- function(x, y) lm(y ~ x - 1)")
    with pytest.raises(InputError, match="the R package original has been edited"):
        selparity.diff(path)
    shutil.rmtree(package)
    assert "was not checked for edits" in selparity.diff(path).notes[0]


def test_a_tarball_without_compiled_code_needs_no_compilers(repository, monkeypatch):
    monkeypatch.setenv("SELPARITY_COMPILERS", "invalid")  # an error if it is ever read
    tarball = repository / "src/contrib/Archive/lowerPkg/lowerPkg_1.0.tar.gz"
    assert compare_twice(str(tarball)).to_dict()["cases"][0]["verdict"] == "differ"


@pytest.mark.parametrize(
    ("choice", "error", "message"),
    [
        ("cran:absent", SetupError, "has no current package 'absent'"),
        ("cran:lowerPkg=0.1", SetupError, "cannot download version 0.1"),
        ("cran:a b", InputError, "expected cran:NAME"),
        ("absent.tar.gz", InputError, "cannot read the R package"),
    ],
)
def test_a_bad_choice_names_the_cause(choice, error, message):
    with pytest.raises(error, match=message):
        compare_twice(choice)
