import pickle
import shutil
import subprocess
import sys
from functools import partial

import pytest

from selparity.core.errors import InputError
from selparity.runtime.user_code.loader import UserCode

MAIN = (
    "import neighbour\nfrom tools.deep import two\n\ndef f():\n    return neighbour.one() + two\n"
)


def write_code(directory, one=1):
    (directory / "tools").mkdir(parents=True, exist_ok=True)
    (directory / "mine.py").write_text(MAIN)
    (directory / "neighbour.py").write_text(f"def one():\n    return {one}\n")
    (directory / "tools" / "deep.py").write_text("two = 2\n")
    return UserCode.from_reference("py:mine.py:f", directory)


def run_in_subprocess(pickled):
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).target())"
    done = subprocess.run([sys.executable, "-c", script], input=pickled, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def test_a_file_travels_with_the_neighbours_that_it_imports(tmp_path):
    pickled = pickle.dumps(write_code(tmp_path / "code"))
    shutil.rmtree(tmp_path / "code")
    assert run_in_subprocess(pickled) == "3"


def test_a_changed_neighbour_changes_the_digest_and_the_result(tmp_path):
    before, after = write_code(tmp_path), write_code(tmp_path, one=100)
    assert before.digest != after.digest
    assert (before.target(), after.target()) == (3, 102)


def test_neighbours_of_one_name_in_two_folders_stay_apart(tmp_path):
    first, second = write_code(tmp_path / "a", one=10), write_code(tmp_path / "b", one=20)
    assert (first.target(), second.target()) == (12, 22)


def test_the_digest_does_not_depend_on_the_folder(tmp_path):
    assert write_code(tmp_path / "a").digest == write_code(tmp_path / "b").digest


def test_a_module_that_is_not_installed_travels(tmp_path, monkeypatch):
    (tmp_path / "my_own_module.py").write_text("def f():\n    return 7\n")
    monkeypatch.syspath_prepend(tmp_path)
    pickled = pickle.dumps(UserCode.from_reference("py:my_own_module:f"))
    (tmp_path / "my_own_module.py").unlink()
    assert run_in_subprocess(pickled) == "7"


SCALE = 2


def scaled(value):
    return SCALE * value


def closure(value):
    return lambda: scaled(value)


def digest(code):
    return UserCode.from_reference(code).digest


def test_a_function_travels_with_what_it_calls():
    assert run_in_subprocess(pickle.dumps(UserCode.from_reference(closure(4)))) == "8"


def test_a_functions_digest_follows_its_closure_arguments_and_globals(monkeypatch):
    before = digest(closure(1))
    assert before == digest(closure(1)) != digest(closure(2))
    assert digest(partial(scaled, 1)) == digest(partial(scaled, 1)) != digest(partial(scaled, 2))
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert digest(closure(1)) != before


def test_an_estimators_digest_follows_its_parameters():
    from sklearn.linear_model import Lasso

    assert digest(Lasso(0.1)) == digest(Lasso(0.1)) != digest(Lasso(0.2))


@pytest.mark.parametrize(
    ("text", "source", "message"),
    [
        ("py:mine.py", "", "py:FILE:NAME"),
        ("py:absent.py:f", "", "cannot read .*absent.py"),
        ("py:no_such_module_here:f", "", "No module named"),
        ("py:mine.py:fitt", "def fit(): ...", "did you mean 'fit'"),
        ("py:mine.py:f", "def f(:", r"SyntaxError.*line 1"),
        ("py:mine.py:f", "\n1 / 0", r"ZeroDivisionError.*\(mine.py, line 2\)"),
        ("py:mine.py:f", "raise SystemExit(4)", "SystemExit"),
    ],
)
def test_code_that_cannot_be_loaded_is_named_in_one_line(tmp_path, text, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=message) as caught:
        UserCode.from_reference(text, tmp_path)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_saved_on_windows_loads(tmp_path, encoding):
    (tmp_path / "mine.py").write_bytes("def f():\r\n    return 'é'\r\n".encode(encoding))
    assert UserCode.from_reference("py:mine.py:f", tmp_path).target() == "é"
