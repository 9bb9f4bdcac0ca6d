"""Heads in the shapes that the entrants need."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from facemap_core.mesh.geometry import interpolate, unit
from facemap_core.mesh.normals import with_normals
from facemap_core.mesh.types import Mesh, Model, ShapeKey
from facemap_core.mesh.weld import unique_rows
from facemap_core.mesh.world import Surface, baked, instances

_BULGE = 0.75  # of Phong tessellation (Boubekeur and Alexa 2008)


def merged(model: Model, keys: Iterable[str] = ()) -> Mesh:
    """One world-space mesh with only these shape keys, so that a peer can share one budget among all the parts."""
    model = Model(tuple(map(with_normals, model.meshes)))
    rest, shape_keys = Surface.of(model), []
    for name in keys:
        posed = Surface.of(model, {name: 1})
        shape_keys.append(ShapeKey(name, posed.points - rest.points, {"normal": posed.normals - rest.normals}))
    data = {"normal": rest.normals, "uv0": rest.uvs} | ({} if rest.colours is None else {"color0": rest.colours})
    materials = [
        replace(m, colour_texture=m.colour_texture and replace(m.colour_texture, uv="uv0", transform=None))
        for m in rest.materials
    ]
    return Mesh(
        rest.points,
        rest.triangles,
        rest.corners,
        corner_data=data,
        face_data={"material": rest.face_materials},
        shape_keys=tuple(shape_keys),
        materials=tuple(materials),
    )


def dressed(source: Mesh, bare: Mesh, normals: str) -> Mesh:
    """Give a peer's result what the peer dropped, from the source's most similar corner: shape keys and colours.

    `bare` has one row of UVs for each corner. Its `normals` become its "own" or the "source"'s.
    """
    bare = with_normals(bare)
    size = np.ptp(source.points, axis=0).max()

    def traits(mesh: Mesh) -> np.ndarray:
        normal, uv = (mesh.corner_data[name][mesh.corners.ravel()] for name in ("normal", "uv0"))
        places = mesh.points[mesh.triangles.ravel()] / size
        return np.c_[places, 0.004 * normal, 0.1 * uv, np.repeat(mesh.face_materials, 3)]

    gaps, like = KDTree(traits(source)).query(traits(bare))
    rows = source.corners.ravel()[like]
    points, worst_first = np.zeros(len(bare.points), int), np.argsort(-gaps)
    points[bare.triangles.ravel()[worst_first]] = source.triangles.ravel()[like[worst_first]]
    data = {name: values[rows] for name, values in source.corner_data.items()}
    data |= {name: bare.corner_data[name][bare.corners.ravel()] for name in ("uv0", "normal")[: 1 + (normals == "own")]}
    corners = np.arange(len(rows)).reshape(-1, 3)
    return replace(bare, corners=corners, corner_data=data, shape_keys=keys_at(source, points, rows))


def keys_at(source: Mesh, points: np.ndarray, rows: np.ndarray) -> tuple[ShapeKey, ...]:
    return tuple(
        ShapeKey(key.name, key.offsets[points], {"normal": key.corner_offsets["normal"][rows]})
        for key in source.shape_keys
    )


def refined(model: Model, triangles: int) -> Model:
    """The model without its rig, each triangle cut into n² curved ones to come nearest to `triangles`."""
    cuts = max(1, round((triangles / model.triangle_count) ** 0.5))
    return Model(tuple(_tessellated(with_normals(baked(mesh, i)), cuts) for mesh, i in instances(model)))


def _tessellated(mesh: Mesh, cuts: int) -> Mesh:
    nodes = [(i, j) for i in range(cuts + 1) for j in range(cuts + 1 - i)]
    number = {node: index for index, node in enumerate(nodes)}
    cells = [[(i, j), (i + 1, j), (i, j + 1)] for i, j in nodes]
    cells += [[(i + 1, j), (i + 1, j + 1), (i, j + 1)] for i, j in nodes]
    small = np.array([[number[node] for node in cell] for cell in cells if all(node in number for node in cell)])
    steps = np.array([(cuts - i - j, i, j) for i, j in nodes], np.int32)

    def lattice(index: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each new vertex's old face and weights, and the new triangles. Neighbours share the vertices on an edge."""
        names = np.sort(np.where(steps > 0, index[:, None] * (cuts + 1) + steps, -1), axis=2)
        first, vertex = unique_rows(names.reshape(-1, 3))
        weights = steps[first % len(nodes)] / np.float32(cuts)
        return first // len(nodes), weights, vertex.reshape(len(index), -1)[:, small].reshape(-1, 3)

    face, weights, triangles = lattice(mesh.triangles)
    flat = interpolate(mesh.points, mesh.triangles[face], weights)
    points = flat.copy()
    for corner in range(3):
        normal = mesh.corner_data["normal"][mesh.corners[face, corner]]
        rise = np.einsum("ij,ij->i", mesh.points[mesh.triangles[face, corner]] - flat, normal)
        points += _BULGE * (weights[:, corner] * rise)[:, None] * normal
    face, weights, corners = lattice(mesh.corners)
    data = {name: interpolate(values, mesh.corners[face], weights) for name, values in mesh.corner_data.items()}
    return Mesh(
        points,
        triangles,
        corners,
        corner_data=data | {"normal": unit(data["normal"])},
        face_data={"material": np.repeat(mesh.face_materials, len(small))},
        materials=mesh.materials,
        name=mesh.name,
    )
