"""Meshes from a decimated fabric, with every attribute of their sources."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from facemap_core.mesh.geometry import interpolate, normal_matrix, transform, turn, unit
from facemap_core.mesh.normals import without_normals
from facemap_core.mesh.types import Mesh, ShapeKey, Skin
from facemap_core.mesh.weld import unique_rows, used_rows
from facemap_core.mesh.world import is_mirrored
from facemap_core.remesh import features
from facemap_core.remesh.fabric import LOCKED, PINNED, Fabric
from facemap_core.remesh.hem import hemmed
from facemap_core.remesh.level import KeyChanges, Level, Places, footprints
from facemap_core.remesh.ties import Ties, tied
from facemap_core.remesh.weave import Strand, Weave


def unweave(weave: Weave, level: Level, key_changes: KeyChanges, max_bones: int) -> list[Mesh]:
    feet, ties = footprints(weave, level), Ties(weave.fabric, level.fabric, level.owners)
    small = level.fabric._replace(values=level.fabric.values.copy())
    small.values[:, :3] = tied(small.values[:, :3], ties.normals())
    if small.has_uvs:
        small.values[:, -2:] = hemmed(weave, small, feet.faces, ties.labels(weave.fabric.values[ties.pairs, -2:]))
    pair_faces = weave.wedge_faces[ties.pairs]
    pair_corners = (weave.fabric.corners[pair_faces] == ties.pairs[..., None]).argmax(axis=-1)

    def continuous(strand: Strand, table: np.ndarray) -> np.ndarray:
        """Ties for a corner attribute of one mesh."""
        values = np.full((*ties.pairs.shape, table.shape[1]), np.nan, np.float32)
        own = (pair_faces >= strand.faces.start) & (pair_faces < strand.faces.stop)
        values[own] = table[strand.mesh.corners[pair_faces[own] - strand.first_face, pair_corners[own]]]
        return ties.labels(values)

    return [_mesh(strand, small, feet, partial(continuous, strand), key_changes, max_bones) for strand in weave.strands]


def _mesh(
    strand: Strand,
    small: Fabric,
    feet: Places,
    continuous: Callable[[np.ndarray], np.ndarray],
    key_changes: KeyChanges,
    max_bones: int,
) -> Mesh:
    source = strand.mesh
    faces = np.flatnonzero((small.origins >= strand.faces.start) & (small.origins < strand.faces.stop))
    wedges, corners = used_rows(small.corners[faces], len(small.values))
    first, wedge_points = unique_rows(small.wedge_points[wedges])
    points = small.wedge_points[wedges[first]]
    under, weights = feet.faces[wedges] - strand.first_face, feet.weights[wedges]

    def at_corners(table: np.ndarray) -> np.ndarray:
        values = _blend(table, source.corners[under], weights)
        return tied(values, np.searchsorted(wedges, continuous(table)[wedges])) if table.dtype.kind == "f" else values

    def at_points(table: np.ndarray) -> np.ndarray:
        return _blend(table, source.triangles[under[first]], weights[first])

    matrix = strand.to_fabric
    if matrix.ndim == 3:
        matrix = np.einsum("pk,pkij->pij", weights[first], matrix[source.triangles[under[first]]])
    # As an offset from the source, so that a point which did not move keeps its exact coordinates.
    base, back = at_points(source.points), np.linalg.pinv(matrix[..., :3, :3])
    lift = small.points[points] - transform(matrix, base.astype(float))
    still = (small.kinds[points] >= PINNED) & (weights[first].max(axis=1) == 1) | (np.abs(lift).max(axis=1) < 2e-7)
    positions = base + np.where(still[:, None], 0, turn(back, lift))

    data = {name: at_corners(table) for name, table in source.corner_data.items()}
    fitted = (small.kinds[small.wedge_points[wedges]] != LOCKED)[:, None]
    carry = normal_matrix(back) * (-1 if is_mirrored(strand.to_fabric) else 1)
    normals = unit(turn(carry if carry.ndim == 2 else carry[wedge_points], small.values[wedges, :3]))
    data["normal"] = np.where(fitted, normals, data["normal"])
    if uvs := features.main_uvs(source):
        data[uvs][:, :2] = np.where(fitted, small.values[wedges, -2:], data[uvs][:, :2])
    if "tangent" in data:
        along = data["tangent"][:, :3]
        along[:] = unit(along - data["normal"] * (along * data["normal"]).sum(axis=1, keepdims=True))
        data["tangent"][:, 3:] = np.where(data["tangent"][:, 3:] < 0, -1, 1)
    keys = []
    for key in source.shape_keys:
        offsets = at_points(key.offsets)
        if key.name in key_changes:
            offsets += turn(back, key_changes[key.name][points])
        keys.append(ShapeKey(key.name, offsets, {name: at_corners(v) for name, v in key.corner_offsets.items()}))
    mesh = replace(
        source,
        points=positions,
        triangles=wedge_points[corners],
        corners=corners,
        point_data={name: at_points(table) for name, table in source.point_data.items()},
        corner_data=data,
        face_data={name: table[small.origins[faces] - strand.first_face] for name, table in source.face_data.items()},
        shape_keys=tuple(keys),
        skin=source.skin and _blend_skin(source.skin, source.triangles[under[first]], weights[first], max_bones),
    )
    return without_normals(mesh) if strand.flat else mesh


def _blend(table: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if table.dtype.kind == "f":
        return interpolate(table, rows, weights)
    return table[rows[np.arange(len(rows)), weights.argmax(axis=1)]]


def _blend_skin(skin: Skin, rows: np.ndarray, shares: np.ndarray, max_bones: int) -> Skin:
    """The strongest influences of three source points each, scaled to keep their total."""
    joints = skin.joints[rows].reshape(len(rows), -1)
    weights = (skin.weights[rows] * shares[..., None]).reshape(len(rows), -1)
    order = np.argsort(joints, axis=1, kind="stable")
    joints, weights = np.take_along_axis(joints, order, 1), np.take_along_axis(weights, order, 1)
    for column in range(1, joints.shape[1]):
        same = joints[:, column] == joints[:, column - 1]
        weights[same, column] += weights[same, column - 1]
        weights[same, column - 1] = 0
    limit = min(max_bones or np.inf, max(int((skin.weights > 0).sum(axis=1).max()), 1))
    strongest = np.argsort(-weights, axis=1, kind="stable")[:, : int(limit)]
    kept = np.take_along_axis(weights, strongest, 1)
    kept *= weights.sum(axis=1, keepdims=True) / np.maximum(kept.sum(axis=1, keepdims=True), 1e-30)
    return replace(skin, joints=np.where(kept > 0, np.take_along_axis(joints, strongest, 1), 0), weights=kept)
