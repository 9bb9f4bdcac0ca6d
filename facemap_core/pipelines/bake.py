"""The step of `decimate` that bakes the source's shading into normal maps on a LOD."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.progress import Progress, silent, span
from facemap_core.formats.retexture import with_normal_maps
from facemap_core.image.encoded import EncodedImage
from facemap_core.image.texels import decode_texels, encode_texels, from_floats, to_floats
from facemap_core.mesh.corners import corner_values, with_corner_values
from facemap_core.mesh.geometry import areas
from facemap_core.mesh.material import Material, Texture
from facemap_core.mesh.normals import with_normals
from facemap_core.mesh.tiles import one_tile_each, tile_numbers
from facemap_core.mesh.types import Mesh, Model
from facemap_core.mesh.world import baked
from facemap_core.texturing.charts import home_shifts, shared_texels, signed_areas
from facemap_core.texturing.coverage import covered
from facemap_core.texturing.normal_maps import Detail, Target, bake_normal_map, tangents_for
from facemap_core.texturing.unwrap import unwrap

_SMALLEST_MAP = 128
_MOST_SHARED = 0.2  # of a layout's surface that may lie on texels that other surface uses too


@dataclass(frozen=True, eq=False)
class _Part:
    """The faces of one material slot of one mesh of the LOD."""

    mesh: int
    slot: int
    faces: np.ndarray
    material: Material
    positions: np.ndarray  # (T, 3, 3) in the world
    areas: np.ndarray


def bake_chain(source: Model, lods: list[Model], size: int, progress: Progress) -> list[Model]:
    steps = [span(progress, number / len(lods), (number + 1) / len(lods)) for number in range(len(lods))]
    return [bake_normals(source, lod, size, step) for lod, step in zip(lods, steps, strict=True)]


def bake_normals(source: Model, lod: Model, size: int = 2048, progress: Progress = silent) -> Model:
    """`lod` with tangents and with normal maps, at most `size` pixels wide, that make it shade like `source`.

    The two have the same meshes and material slots. The LOD's UVs are used if it has any that do not repeat or
    overlap much. Otherwise it is unwrapped, into a further set of UVs where the first is taken.
    """
    sources, meshes = [with_normals(mesh) for mesh in source.meshes], [with_normals(mesh) for mesh in lod.meshes]
    tiled = any(texture.tiles for mesh in meshes for material in mesh.materials for texture in material.textures)
    if tiled:
        sources, meshes = _tile_by_tile(sources, meshes)
    decode = cache(_normal_texels)
    groups = _sharing_a_map(meshes)
    largest = max(sum(part.areas.sum() for part in parts) for parts in groups)
    maps: dict[Material, Texture] = {}
    for number, parts in enumerate(groups):
        progress("Baking normals", number / len(groups))
        side = _side(parts, largest, size)
        name, uvs, overlapping = _layout(meshes, parts, side)
        frames = [_set_tangents(meshes, part, name) for part in parts]
        if uvs is None:
            continue
        target = Target(
            np.concatenate([meshes[part.mesh].points[meshes[part.mesh].triangles[part.faces]] for part in parts]),
            np.concatenate([corner_values(meshes[part.mesh], "normal", part.faces) for part in parts]),
            np.concatenate(frames),
            uvs,
            np.repeat(np.arange(len(parts)), [len(part.faces) for part in parts]),
        )
        details = []
        for part in parts:
            mesh = sources[part.mesh]
            faces = np.flatnonzero(mesh.face_materials == part.slot)
            faces = faces if len(faces) else np.arange(len(mesh.triangles))
            details.append(Detail(mesh, faces, part.material.normal_texture, decode))
        texels = from_floats(bake_normal_map(target, details, side, overlapping), False, np.uint8)
        label = re.sub(r"\W+", "_", parts[0].material.name or meshes[parts[0].mesh].name).strip("_") or "baked"
        image = EncodedImage(f"{label}_{lod.triangle_count}_normal.png", encode_texels(texels)[0])
        maps |= dict.fromkeys((part.material for part in parts), Texture(image, name, role="normal"))
    if tiled and all(texture.uv == "uv0" for texture in maps.values()):
        meshes, maps = _tiles_joined(lod, meshes, maps)
    return with_normal_maps(replace(lod, meshes=tuple(meshes)), maps)


def _set_tangents(meshes: list[Mesh], part: _Part, uv: str) -> np.ndarray:
    mesh = meshes[part.mesh]
    tangents = tangents_for(mesh, part.faces, corner_values(mesh, uv, part.faces))
    meshes[part.mesh] = with_corner_values(mesh, "tangent", part.faces, tangents)
    return tangents


def _normal_texels(image: EncodedImage) -> np.ndarray:
    values = to_floats(decode_texels(image), False)
    if values.shape[2] < 3:
        raise InputError(f"the normal map {image.name} is grey; convert it from heights to normals, or remove it")
    return values


def _tile_by_tile(sources: list[Mesh], meshes: list[Mesh]) -> tuple[list[Mesh], list[Mesh]]:
    """Both with a material for each UDIM tile, in the same slots."""
    matched = []
    meshes = [one_tile_each(mesh) for mesh in meshes]
    for source, mesh in zip(map(one_tile_each, sources), meshes, strict=True):
        slots = {material.name: slot for slot, material in enumerate(mesh.materials)}
        renumbered = np.array([slots.get(material.name, 0) for material in source.materials])[source.face_materials]
        matched.append(replace(source, materials=mesh.materials, face_data={"material": renumbered}))
    return matched, meshes


def _tiles_joined(
    lod: Model, meshes: list[Mesh], maps: dict[Material, Texture]
) -> tuple[list[Mesh], dict[Material, Texture]]:
    """The meshes with the LOD's own materials again, and the maps of their tiles as UDIM textures."""
    joined: dict[Material, Texture] = {}
    for whole, split in zip(lod.meshes, meshes, strict=True):
        numbers = tile_numbers(split)
        for slot, face in zip(*np.unique(split.face_materials, return_index=True), strict=True):
            material, texture = whole.materials[whole.face_materials[face]], maps.get(split.materials[slot])
            if texture is None:
                continue
            if material is not split.materials[slot]:
                tiles = joined.get(material, texture).tiles | {int(numbers[face]): texture.image}
                texture = replace(texture, image=tiles[min(tiles)], tiles=tiles)
            joined[material] = texture
    pairs = zip(lod.meshes, meshes, strict=True)
    return [replace(split, materials=whole.materials, face_data=whole.face_data) for whole, split in pairs], joined


