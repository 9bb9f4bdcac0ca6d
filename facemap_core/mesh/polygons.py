"""Polygons into triangles."""

from __future__ import annotations

import numpy as np


def triangulate(positions: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut polygons, given as each corner's position and each polygon's number of corners.

    Gives triangles (T, 3) of corner numbers, and each triangle's polygon. Convex polygons become fans.
    """
    starts, cuts = np.cumsum(sizes) - sizes, np.maximum(sizes - 2, 0)
    first_cut = np.cumsum(cuts) - cuts
    polygon = np.repeat(np.arange(len(sizes)), cuts)
    step = np.arange(len(polygon)) - first_cut[polygon]
    triangles = starts[polygon, None] + np.c_[0 * step, step + 1, step + 2]
    if (sizes > 3).any():
        a, b, c = positions[triangles.T].astype(float)
        facing = np.cross(b - a, c - a)
        normals = np.column_stack([np.bincount(polygon, facing[:, axis], len(sizes)) for axis in range(3)])
        for concave in np.unique(polygon[np.einsum("ij,ij->i", facing, normals[polygon]) < 0]):
            start, cut = starts[concave], first_cut[concave]
            ears = _clip_ears(positions[start : start + sizes[concave]].astype(float), normals[concave])
            triangles[cut : cut + len(ears)] = start + ears
    return triangles, polygon


def _clip_ears(outline: np.ndarray, normal: np.ndarray) -> np.ndarray:
    inward = np.cross(normal, outline)

    def left_of(a: int, b: int, others: list[int]) -> np.ndarray:
        return (outline[others] - outline[a]) @ (inward[b] - inward[a])

    def is_ear(a: int, b: int, c: int) -> bool:
        others = [corner for corner in left if corner not in (a, b, c)]
        inside = (left_of(a, b, others) > 0) & (left_of(b, c, others) > 0) & (left_of(c, a, others) >= 0)
        return left_of(a, b, [c])[0] > 0 and not inside.any()

    left, ears = list(range(len(outline))), []
    while len(left) > 2:
        triples = [(left[i - 2], left[i - 1], left[i]) for i in range(len(left))]
        ears.append(next((triple for triple in triples if is_ear(*triple)), triples[0]))
        left.remove(ears[-1][1])
    return np.array(ears)
