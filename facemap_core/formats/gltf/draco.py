"""Primitives that Draco compressed, as plain accessors."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.optional import codec
from facemap_core.formats.gltf.document import INDICES, VERTICES, Document, primitive_accessors
from facemap_core.formats.gltf.primitives import TRIANGLES, index_column
from facemap_core.formats.gltf.schema import DRACO, DTYPES, WIDTHS, Json
from facemap_core.mesh.types import check_triangle_count

_DAMAGED = "its Draco data is damaged; compress it again"


def unpack_draco(document: Document) -> None:
    primitives = [primitive for mesh in document.listed("meshes") for primitive in mesh["primitives"]]
    if packed := [primitive for primitive in primitives if DRACO in primitive.get("extensions", {})]:
        accessors = [accessor for primitive in packed for accessor in primitive_accessors(primitive)]
        views = [primitive["extensions"][DRACO]["bufferView"] for primitive in packed]
        check_triangle_count(sum(_declared_triangles(document.views[view]) for view in views))
        for primitive, view in zip(packed, views, strict=True):
            _unpack(document, primitive, _decoded(document.views[view]))
        document.release(accessors, views)
    document.retire(DRACO)


def _decoded(data: bytes) -> Any:
    draco = codec("DracoPy", "glTF compressed with Draco")
    try:
        return draco.decode(data)
    except (draco.FileTypeException, ValueError, RuntimeError):
        raise InputError(_DAMAGED) from None


def _unpack(document: Document, primitive: Json, decoded: Any) -> None:
    for name, number in primitive["extensions"].pop(DRACO)["attributes"].items():
        if name not in primitive["attributes"]:
            continue
        accessor = document.tree["accessors"][primitive["attributes"][name]]
        if not (attribute := decoded.get_attribute_by_unique_id(number)) or attribute["data"] is None:
            raise InputError(_DAMAGED)
        rows = np.asarray(attribute["data"]).astype(DTYPES[accessor["componentType"]])
        rows = rows.reshape(len(rows), WIDTHS[accessor["type"]])
        primitive["attributes"][name] = index = document.add_accessor(rows, VERTICES, bounded=name == "POSITION")
        if accessor.get("normalized"):
            document.tree["accessors"][index]["normalized"] = True
    if len(faces := getattr(decoded, "faces", ())):
        indices = index_column(np.asarray(faces))
        primitive |= {"indices": document.add_accessor(indices, INDICES), "mode": TRIANGLES}
    if not primitive["extensions"]:
        del primitive["extensions"]


def _declared_triangles(data: bytes) -> int:
    """From the stream's own header, as the decoder allocates whatever that asks for."""
    if len(data) < 12 or data[:5] != b"DRACO":
        raise InputError(_DAMAGED)
    is_mesh, is_edgebreaker, has_metadata = data[7] == 1, data[8] == 1, data[10] & 0x80
    stream = io.BytesIO(data)
    stream.seek(11)
    if has_metadata:
        for _ in range(_varint(stream)):
            _varint(stream)  # which attribute
            _skip_metadata(stream)
        _skip_metadata(stream)
    if not is_mesh:
        return int.from_bytes(stream.read(4), "little") // 3
    if data[5:7] != b"\2\2":
        raise InputError("its Draco data is not of version 2.2, as glTF asks; compress it again")
    stream.read(is_edgebreaker)
    first, second = _varint(stream), _varint(stream)
    vertices, triangles = (first, second) if is_edgebreaker else (second, first)
    return max(triangles, vertices // 3)


def _skip_metadata(stream: io.BytesIO) -> None:
    """Named values, and then named groups of the same."""
    for _ in range(_varint(stream)):
        stream.read(stream.read(1)[0])
        stream.read(_varint(stream))
    for _ in range(_varint(stream)):
        stream.read(stream.read(1)[0])
        _skip_metadata(stream)


def _varint(stream: io.BytesIO) -> int:
    number = 0
    for shift in range(0, 35, 7):
        byte = stream.read(1)[0]
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number
    raise InputError(_DAMAGED)
