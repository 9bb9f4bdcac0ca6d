"""The glTF container: JSON, buffer views and accessors.

Nothing is ever renumbered, because an extension that we do not know may refer to anything by index. Slots that an
edit frees are used again instead.
"""

from __future__ import annotations

import copy
import io
import json
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from facemap_core.formats.assets import Assets, place_image
from facemap_core.formats.gltf.buffers import data_uri, read_tree, read_views
from facemap_core.formats.gltf.schema import DTYPES, INSTANCING, WIDTHS, Json
from facemap_core.image.encoded import EncodedImage

VERTICES, INDICES = 34962, 34963
_COMPONENT_TYPES = {np.dtype(dtype): code for code, dtype in DTYPES.items()}
_TYPES = {width: name for name, width in WIDTHS.items() if name != "MAT2"}


@dataclass
class Document:
    tree: Json
    views: list[bytes] = field(default_factory=list)  # the bytes of each buffer view
    outside_images: dict[int, EncodedImage] = field(default_factory=dict)  # those that were files of their own
    free_accessors: list[int] = field(default_factory=list)
    free_views: list[int] = field(default_factory=list)
    images: dict[int, EncodedImage | None] = field(default_factory=dict)  # those asked for so far

    @classmethod
    def parse(cls, data: bytes, assets: Assets) -> Document:
        """Read .gltf or .glb bytes."""
        stream = io.BytesIO(data)
        document = cls(tree := read_tree(stream))
        blob = memoryview(data)[stream.tell() + 8 :] if data.startswith(b"glTF") else None
        document.views = read_views(tree, blob, assets)
        for index, image in enumerate(document.listed("images")):
            uri = image.get("uri", "data:")
            if not uri.startswith("data:") and (found := assets.image(assets.find(uri))):
                document.outside_images[index] = replace(found)  # images are told apart by identity
        return document

    def copy(self) -> Document:
        return Document(copy.deepcopy(self.tree), list(self.views), dict(self.outside_images), images=dict(self.images))

    def retire(self, *extensions: str) -> None:
        """Stop declaring extensions that nothing uses any more."""
        for kind in ("extensionsUsed", "extensionsRequired"):
            if names := [name for name in self.tree.pop(kind, []) if name not in extensions]:
                self.tree[kind] = names

    def listed(self, kind: str) -> list[Json]:
        return self.tree.get(kind, [])

    def append(self, kind: str, item: Json) -> int:
        self.tree.setdefault(kind, []).append(item)
        return len(self.tree[kind]) - 1

    def image(self, index: int) -> EncodedImage | None:
        """The same object each time, so that an image can be told by its identity."""
        if index not in self.images:
            self.images[index] = self._read_image(index)
        return self.images[index]

    def set_image(self, index: int, image: EncodedImage) -> None:
        """Put other bytes in an image's slot."""
        entry = self.tree["images"][index]
        entry.pop("uri", None)
        entry.pop("mimeType", None)
        view = entry.pop("bufferView", None)
        self.images[index] = image
        if view is None or view in set(_views_in(self.tree)):
            self.outside_images[index] = image
        else:
            self.views[view] = image.data
            entry |= {"bufferView": view, "mimeType": image.mime}

    def _read_image(self, index: int) -> EncodedImage | None:
        image = self.tree["images"][index]
        name = image.get("name") or f"texture{index}"
        if "bufferView" in image:
            return EncodedImage(name, self.views[image["bufferView"]])
        if image.get("uri", "").startswith("data:"):
            return EncodedImage(name, data_uri(image["uri"]))
        return self.outside_images.get(index)

    def read(self, index: int) -> np.ndarray:
        """An accessor as (count, width). Normalised integers become floats."""
        accessor = self.tree["accessors"][index]
        kind, count, width = accessor["componentType"], accessor["count"], WIDTHS[accessor["type"]]
        if "bufferView" in accessor:
            rows = self._rows(accessor, kind, count, width)
        else:
            rows = np.zeros((count, width), DTYPES[kind])
        if sparse := accessor.get("sparse"):
            where = self._rows(sparse["indices"], sparse["indices"]["componentType"], sparse["count"], 1)
            rows[where[:, 0]] = self._rows(sparse["values"], kind, sparse["count"], width)
        if accessor.get("normalized") and rows.dtype.kind != "f":
            return np.maximum(rows.astype(np.float32) / np.float32(np.iinfo(rows.dtype).max), -1)
        return rows

    def _rows(self, place: Json, kind: int, count: int, width: int) -> np.ndarray:
        dtype, view = np.dtype(DTYPES[kind]), place["bufferView"]
        stride = self.tree["bufferViews"][view].get("byteStride") or dtype.itemsize * width
        strides = (stride, dtype.itemsize)
        return np.ndarray((count, width), dtype, self.views[view], place.get("byteOffset", 0), strides).copy()

    def add_view(self, data: bytes, **properties: int) -> int:
        if not self.free_views:
            self.views.append(b"")
            self.free_views.append(self.append("bufferViews", {}))
        index = self.free_views.pop()
        self.tree["bufferViews"][index], self.views[index] = dict(properties), data
        return index

    def add_accessor(
        self, rows: np.ndarray, target: int | None = None, *, bounded: bool = False, sparse: bool = False
    ) -> int:
        """Store (count, width) rows. With `sparse`, rows of zeros are left out where that saves space."""
        accessor: Json = {
            "componentType": _COMPONENT_TYPES[rows.dtype],
            "count": len(rows),
            "type": _TYPES[rows.shape[1]],
        }
        if bounded:
            accessor |= {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()}
        filled = np.flatnonzero(rows.any(axis=1)) if sparse else None
        if filled is not None and len(filled) < 0.7 * len(rows):
            filled = filled if len(filled) else np.zeros(1, int)  # some importers need data behind every target
            where = filled.astype("u2" if len(rows) < 65536 else "u4")
            accessor["sparse"] = {
                "count": len(filled),
                "indices": {
                    "bufferView": self.add_view(where.tobytes()),
                    "componentType": _COMPONENT_TYPES[where.dtype],
                },
                "values": {"bufferView": self.add_view(rows[filled].tobytes())},
            }
        else:
            properties = {"target": target} if target else {}
            if target == VERTICES and (spare := -rows[0].nbytes % 4):
                rows = np.pad(rows, ((0, 0), (0, spare // rows.itemsize)))
                properties["byteStride"] = rows[0].nbytes
            accessor["bufferView"] = self.add_view(rows.tobytes(), **properties)
        if not self.free_accessors:
            return self.append("accessors", accessor)
        index = self.free_accessors.pop()
        self.tree["accessors"][index] = accessor
        return index

    def release(self, accessors: Iterable[int], other_views: Iterable[int] = ()) -> None:
        """Empty those of `accessors` and `other_views` that nothing uses, and the views that only they used."""
        unused = set(accessors) - set(self._accessors_in_use())
        views = {view for index in unused for view in _views_in(self.tree["accessors"][index])}
        for index in unused:
            self.tree["accessors"][index] = {"componentType": 5126, "count": 1, "type": "SCALAR"}
        views = views.union(other_views) - set(_views_in(self.tree))
        for view in views:
            self.tree["bufferViews"][view], self.views[view] = {}, bytes(4)
        self.free_accessors = sorted({*self.free_accessors, *unused}, reverse=True)
        self.free_views = sorted({*self.free_views, *views}, reverse=True)

    def _accessors_in_use(self) -> Iterator[int]:
        for mesh in self.listed("meshes"):
            for primitive in mesh["primitives"]:
                yield from primitive_accessors(primitive)
        yield from (skin.get("inverseBindMatrices", -1) for skin in self.listed("skins"))
        for animation in self.listed("animations"):
            yield from (sampler[end] for sampler in animation["samplers"] for end in ("input", "output"))
        for node in self.listed("nodes"):
            yield from node.get("extensions", {}).get(INSTANCING, {}).get("attributes", {}).values()

    def encode(self, path: Path) -> dict[Path, bytes]:
        """The files to write, binary unless `path` ends in .gltf. This uses the document up."""
        outputs: dict[Path, bytes] = {}
        binary = path.suffix.lower() != ".gltf"
        for index, image in self.outside_images.items():
            entry = self.tree["images"][index]
            if binary:
                entry.pop("uri", None)
                entry |= {"bufferView": self.add_view(image.data), "mimeType": image.mime}
            else:
                entry["uri"] = quote(place_image(path.parent, image, outputs))
        for kind, free in (("accessors", self.free_accessors), ("bufferViews", self.free_views)):
            spare = set(free)
            while len(self.listed(kind)) - 1 in spare:  # dropping the last slot renumbers nothing
                self.tree[kind].pop()
        blob = bytearray()
        for view, data in zip(self.listed("bufferViews"), self.views, strict=False):
            view |= {"buffer": 0, "byteOffset": len(blob), "byteLength": len(data)}
            blob += data
            blob += bytes(-len(blob) % 4)
        self.tree["buffers"] = [{"byteLength": len(blob)}]
        if not binary:
            self.tree["buffers"][0]["uri"] = quote(path.with_suffix(".bin").name)
            return outputs | {path.with_suffix(".bin"): bytes(blob), path: json.dumps(self.tree, indent=1).encode()}
        text = json.dumps(self.tree, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(blob), len(text), b"JSON")
        return {path: b"".join([header, text, struct.pack("<I4s", len(blob), b"BIN\0"), blob])}


def primitive_accessors(primitive: Json) -> Iterator[int]:
    for attributes in (primitive["attributes"], *primitive.get("targets", [])):
        yield from attributes.values()
    if "indices" in primitive:
        yield primitive["indices"]


def _views_in(item: Any) -> Iterator[int]:
    if isinstance(item, dict) and isinstance(item.get("bufferView"), int):
        yield item["bufferView"]
    for child in item.values() if isinstance(item, dict) else item:
        if isinstance(child, dict | list):
            yield from _views_in(child)
