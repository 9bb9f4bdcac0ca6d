"""Shading with a model's normal maps."""

from __future__ import annotations

from typing import cast

import numpy as np

from facemap_core.base.kernels import kernel
from facemap_core.image.sampling import sample_bilinear
from facemap_core.mesh.geometry import interpolate
from facemap_core.mesh.tangents import tangents
from facemap_core.mesh.types import Model
from facemap_core.mesh.world import Surface, baked, instances
from facemap_core.render.camera import Camera
from facemap_core.render.shading import Decoded


class Bumps:
    """The faces of a model's Surface that have a normal map, and those maps."""

    def __init__(self, model: Model, surface: Surface, texture_size: int, decoded: Decoded) -> None:
        self.surface, self.decoded = surface, decoded
        self.rows = np.full(len(surface.triangles), -1, np.int32)  # each face's row of `uvs`
        uvs, start = [np.zeros((0, 3, 2), np.float32)], 0
        for mesh, instance in instances(model):
            for slot, material in enumerate(mesh.materials):
                texture = material.normal_texture
                if not texture or texture.uv not in mesh.corner_data:
                    continue
                if texture.image.data not in decoded:
                    decoded[texture.image.data] = texture.image.pixels_if_sound(texture_size)
                if decoded[texture.image.data] is not None:
                    faces = np.flatnonzero(mesh.face_materials == slot)
                    self.rows[start + faces] = sum(map(len, uvs)) + np.arange(len(faces))
                    uvs.append(mesh.corner_data[texture.uv][baked(mesh, instance).corners[faces]])
            start += len(mesh.triangles)
        self.uvs = np.concatenate(uvs)
        slots = np.unique(surface.face_materials[self.rows >= 0])
        self.textures = {slot: texture for slot in slots if (texture := surface.materials[slot].normal_texture)}

    def frames(self, posed: Surface) -> np.ndarray:
        """(3F, 9): the normal, tangent, bitangent's sign and UV at each mapped corner of the surface in a pose."""
        if not len(self.uvs):
            return np.zeros((0, 9), np.float32)
        faces = np.argsort(self.rows)[-len(self.uvs) :]
        normals = posed.normals[posed.corners[faces]]
        along = tangents(posed.points[posed.triangles[faces]], normals, self.uvs)
        return np.concatenate([normals, along, self.uvs], axis=2).reshape(-1, 9)

    def bend(
        self, normals: np.ndarray, frames: np.ndarray, triangle: np.ndarray, weights: np.ndarray, camera: Camera
    ) -> np.ndarray:
        """`normals`, as Renderer.normals gives them for these hits, with the maps applied."""
        bent = normals.copy()
        rows, corners = self.rows.take(triangle), np.arange(len(frames), dtype=np.int32).reshape(-1, 3)
        slots = np.where(rows < 0, -1, self.surface.face_materials.take(triangle))
        for slot, texture in self.textures.items():
            mine = np.flatnonzero(slots == slot)
            at = interpolate(frames, corners.take(rows.take(mine), axis=0), weights.take(mine, axis=0))
            texels = sample_bilinear(cast(np.ndarray, self.decoded[texture.image.data]), texture.address(at[:, 7:]))
            _bend(bent, mine, at, texels, float(texture.strength), np.ascontiguousarray(camera.axes, float))
        return bent


@kernel
def _bend(
    normals: np.ndarray, mine: np.ndarray, frames: np.ndarray, texels: np.ndarray, strength: float, axes: np.ndarray
) -> None:
    world = np.empty(3)
    for i in range(len(mine)):
        x, y = strength * (texels[i, 0] / 127.5 - 1), strength * (texels[i, 1] / 127.5 - 1) * frames[i, 6]
        z, row = texels[i, 2] / 127.5 - 1, mine[i]
        length = agreement = 0.0
        for k in range(3):
            u, v = (k + 1) % 3, (k + 2) % 3
            bitangent = frames[i, u] * frames[i, 3 + v] - frames[i, v] * frames[i, 3 + u]
            world[k] = x * frames[i, 3 + k] + y * bitangent + z * frames[i, k]
            length += world[k] * world[k]
            agreement += normals[row, k] * (
                axes[k, 0] * frames[i, 0] + axes[k, 1] * frames[i, 1] + axes[k, 2] * frames[i, 2]
            )
        scale = np.sign(agreement) / max(np.sqrt(length), 1e-30)
        for k in range(3):
            normals[row, k] = scale * (axes[k, 0] * world[0] + axes[k, 1] * world[1] + axes[k, 2] * world[2])
