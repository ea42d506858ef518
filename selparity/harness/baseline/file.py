"""The baseline file: JSON, with a line for each column, coefficient and step."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from selparity.core.errors import InputError
from selparity.harness.baseline.cases import StoredCase
from selparity.harness.baseline.problems import StoredModel, StoredProblem
from selparity.runtime.files import replace_file

FORMAT_VERSION = 1


class Baseline(StoredModel):
    format: Literal["selparity-baseline"]
    format_version: int
    engine: str
    versions: dict[str, str]
    original_file: str | None = None  # the user's code, relative to the baseline's directory
    source_packages: dict[str, str] = {}  # digests of local R packages, by relative path
    seed: int
    battery: bool  # the problems are the built-in ones, not the user's
    cases: list[StoredCase]
    problems: list[StoredProblem]


def read_baseline(path: Path) -> Baseline:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not a baseline: it is not JSON ({error})") from None
    if not isinstance(content, dict) or content.get("format") != "selparity-baseline":
        raise InputError(f"{path} is not a baseline: `selparity record` writes those")
    if content.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {content.get('format_version')!r}, and this selparity "
            f"reads version {FORMAT_VERSION}; upgrade selparity"
        )
    try:
        return Baseline.model_validate(content)
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"]))
        raise InputError(f"{path} is damaged at {location}: {first_error['msg']}") from None


def write_baseline(baseline: Baseline, path: Path) -> None:
    """Write `path`, which the caller has found to be absent or a baseline."""
    content = json.loads(baseline.model_dump_json(by_alias=True, exclude_defaults=True))
    try:
        replace_file(path.resolve(), f"{_format_json(content, '')}\n".encode())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _format_json(value: Any, indent: str) -> str:
    """Indent as json.dumps does, but keep a list of plain values on one line."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = (
            f"{inner}{_format_json(key, '')}: {_format_json(item, inner)}"
            for key, item in value.items()
        )
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        return (
            "[\n" + ",\n".join(inner + _format_json(item, inner) for item in value) + f"\n{indent}]"
        )
    return json.dumps(value, ensure_ascii=False)
