"""Models in world space: placed, skinned, posed, and merged into one surface."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from facemap_core.mesh.corners import corner_values, with_corner_values
from facemap_core.mesh.geometry import areas, bounding_sphere, islands, normal_matrix, transform, turn, unit
from facemap_core.mesh.material import Material
from facemap_core.mesh.normals import with_normals
from facemap_core.mesh.tiles import one_tile_each
from facemap_core.mesh.types import Mesh, Model
from facemap_core.mesh.weld import split_vertices

Pose = Mapping[str, float]
"""Shape key values by name."""


def to_world(mesh: Mesh, instance: int = 0) -> np.ndarray:
    """From the mesh's space to the world: one (4, 4) matrix, or (P, 4, 4) where a skin moves the points apart."""
    skin = mesh.skin
    if skin is None or skin.matrices is None:
        return mesh.placements[instance]
    used = skin.matrices[np.unique(skin.joints[skin.weights > 0])] if skin.weights.any() else skin.matrices[:1]
    if np.allclose(used, used[0], rtol=0, atol=1e-5 * np.abs(used[0, :3, :3]).max()):
        return used[0]
    total = skin.weights.sum(axis=1, keepdims=True)
    shares = np.where(total > 0, skin.weights / np.maximum(total, 1e-30), np.eye(1, skin.weights.shape[1]))
    return np.einsum("pn,pnij->pij", shares, skin.matrices[skin.joints])


def is_mirrored(matrix: np.ndarray) -> bool:
    return bool(np.linalg.det(matrix.reshape(-1, 4, 4)[0, :3, :3]) < 0)


def corner_points(mesh: Mesh) -> np.ndarray:
    """For each row of the corner data, a point that uses it."""
    points = np.zeros(max(map(len, mesh.corner_data.values()), default=len(mesh.points)), np.int32)
    points[mesh.corners] = mesh.triangles
    return points


def posed_points(mesh: Mesh, pose: Pose) -> np.ndarray:
    moves = [np.float32(pose[key.name]) * key.offsets for key in mesh.shape_keys if pose.get(key.name)]
    return sum(moves, mesh.points)


def baked(mesh: Mesh, instance: int = 0, pose: Pose | None = None) -> Mesh:
    """One instance as a static mesh in world space, for formats and analysis that know no rigs."""
    matrix = to_world(mesh, instance)
    data = {name: values for name, values in mesh.corner_data.items() if name != "tangent"}
    if "normal" in data:
        for key in mesh.shape_keys:
            if pose and pose.get(key.name) and "normal" in key.corner_offsets:
                data["normal"] = data["normal"] + np.float32(pose[key.name]) * key.corner_offsets["normal"]
        carry = normal_matrix(matrix)
        data["normal"] = unit(turn(carry if carry.ndim == 2 else carry[corner_points(mesh)], data["normal"]))
    order = slice(None, None, -1 if is_mirrored(matrix) else 1)
    return replace(
        mesh,
        points=transform(matrix, posed_points(mesh, pose or {})),
        triangles=mesh.triangles[:, order],
        corners=mesh.corners[:, order],
        corner_data=data,
        shape_keys=(),
        skin=None,
        placements=np.eye(4),
    )


def instances(model: Model) -> list[tuple[Mesh, int]]:
    return [(mesh, instance) for mesh in model.meshes for instance in range(len(mesh.placements))]


def world_points(model: Model, pose: Pose | None = None) -> np.ndarray:
    """The `points` of the model's Surface in a pose, without building the rest of it."""
    return np.concatenate([transform(to_world(m, i), posed_points(m, pose or {})) for m, i in instances(model)])


def per_mesh(model: Model, values: np.ndarray) -> list[np.ndarray]:
    """Split one value per Surface point into one array per mesh. Instances share their largest value."""
    sizes = [len(mesh.points) * len(mesh.placements) for mesh in model.meshes]
    parts = np.split(values, np.cumsum(sizes)[:-1])
    return [part.reshape(len(mesh.placements), -1).max(axis=0) for mesh, part in zip(model.meshes, parts, strict=True)]


def per_surface_point(model: Model, values: list[np.ndarray]) -> np.ndarray:
    """The reverse of `per_mesh`."""
    return np.concatenate([part for mesh, part in zip(model.meshes, values, strict=True) for _ in mesh.placements])


