"""From a glTF file's bytes to its JSON and the plain bytes of its buffer views."""

from __future__ import annotations

import base64
import io
import json
import struct
from functools import cache
from pathlib import Path
from typing import BinaryIO

from facemap_core.base.errors import InputError
from facemap_core.base.limits import check_file_size
from facemap_core.base.optional import codec
from facemap_core.formats.assets import TRUSTED, Assets
from facemap_core.formats.gltf.schema import MESHOPT, Json, check_tree

_CUT_SHORT = "the file is cut short; export or copy it again"
_BUFFER_SUFFIXES = (".bin", ".glbin", ".glbuf")
_BEST_MESHOPT_RATIO = 1100  # of all-zero rows, 1024


def read_tree(stream: BinaryIO) -> Json:
    """The checked JSON of a .gltf or a .glb. The stream is left at the end of it."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    if not (start := stream.read(20)).startswith(b"glTF"):
        text = start + stream.read()
    elif size < 20 or size < max(lengths := struct.unpack_from("<II", start, 8)):
        raise InputError(_CUT_SHORT)
    elif start[4] == 1:
        raise InputError("this is glTF 1; convert it to glTF 2")
    else:
        text = stream.read(lengths[1]).rstrip(b"\0")
    try:
        return check_tree(json.loads(text))
    except UnicodeDecodeError:
        raise InputError("its text is not UTF-8, as glTF must be; save or export it again") from None
    except json.JSONDecodeError as error:
        raise InputError(f"it is damaged or cut short at line {error.lineno} of its JSON; export it again") from None


def read_views(tree: Json, blob: memoryview | None, assets: Assets) -> list[bytes]:
    """Views that meshopt compressed are unpacked, and lose the extension."""
    read_file = cache(assets.read)

    @cache
    def buffer(index: int) -> memoryview:
        uri = tree["buffers"][index].get("uri")
        if uri is None:
            return blob if blob is not None and not index else memoryview(b"")
        return memoryview(data_uri(uri) if uri.startswith("data:") else read_file(_buffer_file(uri, assets)))

    def stored(place: Json) -> bytes:
        data = bytes(buffer(place["buffer"])[place.get("byteOffset", 0) :][: place["byteLength"]])
        if len(data) != place["byteLength"]:
            raise InputError(_CUT_SHORT)
        return data

    views = tree.get("bufferViews", [])
    packings = [_take_packing(view) for view in views]
    places = [*views, *filter(None, packings)]
    check_file_size(sum(place["byteLength"] for place in places), "unpacked, it")
    return [
        _unpacked(stored(packing), packing, view["byteLength"]) if packing else stored(view)
        for view, packing in zip(views, packings, strict=True)
    ]


def data_uri(uri: str) -> bytes:
    return base64.b64decode(uri.partition(",")[2])


def _buffer_file(uri: str, assets: Assets) -> Path:
    if (path := assets.find(uri)) is None:
        also = f", or list its folder in {TRUSTED}" if uri in assets.foreign else ""
        raise InputError(f"its buffer {uri!r:.200} is not in its folder; put it there{also}")
    # Any file would pass for a buffer and be copied to the output, so its name must say that it is one. A link may
    # lead into a store that names files by their hash.
    real = path.resolve()
    is_hash = len(real.name) >= 30 and set(real.name) <= set("0123456789abcdef")
    if path.suffix.lower() not in _BUFFER_SUFFIXES or not (real.suffix.lower() in _BUFFER_SUFFIXES or is_hash):
        raise InputError(f"its buffer {uri!r:.200} is no .bin file; export it again, or as a .glb")
    return path


def _take_packing(view: Json) -> Json | None:
    extensions = view.pop("extensions", {})
    packings = [extensions.pop(name) for name in MESHOPT if name in extensions]
    if extensions:
        view["extensions"] = extensions
    return packings[0] if packings else None


def _unpacked(data: bytes, packing: Json, length: int) -> bytes:
    count, stride = packing["count"], packing["byteStride"]
    meshopt = codec("meshopt", "glTF compressed with meshopt")
    try:
        if not count * stride == length <= _BEST_MESHOPT_RATIO * len(data):
            raise ValueError("the sizes do not add up")
        return meshopt.decode_gltf_buffer(data, count, stride, packing["mode"], packing.get("filter")).tobytes()
    except (ValueError, RuntimeError):
        raise InputError("its meshopt data is damaged; compress it again") from None
