"""R's .rds and .rda files, read without R. Only the chosen table is converted."""

import io
from collections.abc import Iterator
from pathlib import Path

from rdata.parser import CharFlags, RObject, RObjectType
from rdata.parser._parser import file_type

from selparity.core.errors import InputError
from selparity.io import streams
from selparity.io.origin import LoadedTable, TableFile, TableOrigin
from selparity.io.parts import choose_member
from selparity.io.r_columns import ATTRIBUTES, RVector, build_frame
from selparity.io.r_parser import convert_to_floats, parse_r_data

_TYPE_NAMES = {
    RObjectType.LGL: "logical",
    RObjectType.INT: "integer",
    RObjectType.REAL: "double",
    RObjectType.CPLX: "complex",
    RObjectType.STR: "character",
    RObjectType.VEC: "list",
}


def read_r_file(path: Path, member: str, options: TableFile) -> LoadedTable:
    parsed = parse_r_data(_read_decompressed(path))
    converter = _Converter(parsed.extra.encoding or "utf-8")
    root = parsed.object
    is_workspace = root.info.type is RObjectType.LIST
    if is_workspace or not converter.is_table(root):
        members = converter.iterate_members(root)
        tables = {name: item for name, item in members if converter.is_table(item)}
        if not tables:
            raise InputError("it holds neither a data frame nor a matrix with column names")
        member = choose_member("data frame", tables, member)
        root = tables[member]
    elif member:
        raise InputError(f"the file holds one table, so ::{member} picks nothing")
    origin = TableOrigin("rdata" if is_workspace else "rds", path, member)
    return LoadedTable(build_frame(converter.convert_vector(root)), origin)


def _read_decompressed(path: Path) -> bytes:
    """Return the file's content. rdata would decompress it too, but without a size limit."""
    with path.open("rb") as file:
        name = getattr(file_type(memoryview(file.read(16))), "name", "")
    content = io.BytesIO()
    with streams.open_bytes(path, name if name in streams.COMPRESSIONS.values() else "") as stream:
        streams.copy_bytes(stream, content)
    return content.getvalue()


class _Converter:
    def __init__(self, native_encoding: str) -> None:
        is_ascii = native_encoding.upper() in ("ANSI_X3.4-1968", "US-ASCII", "ASCII")
        self._native_encoding = "utf-8" if is_ascii else native_encoding

    def is_table(self, item: RObject) -> bool:
        return self.convert_vector(item, with_values=False).is_table()

    def iterate_members(self, item: RObject) -> Iterator[tuple[str, RObject]]:
        """Yield the named elements of a workspace or a list."""
        if item.info.type is RObjectType.VEC:
            names = self.convert_vector(item, with_values=False).get_attribute("names")
            yield from zip(names, item.value, strict=False)
        else:
            yield from self._iterate_pairs(item)

    def convert_vector(
        self, item: RObject, *, with_values: bool = True, is_list: bool = False
    ) -> RVector:
        """Convert a vector. A list's elements are skipped, unless `is_list` or in a data frame."""
        if item.info.type not in _TYPE_NAMES:
            return RVector(item.info.type.name.lower(), [], {})
        attributes = {
            name: self.convert_vector(value, is_list=name == "dimnames")
            for name, value in self._iterate_pairs(item.attributes)
            if name in ATTRIBUTES
        }
        vector = RVector(_TYPE_NAMES[item.info.type], [], attributes)
        if not with_values or vector.type == "complex":
            return vector
        if vector.type == "character":
            return vector._replace(values=[self._decode_string(text) for text in item.value])
        if vector.type != "list":
            return vector._replace(values=convert_to_floats(item.value))
        if is_list or vector.is_data_frame():
            return vector._replace(values=[self.convert_vector(element) for element in item.value])
        return vector

    def _iterate_pairs(self, pairs: RObject | None) -> Iterator[tuple[str, RObject]]:
        while pairs is not None and pairs.info.type is RObjectType.LIST:
            if pairs.tag is not None:
                symbol = pairs.tag.referenced_object or pairs.tag
                yield self._decode_string(symbol.value) or "", pairs.value[0]
            pairs = pairs.value[1]

    def _decode_string(self, text: RObject) -> str | None:
        if text.value is None:
            return None
        encoding = "utf-8" if text.info.gp & CharFlags.UTF8 else self._native_encoding
        encoding = "cp1252" if text.info.gp & CharFlags.LATIN1 else encoding
        return str(text.value, encoding, "backslashreplace")
