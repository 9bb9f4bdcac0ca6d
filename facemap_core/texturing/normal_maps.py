"""Baking the shading of a detailed mesh into normal maps for a simpler one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.corners import corner_values
from facemap_core.mesh.geometry import interpolate, unit
from facemap_core.mesh.material import Texture
from facemap_core.mesh.tangents import tangents
from facemap_core.mesh.types import Mesh
from facemap_core.texturing.baking import as_normal_map, bake, finish
from facemap_core.texturing.lookup import Frames, Lookup
from facemap_core.texturing.projection import Projector


def tangents_for(mesh: Mesh, faces: np.ndarray, uvs: np.ndarray) -> np.ndarray:
    return tangents(mesh.points[mesh.triangles[faces]], corner_values(mesh, "normal", faces), uvs)


def shading_frames(mesh: Mesh, faces: np.ndarray, uv: str) -> Frames:
    """The frames that a viewer shades with: the mesh's own tangents if it has any, and otherwise MikkTSpace's."""
    normals = corner_values(mesh, "normal", faces)
    if "tangent" in mesh.corner_data and mesh.corner_data["tangent"].shape[1] == 4:
        return Frames.of(normals, corner_values(mesh, "tangent", faces))
    return Frames.of(normals, tangents_for(mesh, faces, corner_values(mesh, uv, faces)))


class Detail:
    """The faces of one material of a source mesh, and their shading."""

    def __init__(
        self, mesh: Mesh, faces: np.ndarray, texture: Texture | None, decode: Callable[[EncodedImage], np.ndarray]
    ) -> None:
        self.projector = Projector(mesh.points[mesh.triangles[faces]])
        self.normals, self.corners = mesh.corner_data["normal"], mesh.corners[faces]
        self.texture = texture if texture and texture.uv in mesh.corner_data else None
        if self.texture:
            uvs = self.texture.address(corner_values(mesh, self.texture.uv, faces))
            self.lookup = Lookup.of(decode(self.texture.image), uvs, self.texture.wrap)
            self.frames = shading_frames(mesh, faces, self.texture.uv)

    def normals_along(self, points: np.ndarray, directions: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """The shading normal where each line meets the faces; NaN where it does not."""
        found, weights = self.projector.project(points, directions, reach)
        triangle = np.maximum(found, 0)
        if self.texture:
            normals = self.frames.decode(self.lookup(triangle, weights), triangle, weights, self.texture.strength)
        else:
            normals = interpolate(self.normals, self.corners.take(triangle, axis=0), weights)
        normals[found < 0] = np.nan
        return normals


@dataclass(frozen=True, eq=False)
class Target:
    """Triangles that share one normal map. Each array has a row for each triangle."""

    positions: np.ndarray
    normals: np.ndarray
    tangents: np.ndarray
    uvs: np.ndarray  # within the unit square
    detail: np.ndarray  # which Detail it stands for


def bake_normal_map(target: Target, details: list[Detail], size: int, overlapping: bool) -> np.ndarray:
    """(size, size, 3) floats. Where triangles share texels, as mirrored ones do, their normals are averaged."""
    frames = Frames.of(target.normals, target.tangents)
    corners = np.arange(3 * len(target.uvs), dtype=np.int32).reshape(-1, 3)
    positions, normals = target.positions.reshape(-1, 3), unit(target.normals).reshape(-1, 3)
    lengths = np.linalg.norm(target.positions - np.roll(target.positions, 1, axis=1), axis=2).max(axis=1)
    reach = np.maximum(lengths, np.median(lengths)) / 2
    facing = np.cross(*(target.positions[:, 1:] - target.positions[:, :1]).transpose(1, 0, 2))
    if np.einsum("ti,tci->", facing, target.normals) < 0:  # wound against its normals, and so is its source
        normals = -normals

    def shader(triangle: np.ndarray, weights: np.ndarray) -> np.ndarray:
        rows, owner = corners.take(triangle, axis=0), target.detail[triangle]
        points, directions = interpolate(positions, rows, weights), interpolate(normals, rows, weights)
        wanted = np.empty_like(points)
        for number in np.flatnonzero(np.bincount(owner)):
            mine = np.flatnonzero(owner == number) if len(details) > 1 else slice(None)
            wanted[mine] = details[number].normals_along(points[mine], directions[mine], reach[triangle[mine]])
        return frames.encode(wanted, triangle, weights)

    order = np.arange(len(target.uvs), dtype=float)
    means, support = bake(target.uvs, size, shader, 3, [order, -order] if overlapping else [order])
    return as_normal_map(finish(means, support)) if support.any() else np.full_like(means, (0.5, 0.5, 1))
