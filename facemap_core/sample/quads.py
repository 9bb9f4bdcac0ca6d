"""Quad meshes, and Catmull-Clark subdivision of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from facemap_core.mesh.weld import unique_rows


@dataclass(frozen=True, eq=False)
class Quads:
    points: np.ndarray  # (P, 3)
    faces: np.ndarray  # (Q, 4) rows of `points`
    uvs: np.ndarray  # (R, 2), and any further columns that go with them
    uv_faces: np.ndarray  # (Q, 4) rows of `uvs`
    offsets: np.ndarray  # (P, K, 3), for each shape key

    def subdivided(self, levels: int) -> Quads:
        if not levels:
            return self
        blend, faces = catmull_clark(self.faces, len(self.points))
        uv_blend, uv_faces = catmull_clark(self.uv_faces, len(self.uvs))
        offsets = (blend @ self.offsets.reshape(len(self.points), -1)).reshape(blend.shape[0], *self.offsets.shape[1:])
        return Quads(blend @ self.points, faces, uv_blend @ self.uvs, uv_faces, offsets).subdivided(levels - 1)

    def triangles(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows of `points` and of `uvs`. Cutting along the shorter diagonal keeps a symmetric mesh symmetric."""
        a, b, c, d = self.points[self.faces.T]
        turned = np.linalg.norm(b - d, axis=1) < np.linalg.norm(a - c, axis=1)
        order = np.where(turned[:, None], [1, 2, 3, 1, 3, 0], [0, 1, 2, 0, 2, 3])
        triangles, corners = (np.take_along_axis(f, order, 1).reshape(-1, 3) for f in (self.faces, self.uv_faces))
        return triangles, corners


def joined(parts: list[Quads]) -> Quads:
    starts = np.cumsum([0, *(len(part.points) for part in parts)])
    uv_starts = np.cumsum([0, *(len(part.uvs) for part in parts)])
    return Quads(
        np.concatenate([part.points for part in parts]),
        np.concatenate([part.faces + start for part, start in zip(parts, starts, strict=False)]),
        np.concatenate([part.uvs for part in parts]),
        np.concatenate([part.uv_faces + start for part, start in zip(parts, uv_starts, strict=False)]),
        np.concatenate([part.offsets for part in parts]),
    )


def grid_faces(rows: int, columns: int) -> np.ndarray:
    """Quads over points in reading order."""
    index = np.arange(rows * columns).reshape(rows, columns)
    return np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=-1).reshape(-1, 4)


def catmull_clark(faces: np.ndarray, count: int) -> tuple[sparse.csr_array, np.ndarray]:
    """The matrix that makes the finer mesh's points from `count` coarse ones, and the finer quads.

    The new points are the old ones, then one for each edge, then one for each face. Borders become cubic splines.
    """
    start, end = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    first, edge = unique_rows(np.minimum(start, end), np.maximum(start, end))
    face = np.repeat(np.arange(len(faces)), 4)

    def incidence(rows: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
        return sparse.csr_array((np.ones(len(rows)), (rows, columns)), (rows.max() + 1, width))

    def scaled(weights: np.ndarray, matrix: sparse.csr_array) -> sparse.csr_array:
        return sparse.diags_array(np.asarray(weights, float)) @ matrix

    face_points = incidence(face, start, count)
    edge_points = incidence(np.tile(np.arange(len(first)), 2), np.r_[start[first], end[first]], count)
    centres, middles, same = face_points / 4, edge_points / 2, sparse.eye_array(count)
    border = np.bincount(edge) == 1
    on_edges = scaled(np.where(border, 1, 0.5), middles) + scaled(
        ~border / 4, incidence(edge, face, len(faces)) @ centres
    )

    valence, on_border = np.bincount(start, minlength=count), edge_points.T @ border > 0
    inner, rim = ~on_border / valence, on_border & (valence > 1)
    around = face_points.T @ centres + 2 * edge_points.T @ middles
    moved = (
        scaled(inner / valence, around)
        + scaled(rim / 4, edge_points.T @ scaled(border, middles))
        + scaled(inner * (valence - 3) + on_border - rim / 2, same)
    )
    after = count + edge.reshape(-1, 4)
    finer = np.stack([faces, after, count + len(first) + face.reshape(-1, 4), np.roll(after, 1, axis=1)], axis=-1)
    return sparse.vstack([moved, on_edges, centres], "csr", np.float32), finer.reshape(-1, 4)
