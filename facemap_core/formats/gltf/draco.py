"""Primitives that Draco compressed, as plain accessors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from facemap_core.base.codecs import codec
from facemap_core.base.errors import InputError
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
    """From the header of bitstream 2.2, which glTF prescribes: the decoder allocates whatever that asks for."""
    if len(data) < 12 or data[:5] != b"DRACO":
        raise InputError(_DAMAGED)
    is_mesh, is_edgebreaker, has_metadata = data[7] == 1, data[8] == 1, data[10] & 0x80
    if not is_mesh:
        return int.from_bytes(data[11:15], "little") // 3 * (not has_metadata)
    if has_metadata or data[5:7] != b"\2\2":
        return 0
    numbers = _varints(data[11 + is_edgebreaker : 32])
    first, second = next(numbers, 0), next(numbers, 0)
    vertices, triangles = (first, second) if is_edgebreaker else (second, first)
    return max(triangles, vertices // 3)


def _varints(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield number
            number = shift = 0
