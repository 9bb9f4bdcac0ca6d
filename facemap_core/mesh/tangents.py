"""Tangents by the MikkTSpace convention (Mikkelsen 2008), which glTF, Blender and the game engines share."""

from __future__ import annotations

import numpy as np

from facemap_core.mesh.geometry import components, unit
from facemap_core.mesh.weld import unique_rows


def tangents(positions: np.ndarray, normals: np.ndarray, uvs: np.ndarray) -> np.ndarray:
    """(T, 3, 4) from the corners' values, each (T, 3, C): a unit tangent along u, and the sign w.

    The bitangent, w * cross(normal, tangent), points up the image.
    """
    vertex = unique_rows(*(values.reshape(3 * len(values), -1) for values in (positions, normals, uvs)))[1]
    positions, normals, uvs = positions.astype(float), unit(normals.astype(float)), uvs.astype(float)
    sides, steps = positions[:, 1:] - positions[:, :1], uvs[:, 1:] - uvs[:, :1]
    sign = -np.sign(steps[:, 0, 0] * steps[:, 1, 1] - steps[:, 0, 1] * steps[:, 1, 0])  # our v runs downward
    along_u = (sides[:, 1] * steps[:, 0, 1:] - sides[:, 0] * steps[:, 1, 1:]) * sign[:, None]

    def flattened(vectors: np.ndarray) -> np.ndarray:
        return unit(vectors - normals * np.einsum("tci,tci->tc", normals, vectors)[..., None])

    ahead, behind = (flattened(np.roll(positions, shift, axis=1) - positions) for shift in (-1, 1))
    angles = np.arccos(np.clip(np.einsum("tci,tci->tc", ahead, behind), -1, 1))
    shares = (flattened(np.broadcast_to(along_u[:, None], normals.shape)) * angles[..., None]).reshape(-1, 3)
    signs = np.repeat(sign, 3)
    fan = _fans(vertex, signs)
    sums = np.column_stack([np.bincount(fan, shares[:, axis]) for axis in range(3)])
    result = np.c_[unit(sums)[fan], signs]
    # A triangle with no area in the image borrows from its neighbours, or else takes any direction in its plane.
    lost = ~result[:, :3].any(axis=1)
    known = np.zeros((vertex.max() + 1, 4))
    known[vertex[~lost]] = result[~lost]
    result[lost] = known[vertex[lost]]
    lost = ~result[:, :3].any(axis=1)
    facing = normals.reshape(-1, 3)[lost]
    result[lost] = np.c_[unit(np.cross(facing, np.eye(3)[np.abs(facing).argmin(axis=1)])), np.ones(len(facing))]
    return result.reshape(-1, 3, 4).astype(np.float32)


def _fans(vertex: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """For each corner, the first of those that it reaches across edges without a seam or a mirroring."""
    following = np.roll(np.arange(len(vertex)).reshape(-1, 3), -1, axis=1).ravel()
    first, edge = unique_rows(np.minimum(vertex, vertex[following]), np.maximum(vertex, vertex[following]), signs)
    here = np.flatnonzero(vertex == vertex[following[first[edge]]])
    there = first[edge[here]]
    return components(len(vertex), np.r_[here, following[here]], np.r_[following[there], there])
