"""The schema of a study file, and its validation errors."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from selparity.core.defaults import DEFAULT_SEED
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.seeds import check_seed

MAX_REPS = 10_000_000
_MAX_BYTES = 50_000_000


def _coerce_integer(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value  # 1e6


def _coerce_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _coerce_method_entry(value: Any) -> Any:
    return value if isinstance(value, Mapping) else {"method": value}


def _validate_check_count(value: Any) -> Any:
    value = _coerce_integer(value)
    if value == "all" or (type(value) is int and value >= 0):
        return value
    raise ValueError(f'must be a whole number from 0, or "all", not {value!r}')


_AsList = BeforeValidator(_coerce_list)
_Reps = Annotated[int, BeforeValidator(_coerce_integer), Field(ge=1, le=MAX_REPS)]
_CheckCount = Annotated[int | Literal["all"], BeforeValidator(_validate_check_count)]
_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Name = Annotated[str, BeforeValidator(lambda v: str(v) if type(v) is int else v)]
_Grid = dict[str, Annotated[list[Any], _AsList, Field(min_length=1)]]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class MethodEntry(_Table):
    method: str
    label: str = ""
    engine: Any = None  # a name, or from Python a function or an estimator
    against: Any = None
    each: _Grid = {}
    reps: _Reps | None = None
    r_reps: _CheckCount | None = None
    scenarios: Annotated[list[_Name], _AsList] | None = None


class ScenarioEntry(_Table):
    """Its other keys are the design's."""

    model_config = ConfigDict(extra="allow")

    id: Annotated[_Name, Field(min_length=1)]
    reps: _Reps | None = None
    r_reps: _CheckCount | None = None


class StudyFile(_Table):
    title: str = ""
    description: str = ""
    reps: _Reps | None = None
    seed: Annotated[int, AfterValidator(check_seed)] = DEFAULT_SEED
    r_reps: _CheckCount = 20
    timeout: _Positive | None = None
    target_mcse: dict[str, _Positive] = {}
    engines: Annotated[list[Any], _AsList, Field(min_length=1)] = ["native"]
    against: Any = "r"
    methods: Annotated[
        list[Annotated[MethodEntry, BeforeValidator(_coerce_method_entry)]],
        _AsList,
        Field(min_length=1),
    ]
    metrics: Annotated[list[Any], _AsList, Field(min_length=1)] | None = None
    report: Annotated[list[Any], _AsList] = []
    design: dict[str, Any]
    sweep: Annotated[list[_Grid], _AsList] = []
    scenario: Annotated[list[ScenarioEntry], _AsList] = []


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is too large for a study file (over {_MAX_BYTES:,} bytes)")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def validate_study(content: Mapping[str, Any]) -> StudyFile:
    try:
        return StudyFile.model_validate(dict(content))
    except ValidationError as errors:
        # A misspelt key also causes a "missing" error; report the unknown key first.
        first = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise _convert_validation_error(first, content) from None


def _convert_validation_error(error: Mapping[str, Any], content: Mapping[str, Any]) -> InputError:
    location = error["loc"]
    if error["type"] == "extra_forbidden":
        table = MethodEntry if len(location) > 1 else StudyFile
        name_error = make_unknown_name_error("key", location[-1], table.model_fields)
        return (
            InputError(f"{_format_location(location[:-1])}: {name_error}")
            if len(location) > 1
            else name_error
        )
    if error["type"] == "missing":
        design = content.get("design")
        misplaced = isinstance(design, Mapping) and location[-1] in design
        return InputError(
            f"{_format_location(location)} is missing" + "; write it above [design]" * misplaced
        )
    if error["type"] == "value_error":
        return InputError(f"{_format_location(location)}: {error['ctx']['error']}")
    if error["type"] in ("too_short", "string_too_short"):
        return InputError(f"{_format_location(location)} is empty")
    requirement = error["msg"].replace("Input should be", "must be").replace("a valid ", "of type ")
    return InputError(f"{_format_location(location)} {requirement}, not {error['input']!r:.60}")


def _format_location(location: tuple[str | int, ...]) -> str:
    """Format a key path, with 1-based indices: `methods[2].reps`."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).removeprefix(".")
