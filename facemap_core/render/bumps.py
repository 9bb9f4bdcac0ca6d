"""Shading with a model's normal maps."""

from __future__ import annotations

import numpy as np

from facemap_core.image.sampling import sample_bilinear
from facemap_core.mesh.geometry import interpolate, unit
from facemap_core.mesh.tangents import tangents
from facemap_core.mesh.types import Model
from facemap_core.mesh.world import Surface, baked, instances
from facemap_core.render.camera import Camera


class Bumps:
    """The faces of a model's Surface that have a normal map, and those maps."""

    def __init__(self, model: Model, surface: Surface, texture_size: int) -> None:
        self.surface = surface
        self.rows = np.full(len(surface.triangles), -1, np.int32)  # each face's row of `uvs`
        uvs, start = [np.zeros((0, 3, 2), np.float32)], 0
        for mesh, instance in instances(model):
            for slot, material in enumerate(mesh.materials):
                texture = material.normal_texture
                if texture and texture.uv in mesh.corner_data and texture.image.preview is not None:
                    faces = np.flatnonzero(mesh.face_materials == slot)
                    self.rows[start + faces] = sum(map(len, uvs)) + np.arange(len(faces))
                    uvs.append(mesh.corner_data[texture.uv][baked(mesh, instance).corners[faces]])
            start += len(mesh.triangles)
        self.uvs = np.concatenate(uvs)
        slots = np.unique(surface.face_materials[self.rows >= 0])
        self.textures = {slot: texture for slot in slots if (texture := surface.materials[slot].normal_texture)}
        images = {texture.image for texture in self.textures.values()}
        self.vectors = {image: image.pixels(texture_size)[..., :3] / np.float32(127.5) - 1 for image in images}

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
        for slot, texture in self.textures.items():
            mine = np.flatnonzero((self.surface.face_materials[triangle] == slot) & (self.rows[triangle] >= 0))
            at = interpolate(frames, 3 * self.rows[triangle[mine], None] + np.arange(3), weights[mine])
            normal, tangent, sign, uv = np.split(at, [3, 6, 7], axis=1)
            x, y, z = np.split(sample_bilinear(self.vectors[texture.image], texture.address(uv)), 3, axis=1)
            world = texture.strength * (x * tangent + y * sign * np.cross(normal, tangent)) + z * normal
            side = np.sign(np.einsum("ij,ij->i", normal, normals[mine] @ camera.axes))
            bent[mine] = side[:, None] * unit(world) @ camera.axes.T
        return bent
