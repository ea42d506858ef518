"""Load a study, and apply the overrides passed to `run`."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from selparity import studies
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.simulation.planning.plan import Study
from selparity.simulation.planning.resolve import prefix_errors, resolve_study
from selparity.simulation.planning.study_file import (
    MethodEntry,
    ScenarioEntry,
    StudyFile,
    read_toml,
    validate_study,
)

BUNDLED = Path(studies.__file__).parent
StudySource = str | os.PathLike[str] | Mapping[str, Any]


def list_bundled_studies() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def load_study(source: StudySource, **options: Any) -> Study:
    """Read a study. The options that are not None are as `run`'s, and override the study's own."""
    provided = {key: value for key, value in options.items() if value is not None}
    overrides: dict[str, Any] = {
        key: provided[key] for key in ("reps", "r_reps", "seed") if key in provided
    }
    if "engine" in provided:
        overrides["engines"] = provided["engine"]
    validate_study(
        {"methods": ["full"], "design": {}, **overrides}
    )  # no file prefix on these errors
    if isinstance(source, Mapping):
        name, base, location, content = "study", Path.cwd(), "", dict(source)
    else:
        path = _find_study_file(os.fspath(source))
        name, base, content = path.stem, path.resolve().parent, read_toml(path)
        location = "" if path.parent == BUNDLED else str(path)
    with prefix_errors(location):
        file = validate_study(content | overrides)
        if "r_reps" in provided:
            file = _clear_nested_r_reps(file)
        if "data" in provided:
            file = file.model_copy(
                update={"design": _set_design_data(file.design, provided["data"])}
            )
        return resolve_study(file, name, base, _format_command(source, provided))


def _find_study_file(text: str) -> Path:
    path, names = Path(text).expanduser(), list_bundled_studies()
    if text in names:
        return BUNDLED / f"{text}.toml"
    if path.is_dir():
        raise InputError(f"{path} is a directory; run takes a study's name or its TOML file")
    if path.suffix or path.exists() or len(path.parts) > 1:
        return path
    raise make_unknown_name_error("study", text, names)


def _clear_nested_r_reps(file: StudyFile) -> StudyFile:
    """Drop the methods' and scenarios' own `r_reps`, so that the study's applies to all."""

    def clear_r_reps(entries: Sequence[MethodEntry | ScenarioEntry]) -> list[Any]:
        return [entry.model_copy(update={"r_reps": None}) for entry in entries]

    return file.model_copy(
        update={"methods": clear_r_reps(file.methods), "scenario": clear_r_reps(file.scenario)}
    )


def _set_design_data(design: Mapping[str, Any], data: str | os.PathLike[str]) -> dict[str, Any]:
    kind = design.get("kind")
    if isinstance(kind, str) and kind != "table" and not kind.startswith("py:"):
        raise InputError('this study simulates its data; --data is for a design of kind "table"')
    text = os.fspath(data)
    return {**design, "data": text if text.startswith("r:") else os.path.abspath(text)}


def _format_command(source: StudySource, provided: Mapping[str, Any]) -> str:
    """Return the command that repeats the run, or the call where only Python can."""
    options = [
        (key, value)
        for key, values in provided.items()
        for value in (values if isinstance(values, list | tuple) else [values])
    ]
    if isinstance(source, Mapping) or any(
        not isinstance(v, str | int | os.PathLike) for _, v in options
    ):
        study_text = "study" if isinstance(source, Mapping) else repr(os.fspath(source))
        keyword_texts = (
            f", {key}={getattr(value, '__name__', repr(value))}" for key, value in options
        )
        return f"selparity.run({study_text}{''.join(keyword_texts)})"
    flags = [word for key, value in options for word in (f"--{key.replace('_', '-')}", str(value))]
    return shlex.join(["selparity", "run", os.fspath(source), *flags])
