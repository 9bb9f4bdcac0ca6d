"""Finding the source surface along the normals of a simpler one."""

from __future__ import annotations

import numpy as np

from facemap_core.base.kernels import helper, kernel

_LEAF = 4


class Projector:
    """A tree of boxes over triangles, each node's halved at the median. Node i has the children 2i and 2i + 1."""

    def __init__(self, positions: np.ndarray) -> None:
        """`positions` are (T, 3, 3)."""
        positions = np.ascontiguousarray(positions, np.float32)
        leaves = 1 << int(np.ceil(np.log2(max(len(positions) / _LEAF, 1))))
        self.order = _median_order(
            np.ascontiguousarray((positions[:, 0] + positions[:, 1] + positions[:, 2]).T), leaves
        )
        self.positions = positions[self.order]
        starts = np.arange(leaves) * len(positions) // leaves * 3
        self.boxes = np.empty((2 * leaves, 2, 3), np.float32)
        extremes: list[np.ufunc] = [np.minimum, np.maximum]
        for side, extreme in enumerate(extremes):
            level = self.boxes[leaves:, side] = extreme.reduceat(self.positions.reshape(-1, 3), starts)
            while len(level) > 1:
                level = extreme(level[::2], level[1::2])
                self.boxes[len(level) : 2 * len(level), side] = level

    def project(self, points: np.ndarray, normals: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest triangle that faces the same way on each line, forward or back, and the weights (N, 3) on it.

        `reach` is in lengths of the normal. The triangle is -1 where there is none.
        """
        found, weights = _project(self.boxes, self.positions, points, normals, np.ascontiguousarray(reach, np.float32))
        return np.where(found < 0, found, self.order[found]), weights


@kernel
def _median_order(middles: np.ndarray, leaves: int) -> np.ndarray:
    count = middles.shape[1]
    order = np.arange(count).astype(np.int32)
    parts = 1
    while parts < leaves:
        for part in range(parts):
            low, high = part * count // parts, (part + 1) * count // parts - 1
            axis, widest = 0, -1.0
            for candidate in range(3):
                least, most = np.inf, -np.inf
                for i in range(low, high + 1, 1 + (high - low) // 32):
                    least, most = min(least, middles[candidate, order[i]]), max(most, middles[candidate, order[i]])
                if most - least > widest:
                    axis, widest = candidate, most - least
            _select(middles[axis], order, low, high, (2 * part + 1) * count // (2 * parts))
        parts *= 2
    return order


@helper
def _select(keys: np.ndarray, order: np.ndarray, low: int, high: int, middle: int) -> None:
    """Hoare's selection: reorder `low` to `high` so that no key before `middle` is larger than any from it on."""
    while low < high:
        pivot, i, j = keys[order[middle]], low, high
        while i <= j:
            while keys[order[i]] < pivot:
                i += 1
            while keys[order[j]] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                i, j = i + 1, j - 1
        if j < middle:
            low = i
        if middle < i:
            high = j


@helper
def _hit(
    corners: np.ndarray, t: int, x: float, y: float, z: float, dx: float, dy: float, dz: float
) -> tuple[float, float, float]:
    """The distance to a triangle along a line, and the weights of its last two corners. Infinite on a miss."""
    ox, oy, oz = corners[t, 0, 0], corners[t, 0, 1], corners[t, 0, 2]
    ax, ay, az = corners[t, 1, 0] - ox, corners[t, 1, 1] - oy, corners[t, 1, 2] - oz
    bx, by, bz = corners[t, 2, 0] - ox, corners[t, 2, 1] - oy, corners[t, 2, 2] - oz
    px, py, pz = dy * bz - dz * by, dz * bx - dx * bz, dx * by - dy * bx
    determinant = ax * px + ay * py + az * pz
    if determinant >= 0:
        return np.inf, 0.0, 0.0
    x, y, z = x - ox, y - oy, z - oz
    qx, qy, qz = y * az - z * ay, z * ax - x * az, x * ay - y * ax
    b, c = (x * px + y * py + z * pz) / determinant, (dx * qx + dy * qy + dz * qz) / determinant
    if min(b, c, 1 - b - c) < -1e-4:
        return np.inf, 0.0, 0.0
    return abs((bx * qx + by * qy + bz * qz) / determinant), b, c


@kernel
def _project(
    boxes: np.ndarray, corners: np.ndarray, points: np.ndarray, normals: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    leaves, count = len(boxes) // 2, len(corners)
    found, weights = np.full(len(points), -1, np.int32), np.zeros((len(points), 3), np.float32)
    latest = 0
    for i in range(len(points)):
        x, y, z = points[i, 0] + 0.0, points[i, 1] + 0.0, points[i, 2] + 0.0
        dx, dy, dz = normals[i, 0] + 1e-20, normals[i, 1] + 1e-20, normals[i, 2] + 1e-20
        ix, iy, iz = 1 / dx, 1 / dy, 1 / dz
        # Neighbouring samples mostly hit the same triangle, and a short line then passes through few boxes.
        nearest, best_b, best_c = _hit(corners, latest, x, y, z, dx, dy, dz)
        best = latest if nearest <= reach[i] else -1
        nearest, node = min(nearest, reach[i]), 1
        while node:
            x0, x1 = (boxes[node, 0, 0] - x) * ix, (boxes[node, 1, 0] - x) * ix
            y0, y1 = (boxes[node, 0, 1] - y) * iy, (boxes[node, 1, 1] - y) * iy
            z0, z1 = (boxes[node, 0, 2] - z) * iz, (boxes[node, 1, 2] - z) * iz
            enters = max(min(x0, x1), min(y0, y1), min(z0, z1), -nearest)
            if enters <= min(max(x0, x1), max(y0, y1), max(z0, z1), nearest):
                if node < leaves:
                    node *= 2
                    continue
                for t in range((node - leaves) * count // leaves, (node - leaves + 1) * count // leaves):
                    distance, b, c = _hit(corners, t, x, y, z, dx, dy, dz)
                    if distance < nearest:
                        nearest, best, best_b, best_c = distance, t, b, c
            while node & 1:
                node >>= 1
            node += node > 0
        if best >= 0:
            found[i] = latest = best
            weights[i, 0], weights[i, 1], weights[i, 2] = 1 - best_b - best_c, best_b, best_c
    return found, weights
