"""A chromophore map as a PNG file, quickly."""

from __future__ import annotations

import struct
import zlib

import numpy as np

from facemap_core.image.texels import encode_texels


def encode_map(levels: np.ndarray) -> bytes:
    """(H, W) 16-bit levels. In a scan's maps the low byte is noise, and a map that would not halve is stored as it is.

    Deflating would be the slowest step of `skin maps`. OpenCV and Pillow are no faster at level 0: they still filter.
    """
    sample = levels[::64]
    if 2 * len(encode_texels(sample)[0]) < sample.nbytes:
        return encode_texels(levels)[0]
    height, width = levels.shape
    rows = np.zeros(height, [("filter", "u1"), ("levels", ">u2", (width,))])
    rows["levels"] = levels
    header, parts = struct.pack(">2I5B", width, height, 16, 0, 0, 0, 0), [b"\x89PNG\r\n\x1a\n"]
    for kind, data in ((b"IHDR", header), (b"IDAT", zlib.compress(rows.view(np.uint8).data, 0)), (b"IEND", b"")):
        parts += [struct.pack(">I4s", len(data), kind), data, struct.pack(">I", zlib.crc32(data, zlib.crc32(kind)))]
    return b"".join(parts)
