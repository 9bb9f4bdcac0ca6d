"""The PLY container: its header, and its elements as columns.

trimesh cannot read a binary file that mixes triangles and quads, which is what Blender writes.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.kernels import kernel

LONGEST_HEADER = 1 << 16
CUT_SHORT = "the file is cut short; export or copy it again"
_OLD_NAMES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_TYPES = {name: np.dtype(code) for name, code in (_OLD_NAMES | {"half": "f2", "double": "f8"}).items()}
_TYPES |= {dtype.name: dtype for dtype in (*_TYPES.values(), np.dtype("i8"), np.dtype("u8"))}
_TYPES |= {dtype.str[1:]: dtype for dtype in _TYPES.values()}
_ENCODINGS = ("ascii", "binary_little_endian", "binary_big_endian")


def number_type(name: str) -> np.dtype:
    if name.lower() not in _TYPES:
        raise InputError(f"it has a property of the type {name!r:.40}, where a plain number belongs; export it again")
    return _TYPES[name.lower()]


class Element(NamedTuple):
    rows: int
    properties: dict[str, str]  # name -> PLY type, such as "float" or "list uchar int"


class Column(NamedTuple):
    values: np.ndarray  # a list's items follow each other
    sizes: np.ndarray | None  # each row's number of items, for a list


@dataclass(frozen=True)
class Header:
    encoding: str
    elements: dict[str, Element]
    length: int

    @classmethod
    def of(cls, data: bytes) -> Self:
        start = data[:LONGEST_HEADER]
        if not re.match(rb"(?i)(\xef\xbb\xbf)?\s*ply", start):
            raise InputError("this is no PLY file, or its text is UTF-16; export it again")
        if not (found := re.search(rb"(?<=\s)end_header[ \t]*(\r?\n|\r)", start)):
            raise InputError(CUT_SHORT)
        encoding, elements = "", {}
        properties: dict[str, str] = {}
        for line in start[: found.start()].decode(errors="replace").splitlines():
            match line.split():
                case ["format", encoding, *_]:
                    pass
                case ["element", name, rows] if rows.isdecimal():
                    elements[name] = Element(int(rows), properties := {})
                case ["property", *kind, name] if kind:
                    properties[name] = " ".join(kind)
        if encoding.lower() not in _ENCODINGS:
            raise InputError("its header names no known format; export it again")
        return cls(encoding.lower(), elements, found.end())

    def rows(self, element: str) -> int:
        return self.elements[element].rows if element in self.elements else 0

    @property
    def has_faces(self) -> bool:
        return bool(self.rows("face") or self.rows("tristrips"))

    @property
    def byte_order(self) -> Literal["<", ">"]:
        return ">" if self.encoding == "binary_big_endian" else "<"


def read_columns(header: Header, data: bytes) -> dict[str, dict[str, Column]]:
    """Every element's properties by name. A text file is handled as one whose every value is one unit long."""
    text, body = header.encoding == "ascii", data[header.length :]
    numbers = _text_numbers(body) if text else np.empty(0)
    units = np.nan_to_num(numbers).clip(-1, 2**31).astype(np.int64) if text else np.frombuffer(body, np.uint8)
    elements, position = {}, 0
    for name, (rows, properties) in header.elements.items():
        kinds = [[number_type(word) for word in kind.removeprefix("list ").split()] for kind in properties.values()]
        widths = np.array([[len(kind) - 1, 1] for kind in kinds], np.int64).reshape(-1, 2)
        widths *= 1 if text else np.array([[kind[0].itemsize, kind[-1].itemsize] for kind in kinds], int).reshape(-1, 2)
        if rows * len(kinds) > len(units):
            raise InputError(CUT_SHORT)
        starts, sizes, position = _scan(units, position, rows if kinds else 0, widths, header.byte_order == ">")
        if position < 0:
            raise InputError(CUT_SHORT)
        columns = {}
        for label, kind, width, start, size in zip(properties, kinds, widths[:, 1], starts, sizes, strict=True):
            places = np.repeat(start - (np.cumsum(size) - size) * width, size) + np.arange(size.sum()) * width
            stored = kind[-1].newbyteorder(header.byte_order)
            source = numbers if text else np.ndarray(max(len(body) - width + 1, 0), stored, body, strides=(1,))
            columns[label] = Column(source[places].astype(kind[-1]), size if len(kind) > 1 else None)
        elements[name] = columns
    return elements


def _text_numbers(body: bytes) -> np.ndarray:
    try:
        return np.array(body.rstrip(b"\0\x1a").split(), float)
    except ValueError as error:
        raise InputError(f"a number is malformed ({error!s:.80}); export it again, with decimal points") from None


@kernel
def _scan(
    units: np.ndarray, position: int, rows: int, widths: np.ndarray, big_endian: bool
) -> tuple[np.ndarray, np.ndarray, int]:
    """Where each property of each row starts, its number of items, and the end, or -1 past the last unit.

    `widths` (N, 2) are the units of each property's count, 0 unless it is a list, and of one item.
    """
    starts, sizes = np.empty((len(widths), rows), np.int64), np.empty((len(widths), rows), np.int32)
    for row in range(rows):
        for column in range(len(widths)):
            counter, size = widths[column, 0], 0 if widths[column, 0] else 1
            if position + counter > len(units):
                return starts, sizes, -1
            for byte in range(counter):
                size = size * 256 + units[position + (byte if big_endian else counter - 1 - byte)]
            starts[column, row], sizes[column, row] = position + counter, size
            position += counter + size * widths[column, 1]
            if not 0 <= size <= min(len(units), 2**31 - 1) or position > len(units):
                return starts, sizes, -1
    return starts, sizes, position
