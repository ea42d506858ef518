"""A TOML file of comparisons: `selparity compare SUITE.toml`."""

from __future__ import annotations

import inspect
import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from selparity import studies
from selparity.adapters.values.specification import SideCache
from selparity.api.comparison import FunctionComparison
from selparity.api.suite_result import SuiteEntry, SuiteResult, require_report_directory
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.runtime.user_code.loader import UserCode, describe_failure
from selparity.simulation.planning.study_file import read_toml

BUNDLED_SUITES = Path(studies.__file__).with_name("suites")
_REQUIRED_KEYS = ("name", "candidate", "reference", "cases")
_TEXT_KEYS = ("name", "description", "tolerance_reason")
_KEYS = (*_TEXT_KEYS, *inspect.signature(FunctionComparison).parameters)
_DEFAULT_KEYS = ("rtol", "atol", "tolerance_reason", "r", "seed", "timeout", "max_examples")


def compare_suite(
    suite: str | Path,
    *,
    only: Sequence[str] = (),
    record: str | Path | None = None,
    replay: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> SuiteResult:
    """Run the comparisons of a suite file, or of the bundled suite of that name.

    Parameters
    ----------
    only
        The names of the comparisons to run; all by default.
    record, replay
        The directory in which to store the R references' results, or from which to read them.
    out, overwrite
        As in `selparity.compare`.

    Examples
    --------
    >>> compare_suite("libraries", only=["p.adjust"]).passed
    True
    """
    path = _find_suite(str(suite))
    title, tables = _read_suite(path)
    for name in only:
        if name not in tables:
            raise make_unknown_name_error("comparison", name, tables)
    comparisons = {}
    for name in filter(lambda name: not only or name in only, tables):
        with _prefix_errors(name):
            options = {key: value for key, value in tables[name].items() if key not in _TEXT_KEYS}
            options["cases"] = _load_cases(options["cases"], path.parent)
            comparisons[name] = FunctionComparison(**options)
    if out is not None:
        require_report_directory(Path(out), overwrite=overwrite)
    entries = []
    with closing(SideCache(path.parent)) as first, closing(SideCache(path.parent)) as second:
        for name, comparison in comparisons.items():
            table, file_name = tables[name], f"{quote(name, safe=' ,=()')}.json"
            uses_r = table["reference"].startswith(("rfile:", "rfunc:"))
            with _prefix_errors(name):
                result = comparison.run(
                    (first, second),
                    record=Path(record, file_name) if record and uses_r else None,
                    replay=Path(replay, file_name) if replay and uses_r else None,
                    overwrite=overwrite,
                )
            texts = table.get("description", ""), table.get("tolerance_reason", "")
            entries.append(SuiteEntry(name, result, *texts))
    words = ["selparity", "compare", str(suite), *(f"--only={name}" for name in only)]
    words += ["--replay", str(replay)] if replay else []
    not_run = tuple(name for name in tables if name not in comparisons)
    outcome = SuiteResult.from_entries(title, entries, shlex.join(words), path.parent, not_run)
    if out is not None:
        outcome.write_report(Path(out), overwrite=overwrite)
    return outcome


def _find_suite(suite: str) -> Path:
    bundled = {path.parent.name: path for path in BUNDLED_SUITES.glob("*/suite.toml")}
    if suite in bundled and not Path(suite).is_file():
        return bundled[suite]
    return Path(suite).expanduser().absolute()


def _read_suite(path: Path) -> tuple[str, dict[str, dict[str, Any]]]:
    """Return the title, and each comparison's table with the file's defaults filled in."""
    content = read_toml(path)
    _require_known_keys(content, ("title", "comparison", *_DEFAULT_KEYS))
    title, listed = str(content.pop("title", path.stem)), content.pop("comparison", None)
    if not (isinstance(listed, list) and listed and all(isinstance(t, dict) for t in listed)):
        raise InputError(f"{path} has no [[comparison]] table")
    tables: dict[str, dict[str, Any]] = {}
    for number, table in enumerate(listed, 1):
        table = content | table
        with _prefix_errors(table.get("name", number)):
            _require_known_keys(table, _KEYS)
            for key in _REQUIRED_KEYS:
                if table.get(key, "") == "":
                    raise InputError(f"{key} is missing")
            for key in (*_TEXT_KEYS, "candidate", "reference"):
                if not isinstance(table.get(key, ""), str):
                    raise InputError(f"{key} must be a string; got {table[key]!r}")
            if table["name"] in tables:
                raise InputError("another comparison has this name")
        tables[table["name"]] = table
    return title, tables


def _require_known_keys(table: dict[str, Any], known: Sequence[str]) -> None:
    for key in table:
        if key not in known:
            raise make_unknown_name_error("key", key, known)


def _load_cases(cases: Any, base: Path) -> Any:
    """Resolve `py:FILE_OR_MODULE:NAME`: the cases, or a function that returns them."""
    if not isinstance(cases, str):
        return cases
    if not cases.startswith("py:"):
        raise InputError(f"cases must be an array, a table or py:FILE:NAME; got {cases!r}")
    target = UserCode.from_reference(cases, base).target
    try:
        loaded = target() if callable(target) else target
        return list(loaded) if isinstance(loaded, Iterator) else loaded
    except Exception as error:
        raise InputError(f"{cases} failed: {describe_failure(error)}") from None


@contextmanager
def _prefix_errors(name: str | int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"comparison {name!r}: {error}") from None
