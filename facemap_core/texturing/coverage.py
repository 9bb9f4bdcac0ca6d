"""Which texels triangles reach. Unlike the rasteriser, this misses no sliver and keeps no barycentrics."""

from __future__ import annotations

import numpy as np

from facemap_core.base.kernels import helper, kernel


def paint(canvas: np.ndarray, uvs: np.ndarray, values: np.ndarray | float, reach: float = 0.0) -> np.ndarray:
    """Give each triangle's value to the texels whose centres are within `reach` texels of it. Later ones win.

    `uvs` are (T, 3, 2), and wrap around. A triangle thinner than a texel takes every texel that it touches.
    """
    height, width = canvas.shape
    values = np.array(np.broadcast_to(values, len(uvs)), canvas.dtype)
    _paint(canvas, np.ascontiguousarray(uvs * np.array([width, height], float)), values, float(reach))
    return canvas


def covered(uvs: np.ndarray, width: int, height: int, reach: float = 0.0) -> np.ndarray:
    return paint(np.zeros((height, width), np.int32), uvs, 1, reach) > 0


def row_spans(edges: np.ndarray, rows: int, reach: float) -> np.ndarray:
    """(rows, 2): from which x to which the `edges` (E, 2, 2), grown by `reach`, extend in each row of unit cells."""
    return _row_spans(np.ascontiguousarray(edges, float), rows, float(reach))


@helper
def _clipped(ax: float, ay: float, bx: float, by: float, top: float, bottom: float) -> tuple[float, float]:
    """The least and greatest x of an edge between two heights."""
    if max(ay, by) < top or min(ay, by) > bottom:
        return 1e30, -1e30
    if ay != by:
        slope = (bx - ax) / (by - ay)
        ax, bx = ax + slope * (min(max(ay, top), bottom) - ay), ax + slope * (min(max(by, top), bottom) - ay)
    return min(ax, bx), max(ax, bx)


@kernel
def _paint(canvas: np.ndarray, corners: np.ndarray, values: np.ndarray, reach: float) -> None:
    height, width = canvas.shape
    for face in range(len(corners)):
        ax, bx, cx = corners[face, 0, 0] - 0.5, corners[face, 1, 0] - 0.5, corners[face, 2, 0] - 0.5
        ay, by, cy = corners[face, 0, 1] - 0.5, corners[face, 1, 1] - 0.5, corners[face, 2, 1] - 0.5
        extent = max(max(ax, bx, cx) - min(ax, bx, cx), max(ay, by, cy) - min(ay, by, cy))
        thin = abs((bx - ax) * (cy - ay) - (by - ay) * (cx - ax)) <= extent
        grow = max(reach, 0.5 if thin else 1e-6)
        first = int(np.ceil(min(ay, by, cy) - grow))
        for y in range(first, min(int(np.floor(max(ay, by, cy) + grow)) + 1, first + 4 * height)):
            l0, r0 = _clipped(ax, ay, bx, by, y - grow, y + grow)
            l1, r1 = _clipped(bx, by, cx, cy, y - grow, y + grow)
            l2, r2 = _clipped(cx, cy, ax, ay, y - grow, y + grow)
            if min(l0, l1, l2) > max(r0, r1, r2):
                continue
            left = int(np.ceil(min(l0, l1, l2) - grow))
            count = min(int(np.floor(max(r0, r1, r2) + grow)) + 1 - left, width)
            row, start, value = canvas[y % height], left % width, values[face]
            for x in range(start, min(start + count, width)):
                row[x] = value
            for x in range(start + count - width):
                row[x] = value


@kernel
def _row_spans(edges: np.ndarray, rows: int, reach: float) -> np.ndarray:
    spans = np.empty((rows, 2))
    for y in range(rows):
        spans[y, 0], spans[y, 1] = 1e30, -1e30
    for edge in range(len(edges)):
        ax, ay, bx, by = edges[edge, 0, 0], edges[edge, 0, 1], edges[edge, 1, 0], edges[edge, 1, 1]
        for y in range(max(int(min(ay, by) - reach), 0), min(int(max(ay, by) + reach) + 1, rows)):
            left, right = _clipped(ax, ay, bx, by, y - reach, y + 1 + reach)
            spans[y, 0], spans[y, 1] = min(spans[y, 0], left - reach), max(spans[y, 1], right + reach)
    return spans
