"""The typed columns of a text file or sheet, which a fit reads without importing pandas.

Arrow imports pandas in `to_numpy` and in every conversion of a Python value (`pa.array`, or a
scalar argument of a compute function), so the reader of text uses none of those.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from selparity.core.arrays import Floats
from selparity.io.columns import Column, Dates, build_coded_column
from selparity.runtime.lazy_import import import_lazily

pd = import_lazily("pandas")


@dataclass(frozen=True, eq=False)
class TextTable:
    """`columns` holds the headers, and `attrs` is empty, as in the frame of `to_pandas`.

    Each of `arrays` is a NumPy array of floats or of `UnsupportedValue`, or an Arrow array of
    text, logicals or dates.
    """

    columns: list[str]
    arrays: list[Any]
    attrs: Mapping[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.arrays[0]) if self.arrays else 0

    def read_column(self, index: int) -> Column | None:
        """Return what `read_column` gives for the frame's column; None if it is unsupported."""
        array = self.arrays[index]
        if isinstance(array, np.ndarray):
            return None if array.dtype == object else array
        if pa.types.is_date(array.type):
            return convert_to_floats(array.cast(pa.int32()).cast(pa.float64())).view(Dates)
        encoded = array.dictionary_encode().combine_chunks()
        codes = convert_to_floats(pa.chunked_array([encoded.indices.cast(pa.float64())]))
        return build_coded_column(
            np.nan_to_num(codes, nan=-1).astype(np.int64), encoded.dictionary.to_pylist()
        )

    def to_pandas(self) -> Any:
        arrays = (
            array if isinstance(array, np.ndarray) else array.to_pandas(date_as_object=False)
            for array in self.arrays
        )
        frame = pd.DataFrame(dict(enumerate(arrays)), copy=False)
        frame.columns = self.columns
        return frame


def convert_to_floats(column: pa.ChunkedArray) -> Floats:
    """Return a copy of a float64 column, with NaN for null."""
    batches = pa.Table.from_arrays([column], names=[""]).to_batches()
    parts = [batch.to_tensor(null_to_nan=True).to_numpy()[:, 0] for batch in batches if len(batch)]
    return np.concatenate(parts) if parts else np.empty(0)
