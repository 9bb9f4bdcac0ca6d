"""Joining equal vertices on reading, and splitting them again on writing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from facemap_core.base.kernels import kernel
from facemap_core.mesh.types import Mesh, take_points


def unique_rows(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Group equal rows, in order of first appearance: each group's first row, and each row's group."""
    words = [
        (column.astype(np.float32) + np.float32(0)).view(np.int32) if column.dtype.kind == "f" else column
        for column in columns  # adding zero makes -0.0 equal to 0.0
    ]
    return _group_rows(np.ascontiguousarray(np.column_stack(words), np.int32))


def used_rows(index: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that `index` refers to, in order, and `index` renumbered to count only those."""
    used = np.zeros(rows, bool)
    used[index] = True
    return np.flatnonzero(used), (np.cumsum(used, dtype=np.int32) - np.int32(1))[index]


def weld(mesh: Mesh) -> Mesh:
    """Join points that are in the same place and move alike. Lips that touch at rest stay apart."""
    first, group = unique_rows(mesh.points)
    if len(first) == len(mesh.points):
        return mesh
    if motion := _point_arrays(mesh):
        shared = np.flatnonzero(np.bincount(group)[group] > 1)
        kind = np.zeros(len(group), np.int32)
        kind[shared] = unique_rows(*(values[shared] for values in motion))[1]
        first, group = unique_rows(group, kind)
    return take_points(mesh, first, group[mesh.triangles])


def split_vertices(mesh: Mesh, faces: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vertices that a GPU needs for `faces`: each one's point, its corner row, and the triangles over them."""
    points, rows = mesh.triangles[faces].ravel(), mesh.corners[faces].ravel()
    values: Sequence[np.ndarray] = [
        *mesh.corner_data.values(),
        *(offsets for key in mesh.shape_keys for offsets in key.corner_offsets.values()),
    ]
    first, vertex = unique_rows(points, unique_rows(*values)[1][rows]) if values else unique_rows(points)
    return points[first], rows[first], vertex.reshape(-1, 3)


def _point_arrays(mesh: Mesh) -> list[np.ndarray]:
    arrays = [key.offsets for key in mesh.shape_keys] + list(mesh.point_data.values())
    if mesh.skin:
        # The same influences may be listed in any order, with any joint in an unused slot.
        joints = np.where(mesh.skin.weights > 0, mesh.skin.joints, -1)
        order = np.argsort(joints, axis=1, kind="stable")
        arrays += [np.take_along_axis(values, order, 1) for values in (joints, mesh.skin.weights)]
    return arrays


@kernel
def _group_rows(words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, width = words.shape
    size = 16
    while size < count + count // 2:
        size *= 2
    table = np.full(size, -1, np.int32)
    first, group = np.empty(count, np.int32), np.empty(count, np.int32)
    groups = 0
    for row in range(count):
        mixed = 0
        for column in range(width):
            mixed = (mixed ^ words[row, column]) * 0x2545F4914F6CDD1D
            mixed ^= mixed >> 29
        slot = mixed & (size - 1)
        while table[slot] >= 0:
            other, column = table[slot], 0
            while column < width and words[other, column] == words[row, column]:
                column += 1
            if column == width:
                break
            slot = (slot + 1) & (size - 1)
        if table[slot] < 0:
            table[slot], first[groups], group[row] = row, row, groups
            groups += 1
        else:
            group[row] = group[table[slot]]
    return first[:groups], group
