"""Loading and saving Gaussian splats by file name: 3DGS PLY, PlayCanvas's compressed PLY, and Niantic's SPZ.

In memory, splats have the axes of a PLY. An SPZ holds them half a turn about X from there, with Y up.
"""

from __future__ import annotations

import re
import struct
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from facemap_core.base.errors import InputError, naming
from facemap_core.base.files import PathLike, check_output, read_bytes, write_files
from facemap_core.formats import ply_elements, splat_ply
from facemap_core.mesh.gaussians import Gaussians
from facemap_core.mesh.geometry import unit

SPLAT_SUFFIXES = (".ply", ".spz")
_SPZ_LOG_SCALES = (-10, 5.9)


def holds_splats(path: Path) -> bool:
    """True for an SPZ, and for a PLY without faces, which can be nothing else that we read."""
    if path.suffix.lower() != ".ply":
        return path.suffix.lower() == ".spz"
    try:
        with path.open("rb") as stream:
            start = stream.read(ply_elements.LONGEST_HEADER)
    except OSError:
        return False  # the mesh reader says what is wrong
    return not re.search(rb"element face 0*[1-9]", start.partition(b"end_header")[0])


def load_splats(path: PathLike) -> Gaussians:
    """Read a 3DGS PLY, a compressed PLY or an SPZ file."""
    path = Path(path)
    with naming(path):
        if path.suffix.lower() not in SPLAT_SUFFIXES:
            raise InputError(f"cannot read splats from this kind of file; give one of {', '.join(SPLAT_SUFFIXES)}")
        data = read_bytes(path)
        return replace(_read_spz(path) if path.suffix.lower() == ".spz" else _read_ply(data), files=(path,))


def encode_splats(splats: Gaussians, path: Path, extra: Mapping[str, np.ndarray] | None = None) -> bytes:
    """The file that `path` names. Only a plain PLY can hold `extra` float properties."""
    check_output(path, splats.files, SPLAT_SUFFIXES)
    with naming(path):
        if not path.name.lower().endswith((".spz", ".compressed.ply")):
            return splat_ply.encode(splats, extra or {})
        if extra:
            raise InputError(f"a compressed file has no room for {', '.join(extra)}; write a plain .ply")
        import gsply

        return _encode_spz(splats) if path.suffix.lower() == ".spz" else gsply.compress_to_bytes(_to_gsply(splats))


def save_splats(splats: Gaussians, path: PathLike) -> None:
    """Write NAME.ply, NAME.compressed.ply or NAME.spz. The file that they were read from is never overwritten."""
    write_files({Path(path): encode_splats(splats, Path(path))}, splats.files)


def _read_ply(data: bytes) -> Gaussians:
    header = splat_ply.Header.of(data)
    if "chunk" not in header.elements:
        return splat_ply.read(header, data)
    import gsply

    header.check_length(data)
    if len(header.elements["chunk"].properties) != 18 or header.elements["chunk"].rows * 256 < header.splat_count:
        raise InputError("this kind of compressed PLY is not supported; convert it with `splat-transform`")
    return _from_gsply(gsply.decompress_from_bytes(data))


def _read_spz(path: Path) -> Gaussians:
    import gsply
    import zstandard

    try:
        loaded = gsply.read_spz(path)
    except (ValueError, LookupError, struct.error, zstandard.ZstdError):
        raise InputError("the file is cut short, damaged, or no SPZ of version 2 to 4; export it again") from None
    return _from_gsply(loaded).flipped()


def _encode_spz(splats: Gaussians) -> bytes:
    import gsply

    # Positions are 24-bit fixed point, and sizes have a fixed range. Past either, the format would silently clip.
    bits = min(int(np.floor(22.99 - np.log2(np.abs(splats.positions).max() + 1e-9))), 20)
    small, large = np.quantile(splats.log_scales.max(axis=1), [0.1, 0.99])
    if bits < 1 or small < max(_SPZ_LOG_SCALES[0], np.log(2.0**-bits)) or large > _SPZ_LOG_SCALES[1]:
        raise InputError("SPZ cannot hold splats of this size or this far from the origin; write a .ply, or use metres")
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "draft.spz")
        gsply.write_spz(draft, _to_gsply(splats.flipped()), fractional_bits=bits)
        return draft.read_bytes()


def _from_gsply(data: Any) -> Gaussians:
    harmonics = data.sh0[:, None]
    if data.shN is not None and data.shN.size:
        harmonics = np.concatenate([harmonics, data.shN], axis=1)
    return Gaussians.of(data.means, data.scales, data.quats, splat_ply.finite_logits(data.opacities), harmonics)


def _to_gsply(splats: Gaussians) -> Any:
    import gsply

    parts = splats.positions, splats.log_scales, unit(splats.rotations), splats.logits, splats.harmonics[:, 0]
    higher = np.ascontiguousarray(splats.harmonics[:, 1:]) if splats.degree else None
    means, scales, quats, opacities, sh0 = map(np.ascontiguousarray, parts)
    return gsply.GSData.from_arrays(means, scales, quats, opacities, sh0, higher, format="ply")
