"""The compact file of a quadtree, .fmqt. docs/texture.md gives the format."""

from __future__ import annotations

import struct
import zlib

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.image.texels import LARGEST_SIDE
from facemap_core.texturing.quadtree import LEAF, SPLIT, Quadtree

SUFFIX = ".fmqt"
VERSION = 1
_MAGIC = b"FMQT"
_HEADER = struct.Struct("<4sHBBIIII")  # magic, version, channels, type, width, height, nodes, leaves
_TYPES = [np.dtype(code) for code in ("<u1", "<u2", "<f2", "<f4")]


def encode_quadtree(tree: Quadtree) -> bytes:
    kind, channels = tree.colours.dtype, tree.colours.shape[1]
    words = tree.colours[_depth_first(tree)].view(f"<u{kind.itemsize}")
    words[1:] -= words[:-1].copy()
    words[:, 1:3] -= words[:, :1]
    planes = np.ascontiguousarray(words.view(np.uint8).T)
    packer = zlib.compressobj(strategy=zlib.Z_FILTERED)
    body = b"".join(packer.compress(part.tobytes()) + packer.flush(zlib.Z_BLOCK) for part in (tree.states, *planes))
    sizes = tree.width, tree.height, len(tree.states), tree.leaves
    return _HEADER.pack(_MAGIC, VERSION, channels, _TYPES.index(kind), *sizes) + body + packer.flush()


def decode_quadtree(data: bytes) -> Quadtree:
    if not data.startswith(_MAGIC) or len(data) < _HEADER.size:
        raise InputError("this is no quadtree file; give one that `texture --quadtree` wrote")
    _, version, channels, kind, width, height, nodes, leaves = _HEADER.unpack_from(data)
    if version != VERSION:
        raise InputError(f"its format is version {version}, and this program reads {VERSION}; update facemap3d")
    try:
        dtype, texels = _TYPES[kind], width * height
        if not (texels and max(width, height) <= LARGEST_SIDE and channels in (1, 3, 4) and 0 < leaves <= texels):
            raise ValueError("impossible sizes")
        length, unpacker = min(nodes, 4 * texels + 64) + leaves * channels * dtype.itemsize, zlib.decompressobj()
        body = np.frombuffer(unpacker.decompress(data[_HEADER.size :], length + 1), np.uint8)
        planes = body[nodes:].reshape(channels * dtype.itemsize, leaves)
        words = planes.T.copy().view(f"<u{dtype.itemsize}")
        words[:, 1:3] += words[:, :1]
        tree = Quadtree(width, height, body[:nodes], np.empty((leaves, channels), dtype))
        if not unpacker.eof or tree.states.max() > SPLIT or len(order := _depth_first(tree)) != leaves:
            raise ValueError("the counts do not add up")
        tree.colours[order] = np.cumsum(words, axis=0, dtype=words.dtype).view(dtype)
    except (ValueError, IndexError, zlib.error):
        raise InputError("the file is damaged or cut short; write it again") from None
    return tree


def _depth_first(tree: Quadtree) -> np.ndarray:
    """The leaves in Z order, in which each is mostly beside the one before, and like it in colour."""
    x, y, _ = tree.squares(LEAF).T
    codes = np.zeros(len(x), np.int32)
    for bit in range(LARGEST_SIDE.bit_length() - 1):
        codes |= (x & 1 << bit) << bit | (y & 1 << bit) << bit + 1
    return np.argsort(codes, kind="stable")
