"""Loading and saving Gaussian splats by file name: 3DGS PLY, PlayCanvas's compressed PLY, and Niantic's SPZ.

In memory, splats have the axes of a PLY. An SPZ holds them half a turn about X from there, with Y up.
"""

from __future__ import annotations

import gzip
import io
import struct
import tempfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from facemap_core.base.errors import InputError, naming
from facemap_core.base.files import PathLike, check_output, read_bytes, write_files
from facemap_core.base.optional import codec
from facemap_core.base.suffixes import SPLAT_SUFFIXES
from facemap_core.formats import ply_elements, splat_ply
from facemap_core.formats.reading import reading
from facemap_core.mesh.gaussians import Gaussians, check_splat_count
from facemap_core.mesh.geometry import unit

_SPZ_LOG_SCALES = (-10, 5.9)
_SPZ_LONGEST_SPLAT = 100  # bytes


def holds_splats(path: Path) -> bool:
    """True for an SPZ, and for a PLY without faces, which can be nothing else that we read."""
    if path.suffix.lower() != ".ply":
        return path.suffix.lower() == ".spz"
    try:
        return not _header(path).has_faces
    except (OSError, InputError):
        return False  # the mesh reader says what is wrong


def _header(path: Path) -> splat_ply.Header:
    with path.open("rb") as stream:
        return splat_ply.Header.of(stream.read(ply_elements.LONGEST_HEADER))


def load_splats(path: PathLike) -> Gaussians:
    """Read a 3DGS PLY, a compressed PLY or an SPZ file."""
    path = Path(path)
    with naming(path):
        if path.suffix.lower() not in SPLAT_SUFFIXES:
            raise InputError(f"cannot read splats from this kind of file; give one of {', '.join(SPLAT_SUFFIXES)}")
        is_spz = path.suffix.lower() == ".spz"
        with reading(path):
            if not is_spz and path.stat().st_size:
                check_splat_count(_header(path).splat_count)
            data = read_bytes(path)
            return replace(_read_spz(path, data) if is_spz else _read_ply(data), files=(path,))


def encode_splats(splats: Gaussians, path: Path, extra: Mapping[str, np.ndarray] | None = None) -> bytes:
    """The file that `path` names. Only a plain PLY can hold `extra` float properties."""
    check_output(path, splats.files, SPLAT_SUFFIXES)
    with naming(path):
        if not path.name.lower().endswith((".spz", ".compressed.ply")):
            return splat_ply.encode(splats, extra or {})
        if extra:
            raise InputError(f"a compressed file has no room for {', '.join(extra)}; write a plain .ply")
        return _encode_spz(splats) if path.suffix.lower() == ".spz" else _gsply().compress_to_bytes(_to_gsply(splats))


def save_splats(splats: Gaussians, path: PathLike) -> None:
    """Write NAME.ply, NAME.compressed.ply or NAME.spz. The file that they were read from is never overwritten."""
    write_files({Path(path): encode_splats(splats, Path(path))}, splats.files)


def _read_ply(data: bytes) -> Gaussians:
    header = splat_ply.Header.of(data)
    if "chunk" not in header.elements:
        return splat_ply.read(header, data)
    header.check_length(data)
    if len(header.elements["chunk"].properties) != 18 or header.elements["chunk"].rows * 256 < header.splat_count:
        raise InputError("this kind of compressed PLY is not supported; convert it with `splat-transform`")
    return _from_gsply(_gsply().decompress_from_bytes(data))


def _read_spz(path: Path, data: bytes) -> Gaussians:
    gsply = _gsply()
    import zstandard

    try:
        _check_spz_size(data)
        loaded = gsply.read_spz(path)
    except InputError:
        raise
    except (ValueError, LookupError, EOFError, gzip.BadGzipFile, struct.error, zlib.error, zstandard.ZstdError):
        raise InputError("the file is cut short, damaged, or no SPZ of version 2 to 4; export it again") from None
    return _from_gsply(loaded).flipped()


def _check_spz_size(data: bytes) -> None:
    """gsply unpacks a file before it looks at the count, and trusts the sizes that the compressed frames give."""
    import zstandard

    zipped = data.startswith(b"\x1f\x8b")
    stream = gzip.GzipFile(fileobj=io.BytesIO(data)) if zipped else io.BytesIO(data)
    magic, count, streams = struct.unpack("<4s4xI3xB", stream.read(16))
    if magic != b"NGSP":
        raise ValueError("no SPZ")
    check_splat_count(count)
    most = _SPZ_LONGEST_SPLAT * count + (1 << 16)
    if zipped:
        sizes = [stream.seek(most + 1)]
    else:
        (table,) = struct.unpack("<I", stream.read(4))
        starts = np.cumsum([table + 16 * streams, *np.frombuffer(data, "<i8", 2 * streams, table)[:-2:2]])
        sizes = [zstandard.frame_content_size(data[start : start + 32]) for start in starts]
    if max(sizes) > most:
        raise ValueError("longer than its splats")


def _gsply() -> Any:
    return codec("gsply", "a compressed splat file")


def _encode_spz(splats: Gaussians) -> bytes:
    # Positions are 24-bit fixed point, and sizes have a fixed range. Past either, the format would silently clip.
    bits = min(int(np.floor(22.99 - np.log2(np.abs(splats.positions).max() + 1e-9))), 20)
    small, large = np.quantile(splats.log_scales.max(axis=1), [0.1, 0.99])
    if bits < 1 or small < max(_SPZ_LOG_SCALES[0], np.log(2.0**-bits)) or large > _SPZ_LOG_SCALES[1]:
        raise InputError("SPZ cannot hold splats of this size or this far from the origin; write a .ply, or use metres")
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "draft.spz")
        _gsply().write_spz(draft, _to_gsply(splats.flipped()), fractional_bits=bits)
        return draft.read_bytes()


def _from_gsply(data: Any) -> Gaussians:
    harmonics = data.sh0[:, None]
    if data.shN is not None and data.shN.size:
        harmonics = np.concatenate([harmonics, data.shN], axis=1)
    return Gaussians.of(data.means, data.scales, data.quats, splat_ply.finite_logits(data.opacities), harmonics)


def _to_gsply(splats: Gaussians) -> Any:
    parts = splats.positions, splats.log_scales, unit(splats.rotations), splats.logits, splats.harmonics[:, 0]
    higher = np.ascontiguousarray(splats.harmonics[:, 1:]) if splats.degree else None
    means, scales, quats, opacities, sh0 = map(np.ascontiguousarray, parts)
    return _gsply().GSData.from_arrays(means, scales, quats, opacities, sh0, higher, format="ply")
