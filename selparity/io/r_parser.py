"""rdata's parser, with the object types that it lacks and two corrected ALTREP classes."""

import io
import re
import sys
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RData, RObject, RObjectType, parse_data
from rdata.parser._parser import parse_r_object_info
from rdata.parser._xdr import ParserXDR

from selparity.core.arrays import Floats
from selparity.io.columns import format_number

# Type codes from "R Internals". Saved functions and models hold them; no table's values do.
_PACKAGE, _BASE_NAMESPACE, _UNBOUND_VALUE = 248, 250, 252
_BYTECODE, _REPEAT_REFERENCE, _REPEAT_DEFINITION = 21, 243, 244
_PAIR_TYPES, _ATTRIBUTED_PAIR_TYPES = (2, 6), (239, 240)
_SKIPPED_TYPES = (RObjectType.RAW.value, _BYTECODE, _PACKAGE, _BASE_NAMESPACE, _UNBOUND_VALUE)
_XDR_HEADER = re.compile(rb"(RDX[23]\n)?X\n")
_RECURSION_LIMIT = 20_000  # rdata recurses once for each object of a workspace


def parse_r_data(content: bytes) -> RData:
    """Parse the decompressed content of an .rds or .RData file."""
    previous_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(previous_limit, _RECURSION_LIMIT))
    try:
        with warnings.catch_warnings(action="ignore"):  # about the file's suffix
            if header := _XDR_HEADER.match(content):
                body = memoryview(content)[header.end() :]
                parser = _Parser(
                    body, expand_altrep=True, altrep_constructor_dict=_ALTREP_CONSTRUCTORS
                )
                return parser.parse_all()
            return parse_data(content, altrep_constructor_dict=_ALTREP_CONSTRUCTORS)
    finally:
        sys.setrecursionlimit(previous_limit)


def convert_to_floats(values: Any) -> Floats:
    """Return a parsed logical, integer or double vector as floats, with NaN for NA."""
    floats: Floats = np.ma.filled(values.astype(np.float64, copy=False), np.nan)
    return floats


class _Parser(ParserXDR):
    """Skips objects of `_SKIPPED_TYPES`, leaving an empty raw vector for each."""

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> RObject:
        flags = self.file.read(4)
        if len(flags) == 4 and flags[3] in _SKIPPED_TYPES:
            return self._skip_object(flags, reference_list)
        self.file.seek(-len(flags), io.SEEK_CUR)
        return super().parse_R_object(reference_list, bytecode_rep_list, info_int)

    def _skip_object(self, flags: bytes, reference_list: Any) -> RObject:
        info = parse_r_object_info(int.from_bytes(flags[:3]) << 8 | RObjectType.RAW.value)
        placeholder = RObject(info, None, None)
        if flags[3] == _PACKAGE:
            self.parse_int()  # always 0
            self._parse_vector_value(reference_list)
            reference_list.append(placeholder)
        elif flags[3] == RObjectType.RAW.value:
            self.parse_string(self.parse_int())
        elif flags[3] == _BYTECODE:
            self.parse_int()  # the number of repeated expressions
            self._skip_bytecode(reference_list)
        if info.attributes:
            self.parse_R_object(reference_list)
        return placeholder

    def _skip_bytecode(self, reference_list: Any) -> None:
        """rdata's own reader loses its position in many compiled functions."""
        self.parse_R_object(reference_list)  # the instructions
        for _ in range(self.parse_int()):
            self._skip_constant(reference_list)

    def _skip_constant(self, reference_list: Any) -> None:
        code = self.parse_int()
        if code == _REPEAT_DEFINITION:
            _, code = self.parse_int(), self.parse_int()
        if code == _REPEAT_REFERENCE:
            self.parse_int()
        elif code == _BYTECODE:
            self._skip_bytecode(reference_list)
        elif code in (*_PAIR_TYPES, *_ATTRIBUTED_PAIR_TYPES):
            for _ in range(1 + (code in _ATTRIBUTED_PAIR_TYPES)):  # the attributes, then the tag
                self.parse_R_object(reference_list)
            self._skip_constant(reference_list)  # the head
            self._skip_constant(reference_list)  # the tail
        else:
            self.parse_R_object(reference_list)


def _expand_integer_sequence(state: RObject) -> tuple[Any, Any]:
    """rdata's own constructor drops the end of a decreasing sequence."""
    length, start, step = map(int, state.value)
    return replace(state.info, type=RObjectType.INT), start + step * np.arange(length)


def _expand_deferred_strings(state: RObject) -> tuple[Any, Any]:
    """Return as.character(numbers); rdata's own constructor spells numbers and NA differently."""
    numbers = state.value[0]
    format_value = (
        format_number if numbers.info.type is RObjectType.REAL else lambda value: f"{value:.0f}"
    )
    info = replace(numbers.info, type=RObjectType.CHAR, attributes=False, gp=CharFlags.UTF8)
    texts = (
        None if np.isnan(x) else format_value(x).encode()
        for x in convert_to_floats(numbers.value).tolist()
    )
    return replace(info, type=RObjectType.STR), [RObject(info, text, None) for text in texts]


_ALTREP_CONSTRUCTORS = {
    **DEFAULT_ALTREP_MAP,
    b"compact_intseq": _expand_integer_sequence,
    b"deferred_string": _expand_deferred_strings,
    b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"],
}
