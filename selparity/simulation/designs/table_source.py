"""The unprocessed table of a `table` design, in a form that a remote worker can pass to R."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from selparity.adapters.r.inputs import encode_origin
from selparity.core.problem import RawInputs

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, slots=True, eq=False)
class RawTable:
    """A data set's name, the bytes of a file that R parses, or else the whole frame."""

    origin: Any
    content: bytes | None = None
    frame: DataFrame | None = None

    @classmethod
    def from_origin(cls, frame: DataFrame, origin: Any) -> RawTable:
        if isinstance(origin, str):
            return cls(origin)
        if origin.format in ("text", "rds", "rdata"):
            return cls(origin, content=origin.path.read_bytes())
        return cls(origin, frame=frame)

    @contextmanager
    def open_r_origin(self) -> Iterator[dict[str, Any]]:
        """Yield the argument of R's `load_table`. A worker may not have the user's file."""
        with TemporaryDirectory() as directory:
            origin = self.origin
            if self.content is not None:
                origin = replace(origin, path=Path(directory, origin.path.name))
                origin.path.write_bytes(self.content)
            yield encode_origin(RawInputs(self.frame, origin=origin))
