"""The model file: JSON, whose fields docs/saved-models.md describes."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from selparity.core.errors import InputError
from selparity.core.limits import MAX_FILE_BYTES

FORMAT = "selparity-model"
FORMAT_VERSION = 1
SIGNATURE = f'"format": "{FORMAT}"'


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class StoredColumn(_Stored):
    type: Literal["number", "date", "logical", "text"]
    spellings: list[str] = []  # the levels that also read as a number or a logical


class StoredContrasts(_Stored):
    labels: list[str]
    matrix: list[list[float]]  # a row for each level


class StoredVariable(_Stored):
    width: int = Field(1, ge=1)
    levels: list[str] = []
    ordered: bool = False
    contrasts: StoredContrasts | None = None

    @model_validator(mode="after")
    def check_levels(self) -> Self:
        if len(set(self.levels)) < len(self.levels) or len(self.levels) == 1:
            raise ValueError("levels must be two or more distinct labels")
        if self.contrasts:
            row_lengths = [len(row) for row in self.contrasts.matrix]
            if row_lengths != [len(self.contrasts.labels)] * len(self.levels):
                raise ValueError("contrasts must have a row per level and a column per label")
        return self


class StoredTerm(_Stored):
    variables: list[str] = Field(min_length=1)
    contrasted: list[str] = []  # the other factors have a column for every level
    coefficients: list[str] = Field(min_length=1)


class StoredPolynomials(_Stored):
    centre: float
    shifts: list[float]
    norms: list[float]


StoredState = float | str | list[float] | list[str] | StoredPolynomials


class StoredTable(_Stored):
    """The inputs of a fit to a table. A variable is named by its R code."""

    kind: Literal["table"]
    columns: dict[str, StoredColumn]
    variables: dict[str, StoredVariable]
    terms: list[StoredTerm]
    offsets: list[str]
    offset_column: str | None
    strata: list[str]
    fitted_state: dict[str, list[StoredState]]


class StoredArray(_Stored):
    """The inputs of a fit to an array."""

    kind: Literal["array"]
    columns: list[str] = Field(min_length=1)
    has_offset: bool


class StoredHazard(_Stored):
    """One stratum's baseline: a step function of time, at a linear predictor of 0."""

    stratum: list[str]
    times: list[float]
    log_cumulative_hazards: list[float]

    @model_validator(mode="after")
    def check_steps(self) -> Self:
        values = self.log_cumulative_hazards
        if len(values) != len(self.times):
            raise ValueError("times and log_cumulative_hazards must have equal lengths")
        if self.times != sorted(set(self.times)) or values != sorted(values):
            raise ValueError("times and log_cumulative_hazards must increase")
        return self


class StoredModel(_Stored):
    format: Literal["selparity-model"]
    format_version: int
    selparity_version: str
    method: str
    family: str
    response: str
    row_count: int
    modelled_level: str | None
    classes: list[str]
    # With classes, these have a value for each of them.
    intercept: float | list[float] | None
    coefficients: dict[str, float | list[float]]
    inputs: StoredTable | StoredArray = Field(discriminator="kind")
    baseline_hazard: list[StoredHazard] | None
    survival_times: list[float] | None  # if the baseline hazard is valid only at these


def format_model_file(model: StoredModel) -> str:
    return json.dumps(model.model_dump(exclude_defaults=True), indent=1) + "\n"


def read_model_file(path: Path) -> StoredModel:
    content = _read_json(path)
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved model: `selparity fit --save` writes those")
    version = content.get("format_version")
    if type(version) is not int or version < 1:
        raise make_damage_error(path, f"format_version is {version!r}")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this selparity reads version "
            f"{FORMAT_VERSION}; upgrade selparity"
        )
    try:
        return StoredModel.model_validate(content)
    except ValidationError as error:
        raise make_damage_error(path, describe_invalid_field(error)) from None


def describe_invalid_field(error: ValidationError) -> str:
    first_error = error.errors()[0]
    return f"{'.'.join(map(str, first_error['loc']))}: {first_error['msg']}"


def make_damage_error(path: Path, cause: str) -> InputError:
    return InputError(f"the saved model {path} is damaged: {cause}")


def _read_json(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        return json.loads(content, object_pairs_hook=_reject_repeated_keys)
    except (ValueError, RecursionError) as error:
        if SIGNATURE.encode() in content:
            raise make_damage_error(path, f"it is not valid JSON ({error})") from None
        raise InputError(f"{path} is not a saved model: it is not JSON ({error})") from None


def _reject_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        raise ValueError("an object repeats a key")
    return content
