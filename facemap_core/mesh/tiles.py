"""UDIM materials as ordinary ones."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from facemap_core.mesh.material import FIRST_TILE, Texture
from facemap_core.mesh.types import Mesh
from facemap_core.mesh.weld import unique_rows


def one_tile_each(mesh: Mesh) -> Mesh:
    """The mesh with a material for each UDIM tile in use. Textures repeat, so the UVs can stay where they are."""
    tiled = np.array([any(texture.tiles for texture in material.textures) for material in mesh.materials])
    if not tiled.any() or "uv0" not in mesh.corner_data:
        return mesh
    tile = np.where(tiled[mesh.face_materials], tile_numbers(mesh), 0)
    first, slots = unique_rows(mesh.face_materials, tile)
    materials = []
    for slot, number in zip(mesh.face_materials[first], tile[first].tolist(), strict=True):
        material = mesh.materials[slot]
        if tiled[slot]:
            material = replace(material.with_textures(partial(_on_tile, number)), name=f"{material.name}.{number}")
        materials.append(material)
    return replace(mesh, materials=tuple(materials), face_data=mesh.face_data | {"material": slots})


def tile_numbers(mesh: Mesh) -> np.ndarray:
    """The UDIM tile of each triangle."""
    u, v = mesh.corner_data["uv0"][mesh.corners].mean(axis=1).T
    return (FIRST_TILE + np.floor(u) + 10 * np.floor(1 - v)).astype(np.int32)


def _on_tile(number: int, texture: Texture) -> Texture | None:
    if not texture.tiles:
        return texture
    return replace(texture, image=texture.tiles[number], tiles={}) if number in texture.tiles else None
