"""An R side's results in a file, which stand in for R until its source or the cases change."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from selparity.adapters.values.python_values import convert_python_value
from selparity.adapters.values.r_side import RSide
from selparity.adapters.values.side import Case
from selparity.adapters.values.value_json import decode_node, encode_node
from selparity.core.errors import InputError
from selparity.core.values import CallResult
from selparity.runtime.files import require_replaceable, write_file
from selparity.runtime.hashing import hash_code

_FORMAT = "selparity recording"
_FORMAT_VERSION = 1
_SIGNATURE = f'"format": "{_FORMAT}"'
_CHANGES = {
    "source_hash": "the R source has changed",
    "r": "the choice of R (r=) has changed",
    "seed": "the seed has changed",
}


class StaleRecordingError(InputError):
    """A recording is missing, or does not describe the current comparison."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem}; record it with --record (record=)")
        self.problem = problem


@dataclass(frozen=True, slots=True)
class Recording:
    results: list[CallResult]
    versions: dict[str, str]
    recorded_at: str


def fingerprint_inputs(
    side: RSide, cases: Mapping[str, Case], r: str | None, seed: int
) -> dict[str, Any]:
    """Return everything that the reference's results depend on, apart from installed packages."""
    case_hashes = {
        name: hash_code([json.dumps(encode_node(convert_python_value(case)))], 32)
        for name, case in cases.items()
    }
    choice = side.label.partition("@")[2] if side.label.startswith("rfile:") else ""
    return {
        "source_hash": side.compute_source_hash(),
        "r": choice or r or None,
        "seed": seed,
        "case_hashes": case_hashes,
    }


def require_recording_path(path: Path, *, overwrite: bool) -> None:
    require_replaceable(path, overwrite=overwrite, signature=_SIGNATURE)


def write_recording(
    path: Path,
    fingerprint: dict[str, Any],
    results: list[CallResult],
    versions: dict[str, str],
    *,
    overwrite: bool,
) -> None:
    """Write one line for each case, so that a version-control diff shows which cases moved."""
    lines = []
    for (name, digest), result in zip(fingerprint["case_hashes"].items(), results, strict=True):
        if result.status == "failed":
            raise InputError(
                f"{path} is not written: the reference failed on case {name!r}: {result.message}"
            )
        lines.append(json.dumps({"name": name, "hash": digest, "result": encode_node(result)}))
    header = {
        "format": _FORMAT,
        "format_version": _FORMAT_VERSION,
        "recorded_at": datetime.now(UTC).date().isoformat(),
        "versions": versions,
        **{key: fingerprint[key] for key in _CHANGES},
    }
    content = json.dumps(header)[:-1] + ', "cases": [\n' + ",\n".join(lines) + "\n]}\n"
    write_file(path, content, overwrite=overwrite, signature=_SIGNATURE)


def read_recording(path: Path, fingerprint: dict[str, Any]) -> Recording:
    """Return the results in the order of the current cases, or raise StaleRecordingError."""
    try:
        content = json.loads(path.read_bytes())
        if (content["format"], content["format_version"]) != (_FORMAT, _FORMAT_VERSION):
            raise ValueError(f"expected format version {_FORMAT_VERSION}")
        cases = {case["name"]: case for case in content["cases"]}
        if not (change := _find_change(content, cases, fingerprint)):
            results = [decode_node(cases[name]["result"]) for name in fingerprint["case_hashes"]]
            return Recording(results, dict(content["versions"]), content["recorded_at"])
    except FileNotFoundError:
        raise StaleRecordingError(f"{path} is missing") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a valid recording ({error!r})") from None
    raise StaleRecordingError(f"{path} is stale: {change}")


def _find_change(
    content: dict[str, Any], cases: dict[str, Any], fingerprint: dict[str, Any]
) -> str | None:
    for key, description in _CHANGES.items():
        if content[key] != fingerprint[key]:
            return description
    for name, digest in fingerprint["case_hashes"].items():
        if name not in cases:
            return f"case {name!r} is new"
        if cases[name]["hash"] != digest:
            return f"case {name!r} has changed"
    removed = cases.keys() - fingerprint["case_hashes"].keys()
    return f"case {min(removed)!r} was removed" if removed else None
