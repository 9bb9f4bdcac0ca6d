"""Values on a surface, drawn as images in its UV layouts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from facemap_core.image.sampling import fill_outward
from facemap_core.mesh.geometry import interpolate, mean_over_corners
from facemap_core.mesh.world import Surface
from facemap_core.render.raster import rasterise_uvs


def uv_maps(surface: Surface, values: np.ndarray, size: int) -> Iterator[tuple[str, np.ndarray]]:
    """A name and an image of per-point `values` for each layout, the one with most area of high values first.

    Materials with the same colour texture share a layout; any other has its own.
    """
    slots: dict[object, list[int]] = defaultdict(list)
    for slot, material in enumerate(surface.materials):
        slots[material.colour_texture.image if material.colour_texture else material].append(slot)
    layouts = [np.flatnonzero(np.isin(surface.face_materials, group)) for group in slots.values()]
    worth = surface.areas * mean_over_corners(values, surface.triangles) ** 4
    for faces in sorted(layouts, key=lambda faces: -worth[faces].sum()):
        if (image := uv_map(surface, faces, values, size, size)) is not None:
            yield surface.materials[surface.face_materials[faces[0]]].name, image


def uv_map(surface: Surface, faces: np.ndarray, values: np.ndarray, width: int, height: int) -> np.ndarray | None:
    """Per-point `values` over `faces`, padded outward; the highest shows where islands overlap. None without UVs."""
    uvs = surface.uvs[surface.corners[faces]]
    uvs = (uvs - np.floor(uvs.mean(axis=1, keepdims=True))).reshape(-1, 2)  # textures repeat
    corners, at_corners = np.arange(len(uvs)).reshape(-1, 3), values[surface.triangles[faces]].ravel()
    fragments = rasterise_uvs(uvs, corners, width, height, rank=at_corners)
    if not fragments.covered.any():
        return None
    triangle, weights = fragments.hits
    image = fragments.picture(interpolate(at_corners[:, None], corners[triangle], weights))[..., 0]
    return fill_outward(image, fragments.covered)
