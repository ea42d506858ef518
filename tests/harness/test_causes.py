"""Causes as data: their text, and the documented list of their codes."""

import ast
import pickle
import re
from pathlib import Path

import pytest

import selparity
from selparity.core.causes import Cause, Diagnosis, get_leading_code, get_status_code
from selparity.core.fits import Status
from selparity.core.method import METHODS

PACKAGE = Path(selparity.__file__).parent
MANUAL = Path(__file__).parents[2] / "docs" / "verdicts.md"
CAUSE_FACTORIES = {"Cause", "make_cause", "_AlternativeRule", "Diagnosis.from_message"}


def iter_literal_codes():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) in CAUSE_FACTORIES:
                yield from iter_constants(node.args[0])
            elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "code":
                yield from iter_constants(node.value) if "harness" in path.parts else ()


def iter_constants(node):
    branches = [node.body, node.orelse] if isinstance(node, ast.IfExp) else [node]
    return (each.value for each in branches if isinstance(each, ast.Constant))


def test_the_manual_lists_every_code():
    literal_codes = set(iter_literal_codes())
    method_codes = {code for method in METHODS.values() for code in method.causes}
    assert method_codes <= literal_codes  # a method lists no code that nothing produces
    statuses = set(Status) - {Status.OK, Status.DATA_MISMATCH}
    section = MANUAL.read_text(encoding="utf-8").partition("\n## Causes\n")[2].partition("\n## ")[0]
    first_cells = "".join(re.findall(r"^\| ([^|]+)\|", section, re.MULTILINE))
    documented = set(re.findall(r"`([a-z0-9-]+)`", first_cells))
    assert documented == literal_codes | set(map(get_status_code, statuses))


def test_alternatives_conjunctions_and_variants_are_rendered_in_order():
    scale = Cause("no-standardisation", "uses raw columns", "standardise")
    doubled, halved = (Cause("lambda-scale", text, "rescale") for text in ("doubles", "halves"))
    rule = Cause("lambda-rule", "chooses lambda.min", "use 1se")
    diagnosis = Diagnosis(((rule,), (doubled, scale), (halved, scale)), "py:fit", "x1")
    assert diagnosis.codes == (("lambda-rule",), ("lambda-scale", "no-standardisation"))
    assert str(diagnosis) == (
        "lambda-rule: py:fit chooses lambda.min; use 1se. "
        "Or lambda-scale: py:fit doubles (or halves); rescale; "
        "and no-standardisation: py:fit uses raw columns; standardise. Where: x1"
    )
    assert pickle.loads(pickle.dumps(diagnosis)) == diagnosis


@pytest.mark.parametrize(
    ("code", "message", "location", "expected"),
    [
        ("tie", "equal criteria", "", "tie: equal criteria"),
        ("unknown", "", "at step 1", "unknown: at step 1"),
        ("early-stop", "r stops", "x1", "early-stop: r stops; x1"),
        ("error", "failed: \n  line 3\nKeyError: x", "", "error: failed: \n  line 3\nKeyError: x"),
    ],
)
def test_stored_text_starts_with_the_code(code, message, location, expected):
    diagnosis = Diagnosis.from_message(code, message, location=location)
    assert str(diagnosis) == expected
    assert get_leading_code(expected) == diagnosis.code == code
    assert diagnosis.exception_type == ("KeyError" if code == "error" else "")


def test_user_text_that_resembles_a_cause_adds_no_code():
    diagnosis = Diagnosis.from_message("error", "x; and lambda-scale: y. Or aliasing: z")
    assert diagnosis.codes == (("error",),)
    assert len(diagnosis.format_clauses()) == 1
