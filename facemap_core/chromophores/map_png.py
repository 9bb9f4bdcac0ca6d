"""A chromophore map as a PNG file, quickly."""

from __future__ import annotations

import io
import struct
import zlib

import numpy as np

from facemap_core.image.texels import encode_texels

_BAND = 32  # rows at a time, as copies of a whole map cost more in fresh memory than in work


def encode_map(levels: np.ndarray) -> bytes:
    """(H, W) 16-bit levels. In a scan's maps the low byte is noise, and a map that would not halve is stored as it is.

    Deflating would be the slowest step of `skin maps`. OpenCV and Pillow are no faster at level 0: they still filter.
    """
    sample = levels[::64]
    if 2 * len(encode_texels(sample)[0]) < sample.nbytes:
        return encode_texels(levels)[0]
    (height, width), stream, deflate = levels.shape, io.BytesIO(), zlib.compressobj(0)

    def chunk(kind: bytes, data: bytes) -> None:
        stream.writelines((struct.pack(">I4s", len(data), kind), data, struct.pack(">I", zlib.crc32(kind + data))))

    stream.write(b"\x89PNG\r\n\x1a\n")
    chunk(b"IHDR", struct.pack(">2I5B", width, height, 16, 0, 0, 0, 0))
    for band in np.split(levels, range(_BAND, height, _BAND)):
        rows = np.zeros(len(band), [("filter", "u1"), ("levels", ">u2", (width,))])
        rows["levels"] = band
        chunk(b"IDAT", deflate.compress(rows.tobytes()))
    chunk(b"IDAT", deflate.flush())
    chunk(b"IEND", b"")
    return stream.getvalue()
