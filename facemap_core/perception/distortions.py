"""The distortions, and their six levels. Lengths are those of studio space, so a level means the same on any head."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from facemap_core.mesh.geometry import point_normals, unit
from facemap_core.mesh.weld import unique_rows
from facemap_core.mesh.world import Surface
from facemap_core.perception.block_compression import block_compressed
from facemap_core.perception.studio import Look

# From faint to strong. The ends of simplify, smooth, jpeg, mip and splats are the paper's.
LEVELS: dict[str, tuple[Any, ...]] = {
    "simplify": (0.3, 0.21, 0.15, 0.1, 0.07, 0.05),  # the share of triangles kept
    "quantise": (12, 11, 10, 9, 8, 7),  # bits for each coordinate
    "smooth": (0.05, 0.08, 0.13, 0.2, 0.32, 0.5),  # λ
    "noise": (0.08, 0.13, 0.2, 0.32, 0.5, 0.8),  # the deviation along the normal, in millimetres
    "jpeg": (90, 50, 30, 20, 10, 5),  # the quality factor
    "basis": (512, 256, 128, 64, 32, 16),  # entries in each codebook
    "mip": (256, 169, 111, 74, 49, 32),  # texels along the longer side
    "splats": (131072, 65536, 32768, 16384, 4096, 1024),
}
REFERENCE_SPLATS = 262144

_QUANTISED_SPAN = 0.3  # a head's size
_PASSES, _AT_EDGE = 20, 0.0025  # finer meshes get more passes of smoothing, for the same blur
_MOST_PASSES = 2000
_NOISE_CELL = 0.003


def quantise(look: Look, bits: int, seed: int) -> Look:
    step = _QUANTISED_SPAN / 2**bits
    return _moved(look, np.round(look.surface.points / step) * step)


def noise(look: Look, millimetres: float, seed: int) -> Look:
    """The noise is a field in space, so that its grain does not shrink with the triangles."""
    from scipy import ndimage

    points, triangles = look.surface.points, look.surface.triangles
    lattice = np.random.default_rng(seed).normal(size=(64, 64, 64))
    heights = ndimage.map_coordinates(lattice, points.T / _NOISE_CELL, mode="grid-wrap", prefilter=False)
    heights *= millimetres / 1000 / np.sqrt(np.mean(heights**2))
    return _moved(look, points + heights[:, None] * point_normals(points, triangles))


def smooth(look: Look, strength: float, seed: int) -> Look:
    """Each pass moves every point this share of the way to the mean of its neighbours. Open edges stay."""
    from scipy import sparse

    points, triangles = look.surface.points, look.surface.triangles
    start, end = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    first, edge = unique_rows(np.minimum(start, end), np.maximum(start, end))
    start, end, border = start[first], end[first], np.bincount(edge) == 1
    links = sparse.csr_array(
        (np.ones(2 * len(start), "f4"), (np.r_[start, end], np.r_[end, start])), (len(points),) * 2
    )
    length = max(float(np.median(np.linalg.norm(points[start] - points[end], axis=1))), 1e-9)
    passes = min(_PASSES * (_AT_EDGE / length) ** 2, _MOST_PASSES)
    pull = np.full(len(points), strength * passes / np.ceil(passes), np.float32)
    pull[start[border]] = pull[end[border]] = 0
    step = sparse.diags_array(1 - pull) + sparse.diags_array(pull / links.sum(axis=1)) @ links
    for _ in range(int(np.ceil(passes))):
        points = step @ points
    return _moved(look, points)


def jpeg(look: Look, quality: int, seed: int) -> Look:
    def compressed(rgb: np.ndarray) -> np.ndarray:
        data = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        return cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)

    return _repainted(look, compressed)


def basis(look: Look, entries: int, seed: int) -> Look:
    return _repainted(look, lambda rgb: block_compressed(rgb, entries, entries, seed))


def mip(look: Look, side: int, seed: int) -> Look:
    def reduced(rgb: np.ndarray) -> np.ndarray:
        size = np.array(rgb.shape[1::-1])
        fewer = np.maximum(size * min(side, size.max()) // size.max(), 1)
        small = cv2.resize(rgb, fewer.tolist(), interpolation=cv2.INTER_AREA)
        return cv2.resize(small, size.tolist(), interpolation=cv2.INTER_LINEAR)

    return _repainted(look, reduced)


OF_TEXTURE = {"jpeg": jpeg, "basis": basis, "mip": mip}
FUNCTIONS: dict[str, Callable[..., Look]] = {"quantise": quantise, "noise": noise, "smooth": smooth, **OF_TEXTURE}
"""All but simplify and splats, which are tasks of their own."""


def _moved(look: Look, points: np.ndarray) -> Look:
    """The shading normals turn as the surface does, so that a faint level looks like the reference, creases and all."""
    s: Surface = look.surface
    points = points.astype(np.float32)
    turns = np.zeros_like(s.normals)
    before, after = point_normals(s.points, s.triangles), point_normals(points, s.triangles)
    turns[s.corners] = ((after - before) * after.any(axis=1, keepdims=True))[s.triangles]
    return replace(look, surface=replace(s, points=points, normals=unit(s.normals + turns)))


def _repainted(look: Look, change: Callable[[np.ndarray], np.ndarray]) -> Look:
    """The colour textures changed, but not their alpha."""
    pixels = dict(look.pixels)
    for image in look.colour_images:
        rgba = cv2.cvtColor(change(cv2.cvtColor(pixels[image], cv2.COLOR_RGBA2RGB)), cv2.COLOR_RGB2RGBA)
        rgba[..., 3] = pixels[image][..., 3]
        pixels[image] = rgba
    return replace(look, pixels=pixels)