@dataclass(frozen=True, eq=False)
class Surface:
    """Everything in a model as one static world-space mesh: meshes in order, and each one's instances in order."""

    points: np.ndarray  # (P, 3)
    triangles: np.ndarray  # (T, 3) rows of points
    corners: np.ndarray  # (T, 3) rows of normals, uvs and colours
    normals: np.ndarray  # (R, 3)
    uvs: np.ndarray  # (R, 2), ready to address the material's colour texture
    colours: np.ndarray | None  # (R, 4) linear
    face_materials: np.ndarray  # (T,)
    materials: tuple[Material, ...]

    @classmethod
    def of(cls, model: Model, pose: Pose | None = None) -> Surface:
        meshes = [_with_colour_uvs(with_normals(baked(one_tile_each(mesh), i, pose))) for mesh, i in instances(model)]

        def joined(name: str, sizes: list[int]) -> np.ndarray:
            starts = np.cumsum([0, *sizes[:-1]])
            parts = [getattr(mesh, name) + np.int32(start) for mesh, start in zip(meshes, starts, strict=True)]
            return np.concatenate(parts).astype(np.int32, copy=False)

        coloured = any("color0" in mesh.corner_data for mesh in meshes)
        return cls(
            points=np.concatenate([mesh.points for mesh in meshes]),
            triangles=joined("triangles", [len(mesh.points) for mesh in meshes]),
            corners=joined("corners", [len(mesh.corner_data["normal"]) for mesh in meshes]),
            normals=np.concatenate([mesh.corner_data["normal"] for mesh in meshes]),
            uvs=np.concatenate([mesh.corner_data["uv0"] for mesh in meshes]),
            colours=np.concatenate([rgba_colours(mesh) for mesh in meshes]) if coloured else None,
            face_materials=joined("face_materials", [len(mesh.materials) for mesh in meshes]),
            materials=tuple(material for mesh in meshes for material in mesh.materials),
        )

    @cached_property
    def sphere(self) -> tuple[np.ndarray, float]:
        """Centre and radius around the points that triangles use, less a few far ones, as of a floor."""
        used = np.zeros(len(self.points), bool)
        used[self.triangles] = True
        points = self.points if used.all() else self.points[used]
        whole, probes = bounding_sphere(points), points[:: len(points) // 5000 + 1]
        middle = np.median(probes, axis=0)
        reach = 3 * np.quantile(np.linalg.norm(probes - middle, axis=1), 0.998)
        if not 0 < reach < whole[1]:
            return whole
        return bounding_sphere(points[np.linalg.norm(points - middle, axis=1) <= reach])

    @cached_property
    def areas(self) -> np.ndarray:
        return areas(self.points, self.triangles)

    @cached_property
    def islands(self) -> np.ndarray:
        """For each point, a label that only its connected piece has."""
        return islands(self.triangles, len(self.points))


def rgba_colours(mesh: Mesh) -> np.ndarray:
    """The first colour attribute with alpha, or white, for each row of the corner data."""
    colours = np.ones((len(next(iter(mesh.corner_data.values()))), 4), np.float32)
    if (own := mesh.corner_data.get("color0")) is not None:
        colours[:, : own.shape[1]] = own
    return colours


def with_plain_uvs(mesh: Mesh) -> Mesh:
    """For formats that have one set of UVs and no texture transforms. Quantised glTF always has a transform."""
    if "uv0" not in mesh.corner_data or not any(material.textures for material in mesh.materials):
        return mesh
    uvs = corner_values(mesh, "uv0", np.arange(len(mesh.triangles)))
    moved = False
    for slot, material in enumerate(mesh.materials):
        for texture in material.textures[:1]:
            if texture.uv in mesh.corner_data and (texture.uv != "uv0" or texture.transform is not None):
                faces, moved = np.flatnonzero(mesh.face_materials == slot), True
                uvs[faces] = texture.address(corner_values(mesh, texture.uv, faces)[..., :2])
    return with_corner_values(mesh, "uv0", np.arange(len(uvs)), uvs) if moved else mesh


def _with_colour_uvs(mesh: Mesh) -> Mesh:
    """The mesh with "uv0" set to whatever addresses each face's colour texture."""
    data = {name: values for name, values in mesh.corner_data.items() if name in ("normal", "color0", "uv0")}
    data.setdefault("uv0", np.zeros((len(data["normal"]), 2), np.float32))
    textures = [material.colour_texture for material in mesh.materials]
    if all(texture is None or (texture.uv == "uv0" and texture.transform is None) for texture in textures):
        return replace(mesh, corner_data=data)
    parts, corners, start = [], np.empty_like(mesh.corners), 0
    for slot, texture in enumerate(textures):
        faces = np.flatnonzero(mesh.face_materials == slot)
        _, rows, vertices = split_vertices(mesh, faces)
        parts.append({name: values[rows] for name, values in data.items()})
        if texture and texture.uv in mesh.corner_data:
            parts[-1]["uv0"] = texture.address(mesh.corner_data[texture.uv][rows])
        corners[faces] = vertices + start
        start += len(rows)
    return replace(mesh, corners=corners, corner_data={n: np.concatenate([p[n] for p in parts]) for n in data})
