"""The values per corner whose change a viewer would notice, each scaled to count like a change of normal."""

from __future__ import annotations

import zlib

import cv2
import numpy as np

from facemap_core.image.encoded import EncodedImage
from facemap_core.image.sampling import sample_bilinear
from facemap_core.mesh.geometry import turn
from facemap_core.mesh.types import Mesh
from facemap_core.mesh.weld import used_rows

MOTION_WIDTH = 6
_KEY_GAIN = 5.0  # per feature size of offset
_BONE_GAIN = 1.0
_COLOUR_GAIN = 1.5
_TEXTURE_GAIN = 4.0
_PLAIN_TEXTURE = 0.5  # even a plain colour texture has other maps on the same UVs
_UNKNOWN_TEXTURE = 3.0
_SLOPE_MAP_SIZE = 512


def motion(mesh: Mesh, to_world: np.ndarray, feature_size: float) -> np.ndarray:
    """(P, MOTION_WIDTH): all shape keys and bone weights, mixed at random into a few columns.

    A random projection keeps squared errors on average, so this stands for the error in every pose at a fixed cost.
    """
    mixed = np.zeros((len(mesh.points), MOTION_WIDTH), np.float32)
    for key in mesh.shape_keys:
        mixed += turn(to_world, key.offsets) @ (_mixer(key.name, 3) * np.float32(_KEY_GAIN / feature_size))
    if mesh.skin:
        # A bent joint bulges even where its weights are linear, and their squares see that.
        for power in (1, 2):
            bones = _mixer(f"bones{power}", int(mesh.skin.joints.max(initial=0)) + 1) * np.float32(_BONE_GAIN)
            mixed += np.einsum("pn,pnk->pk", mesh.skin.weights**power, bones[mesh.skin.joints])
    return mixed


def _mixer(name: str, rows: int) -> np.ndarray:
    random = np.random.default_rng(zlib.crc32(name.encode(errors="replace")))
    mixer = random.standard_normal((rows, MOTION_WIDTH))
    return (mixer / np.linalg.norm(mixer, axis=1, keepdims=True)).astype(np.float32)


def main_uvs(mesh: Mesh) -> str | None:
    """The UV set that most of the mesh's colour comes through."""
    used = [material.colour_texture.uv for material in mesh.materials if material.colour_texture]
    return next((name for name in (*used, "uv0") if name in mesh.corner_data), None)


def other_values(mesh: Mesh) -> list[np.ndarray]:
    """Colours and further UV sets, by corner row."""
    colours = [
        _COLOUR_GAIN * np.sqrt(np.maximum(v, 0)) for name, v in mesh.corner_data.items() if name.startswith("color")
    ]
    return colours + [v for name, v in mesh.corner_data.items() if name.startswith("uv") and name != main_uvs(mesh)]


def uv_weights(
    mesh: Mesh, rows: np.ndarray, slots: np.ndarray, slopes: dict[EncodedImage, np.ndarray | None]
) -> np.ndarray:
    """The squared change of colour per unit of UV at corner `rows`, whose materials are `slots`."""
    name = main_uvs(mesh)
    steepness = np.full(len(rows), _UNKNOWN_TEXTURE, np.float32)
    for slot in used_rows(slots, len(mesh.materials))[0]:
        material, mine = mesh.materials[slot], slots == slot
        texture = material.colour_texture or material.normal_texture
        if name is None or texture is None or texture.uv != name:
            continue
        if texture.image not in slopes:
            slopes[texture.image] = _slope_map(texture.image)
        if (slope := slopes[texture.image]) is not None:
            tiling = 1 if texture.transform is None else np.linalg.norm(texture.transform[:, :2], 2)
            found = sample_bilinear(slope, texture.address(mesh.corner_data[name][rows[mine]]))[:, 0]
            steepness[mine] = _TEXTURE_GAIN * tiling * found + _PLAIN_TEXTURE
    return steepness**2


def _slope_map(image: EncodedImage) -> np.ndarray | None:
    if image.preview is None:
        return None
    size = _SLOPE_MAP_SIZE
    small = cv2.resize(image.preview, (size, size), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    small = small[..., :3] * (small[..., 3:] if small[..., 3].any() else 1)  # single hairs need not line up
    squares = sum(cv2.Sobel(small, -1, dx, 1 - dx, scale=size / 8) ** 2 for dx in (0, 1))
    slope = np.sqrt(squares @ np.array([0.3, 0.5, 0.2], np.float32))
    return cv2.GaussianBlur(slope, (0, 0), size / 256)[..., None]