def _sharing_a_map(meshes: list[Mesh]) -> list[list[_Part]]:
    """A material has one normal map, and shares it with those that have the same colour texture."""
    groups: dict[object, list[_Part]] = defaultdict(list)
    for number, mesh in enumerate(meshes):
        points = baked(mesh).points
        for slot in np.unique(mesh.face_materials).tolist():
            faces, material = np.flatnonzero(mesh.face_materials == slot), mesh.materials[slot]
            triangles = mesh.triangles[faces]
            part = _Part(number, slot, faces, material, points[triangles], areas(points, triangles))
            groups[material.colour_texture.image if material.colour_texture else material].append(part)
    return list(groups.values())


def _side(parts: list[_Part], largest_area: float, size: int) -> int:
    """Small parts with a material of their own get smaller maps, though at least as many texels to the metre."""
    if any(part.material.normal_texture for part in parts):
        return size
    area = sum(part.areas.sum() for part in parts)
    while size // 2 >= _SMALLEST_MAP and area * 4 <= largest_area:
        size, area = size // 2, area * 4
    return size


def _layout(meshes: list[Mesh], parts: list[_Part], side: int) -> tuple[str, np.ndarray | None, bool]:
    """The set of UVs to bake in, its values, and whether they overlap. A new set is added to `meshes`.

    Hair cards and lashes, which repeat one see-through picture, get no values: they keep the shading they have.
    """
    surface = np.concatenate([part.areas for part in parts])
    if all("uv0" in meshes[part.mesh].corner_data for part in parts):
        uvs = np.concatenate([corner_values(meshes[part.mesh], "uv0", part.faces) for part in parts]).astype(float)
        uvs -= home_shifts(uvs)
        shared = np.unique(shared_texels(uvs))
        unusable = (np.abs(uvs - 0.5) > 0.52).any(axis=(1, 2)) | (signed_areas(uvs) == 0)
        unusable[shared] = True
        if surface[unusable].sum() <= _MOST_SHARED * surface.sum() and covered(uvs, 64, 64).mean() > 0.02:
            return "uv0", uvs, len(shared) > 0
        if all(part.material.alpha != "OPAQUE" and part.material.colour_texture for part in parts):
            return "uv0", None, True
    fresh = unwrap(np.concatenate([part.positions for part in parts]), side)
    if fresh is None:
        raise InputError(f"the LOD has too many pieces for a normal map of {side} pixels; raise --bake-size")
    count = max(_sets_in_use(meshes[part.mesh], part.faces) for part in parts)
    pieces = np.split(fresh.astype(np.float32), np.cumsum([len(part.faces) for part in parts])[:-1])
    for part, piece in zip(parts, pieces, strict=True):
        for number in range(count + 1):
            if number == count or f"uv{number}" not in meshes[part.mesh].corner_data:
                meshes[part.mesh] = with_corner_values(meshes[part.mesh], f"uv{number}", part.faces, piece)
    return f"uv{count}", fresh, False


def _sets_in_use(mesh: Mesh, faces: np.ndarray) -> int:
    """A set that is all zero on these faces, as one made for other faces is, is free."""
    names = [name for name in mesh.corner_data if re.fullmatch(r"uv\d+", name)]
    return max((int(name[2:]) + 1 for name in names if corner_values(mesh, name, faces).any()), default=0)
