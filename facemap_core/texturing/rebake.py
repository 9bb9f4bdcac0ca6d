"""Every map of a layout, drawn again at another size in new UVs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from facemap_core.base.kernels import parallel_map
from facemap_core.base.progress import Progress
from facemap_core.image.dither import dithered
from facemap_core.image.encoded import EncodedImage
from facemap_core.image.sampling import fill_outward
from facemap_core.image.texels import decode_texels, from_floats, resized, to_floats, with_depth
from facemap_core.mesh.corners import corner_values, with_corner_values
from facemap_core.mesh.material import REPEAT, Texture
from facemap_core.mesh.normals import with_normals
from facemap_core.mesh.types import Mesh
from facemap_core.texturing.baking import Shader, as_normal_map, bake, finish, samples_per_side
from facemap_core.texturing.charts import chart_numbers, home_shifts, signed_areas
from facemap_core.texturing.coverage import covered
from facemap_core.texturing.layouts import Layout, Use, on_faces, uvs_of
from facemap_core.texturing.lookup import Frames, Lookup
from facemap_core.texturing.normal_maps import shading_frames, tangents_for
from facemap_core.texturing.relayout import detail_map, relayout

_DETAIL_WEIGHTS = {"colour": 1.0, "normal": 0.3, "data": 0.1}
_MOST_OVERHANG = 0.1  # how far UVs may pass the image's edge before it counts as a repeating pattern
_FAINTEST = 1e-3  # keeps the colour of clear texels through premultiplication


@dataclass(frozen=True, eq=False)
class Rebaked:
    meshes: list[Mesh]
    texels: dict[EncodedImage, np.ndarray]
    pinned_because: str = ""  # why the UVs could not be moved, if so


def rebake(meshes: list[Mesh], layout: Layout, worth: list[np.ndarray], size: int, progress: Progress) -> Rebaked:
    """`worth` holds the importance of each face of each mesh."""
    sources = dict(zip(layout.images, parallel_map(decode_texels, layout.images), strict=True))
    old = uvs_of(layout.parts)
    repeats = all(use.texture.wrap == (REPEAT, REPEAT) for use in layout.uses)
    shifts = home_shifts(old) if repeats else np.zeros((len(old), 1, 2))
    if reason := _pinned_because(layout, old - shifts):
        return Rebaked(meshes, {i: _shrunk(sources[i], uses, size) for i, uses in layout.images.items()}, reason)
    progress("Laying out UVs", 0.1)
    detail = np.zeros(1)
    for image, uses in layout.images.items():
        height, width, _ = sources[image].shape
        if all(use.texture.wrap == (REPEAT, REPEAT) for use in uses) or np.abs(old - 0.5).max() <= 0.5:
            sources[image] = fill_outward(sources[image], covered(uvs_of(uses), width, height))
        role = uses[0].texture.role
        detail = detail + _DETAIL_WEIGHTS[role] * detail_map(
            with_depth(sources[image], role == "colour", np.uint8), size
        )
    rank = on_faces(layout.parts, worth)
    reduction = size / max(max(texels.shape[:2]) for texels in sources.values())
    chart = chart_numbers(old - shifts)
    new = relayout(old - shifts, chart, rank, detail, size, reduction).astype(np.float32).astype(float)
    rank = np.log(rank / np.maximum(np.abs(signed_areas(new)), 1e-12) + 1e-300)
    pieces = np.split(new + shifts, np.cumsum([len(part.faces) for part in layout.parts])[:-1])
    moved, frames = _moved(meshes, layout, pieces)
    for number, (image, uses) in enumerate(layout.images.items()):
        progress(f"Baking {image.name}", 0.4 + 0.6 * number / len(sources))
        sources[image] = _baked(sources[image], uses, old, new, chart, rank, size, frames)
    return Rebaked(moved, sources)


def _pinned_because(layout: Layout, uvs: np.ndarray) -> str:
    if not all(use.texture.movable for use in layout.uses):
        return "its material scrolls the UVs or takes a direction from them"
    parts = {(part.mesh, int(part.faces[0]), part.texture.uv): part for part in layout.parts}
    if not all(np.array_equal(u.uvs, parts[u.mesh, int(u.faces[0]), u.texture.uv].uvs) for u in layout.uses):
        return "the maps of its material are scaled or shifted differently"
    if np.abs(uvs - 0.5).max() > 0.5 + _MOST_OVERHANG:
        return "it repeats across the surface"
    if any(
        use.texture.transform is not None and not np.linalg.det(use.texture.transform[:, :2]) for use in layout.uses
    ):
        return "its texture transform has no area"
    return ""


def _moved(meshes: list[Mesh], layout: Layout, pieces: list[np.ndarray]) -> tuple[list[Mesh], list[Frames]]:
    """The meshes with their new UVs and tangents; and, if there is a normal map, the old frames and the new."""
    moved, before, after = list(meshes), [], []
    has_normal_map = any(use.texture.role == "normal" for use in layout.uses)
    for part, addresses in zip(layout.parts, pieces, strict=True):
        name, uvs = part.texture.uv, _unaddressed(part.texture, addresses).astype(np.float32)
        moved[part.mesh] = with_corner_values(moved[part.mesh], name, part.faces, uvs)
        has_tangents = (
            "tangent" in moved[part.mesh].corner_data and name == (part.material.normal_texture or part.texture).uv
        )
        if has_normal_map or has_tangents:
            shaded = with_normals(meshes[part.mesh])
            tangents = tangents_for(shaded, part.faces, uvs)
            before.append(shading_frames(shaded, part.faces, name))
            after.append(Frames.of(corner_values(shaded, "normal", part.faces), tangents))
        if has_tangents:
            moved[part.mesh] = with_corner_values(moved[part.mesh], "tangent", part.faces, tangents)
    return moved, [Frames.joined(before), Frames.joined(after)] if has_normal_map else []


def _unaddressed(texture: Texture, addresses: np.ndarray) -> np.ndarray:
    if texture.transform is None:
        return addresses
    return (addresses - texture.transform[:, 2]) @ np.linalg.inv(texture.transform[:, :2]).T


def _baked(
    texels: np.ndarray,
    uses: list[Use],
    old: np.ndarray,
    new: np.ndarray,
    chart: np.ndarray,
    rank: np.ndarray,
    size: int,
    frames: list[Frames],
) -> np.ndarray:
    texture, values = uses[0].texture, _filterable(texels, uses)
    limits = (values.min(), values.max()) if texels.dtype.kind == "f" else (0, 1)
    height, width = (min(side, 8 * size) for side in values.shape[:2])
    lookup = Lookup.of(resized(values, width, height), old, texture.wrap)
    lookup = lookup.filtered(new * size * samples_per_side(size), chart)
    shader: Shader = lookup
    if texture.role == "normal" and texels.shape[2] >= 3:

        def shader(triangle: np.ndarray, weights: np.ndarray) -> np.ndarray:
            found = lookup(triangle, weights)
            found[:, :3] = frames[1].encode(frames[0].decode(found, triangle, weights), triangle, weights)
            return found

    return _stored(np.clip(finish(*bake(new, size, shader, texels.shape[2], [rank])), *limits), uses, texels.dtype)


def _shrunk(texels: np.ndarray, uses: list[Use], size: int) -> np.ndarray:
    height, width, _ = texels.shape
    scale = min(size / max(width, height), 1)
    values = resized(_filterable(texels, uses), max(round(width * scale), 1), max(round(height * scale), 1))
    return _stored(values, uses, texels.dtype)


def _is_see_through(channels: int, uses: list[Use]) -> bool:
    return channels == 4 and any(u.texture is u.material.colour_texture and u.material.alpha != "OPAQUE" for u in uses)


def _filterable(texels: np.ndarray, uses: list[Use]) -> np.ndarray:
    values = to_floats(texels, uses[0].texture.role == "colour")
    if _is_see_through(values.shape[2], uses):
        values[..., 3] = np.maximum(values[..., 3], _FAINTEST)
        values[..., :3] *= values[..., 3:]
    return values


def _stored(values: np.ndarray, uses: list[Use], dtype: np.dtype) -> np.ndarray:
    role = uses[0].texture.role
    if _is_see_through(values.shape[2], uses):
        values[..., :3] /= np.maximum(values[..., 3:], 1e-9)
        values[..., 3] *= values[..., 3] > 1.5 * _FAINTEST
    if role == "normal" and values.shape[2] >= 3:
        values = as_normal_map(values)
    if role == "colour" and dtype == np.uint8:
        return dithered(from_floats(values, True, np.uint16))
    return from_floats(values, role == "colour", dtype)
