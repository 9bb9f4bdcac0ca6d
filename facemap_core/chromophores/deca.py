"""The .mat file that DECA's demo writes with `--saveMat True --useTex True`."""

from __future__ import annotations

import io
import zlib
from dataclasses import dataclass

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.chromophores.shading import harmonics
from facemap_core.chromophores.unwrap import Unwrapped, bare_skin
from facemap_core.image.colour import to_linear

_NAMES = ("albedo", "uv_texture", "uv_detail_normals", "uv_texture_gt")
_AGAIN = "run DECA again with --saveMat True --useTex True"


@dataclass(frozen=True, eq=False)
class Deca:
    """In FLAME's UV layout, and in linear light."""

    maps: Unwrapped
    albedo: np.ndarray
    shading: np.ndarray
    light: np.ndarray  # (9, 3), for sRGB values, which DECA shades without decoding them


def read_deca(data: bytes) -> Deca:
    from scipy.io.matlab import MatReadError, loadmat

    try:
        arrays = loadmat(io.BytesIO(data), variable_names=_NAMES)
    except (MatReadError, OSError, ValueError, TypeError, IndexError, NotImplementedError, zlib.error):
        raise InputError(f"this is no MATLAB 5 file, or it is damaged; {_AGAIN}") from None
    albedo, shaded, normals, photo = (_image(arrays, name) for name in _NAMES)
    # Outside the face, DECA fills the unwrapped photograph with its own rendering.
    covered = np.abs(photo - shaded).max(axis=2) > 1e-6
    if covered.mean() < 0.05:
        raise InputError("its uv_texture_gt holds no photograph; run DECA again with --extractTex True")
    basis = harmonics(normals[covered]).astype(float)
    solved = [np.linalg.lstsq(basis * albedo[covered][:, [c]], shaded[covered][:, c], rcond=None)[0] for c in range(3)]
    light = np.column_stack(solved)
    rendered = to_linear(albedo * (harmonics(normals) @ light)).astype(np.float32)
    albedo, photo = to_linear(albedo.clip(0.01, 1)), to_linear(photo.clip(0, 1))
    # Lips, brows and eyes are where DECA's own albedo departs from its skin.
    plain = np.abs(np.log(albedo / np.median(albedo[covered], axis=0))).max(axis=2) < 0.3
    maps = Unwrapped(photo, normals, covered, bare_skin(photo, covered & plain))
    return Deca(maps, albedo, np.maximum(rendered / albedo, 0.02), light)


def _image(arrays: dict[str, np.ndarray], name: str) -> np.ndarray:
    if name not in arrays:
        raise InputError(f"it has no {name}; {_AGAIN}")
    values = np.squeeze(arrays[name])
    fits = values.ndim == 3 and len(values) == 3 and values.shape == np.squeeze(arrays["albedo"]).shape
    if not (fits and values.dtype.kind == "f" and np.isfinite(values).all()):
        raise InputError(f"its {name} is not a (3, S, S) array of finite numbers; {_AGAIN}")
    return np.ascontiguousarray(np.moveaxis(values, 0, -1), np.float32)
