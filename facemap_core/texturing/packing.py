"""Packing charts into the unit square, as large as they will go, with a gutter between them."""

from __future__ import annotations

import numpy as np

from facemap_core.base.kernels import helper, kernel
from facemap_core.mesh.weld import unique_rows
from facemap_core.texturing.charts import signed_areas, welded
from facemap_core.texturing.coverage import row_spans

_TURNS = np.array([[[1, 0], [0, 1]], [[0, 1], [-1, 0]], [[-1, 0], [0, -1]], [[0, -1], [1, 0]]], float)
_TRIALS = 9
_MOST_STRETCH = 1.3  # into a strip that is left over
_FEW_CHARTS = 200  # more are not turned: they fit about as well without


def gutter(size: int) -> float:
    """The least distance between charts, in texels. Large images need more of it, for their mipmaps."""
    return max(3.0, size / 256)


def pack(uvs: np.ndarray, chart: np.ndarray, size: int) -> np.ndarray | None:
    """`uvs` (T, 3, 2) with each chart moved and turned, and all scaled alike. None if the gutters alone do not fit."""
    count = chart.max() + 1
    cells = 512 if count <= _FEW_CHARTS else 1024
    margin = gutter(size) / 2 * cells / size
    edges, owner = _outlines(uvs, chart)
    starts = np.searchsorted(owner, np.arange(count + 1))
    turns = _TURNS if count <= _FEW_CHARTS else _TURNS[:1]
    turned = np.stack([edges @ turn for turn in turns])
    lows = np.minimum.reduceat(turned.min(axis=2), starts[:-1], axis=1)
    extents = np.maximum.reduceat(turned.max(axis=2), starts[:-1], axis=1) - lows
    turned -= lows[:, owner, None]
    order = np.argsort(-extents[0].prod(axis=1), kind="stable")

    def attempt(scale: float) -> np.ndarray | None:
        rows = np.ceil(extents[..., 1] * scale + 2 * margin).astype(np.int64).T  # (chart, turn)
        firsts = (np.cumsum(rows) - rows.ravel()).reshape(rows.shape)
        # All the shapes are stacked in one tall strip, so that one call traces them.
        strip = turned * scale + margin
        strip[..., 1] += firsts.T[:, owner, None]
        spans = row_spans(strip.reshape(-1, 2, 2), int(rows.sum()), margin * (1 - 1e-6))
        spans = np.where(spans[:, :1] < spans[:, 1:], np.c_[np.floor(spans[:, 0]), np.ceil(spans[:, 1])], 0)
        places = _place(np.maximum(spans, 0).astype(np.int64), firsts, rows, order, cells)
        return places if len(places) else None

    area = np.abs(signed_areas(uvs)).sum()
    fits, too_large = 0.0, (cells - 2 * margin) / max(extents.max(), 1e-30)
    scale, best = min(too_large * 0.999, cells * np.sqrt(0.8 / max(area, 1e-30))), None
    for _ in range(_TRIALS):
        if (places := attempt(scale)) is None:
            too_large = scale
        else:
            fits, best = scale, places
        scale = min((fits + too_large) / 2, 1.25 * fits) if fits else 0.7 * scale
    if best is None:
        return None
    turn = best[chart, 2]
    placed = (uvs @ turns[turn] - lows[turn, chart][:, None]) * fits + best[chart, None, :2]
    stretch = np.minimum((cells - 2 * margin) / np.maximum(placed.max(axis=(0, 1)), 1e-9), _MOST_STRETCH)
    return (placed * stretch + margin) / cells


def _outlines(uvs: np.ndarray, chart: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges (E, 2, 2) that lack a triangle on one side, sorted by chart, and each one's chart."""
    _, triangles = welded(uvs)
    start, end, owner = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel(), np.repeat(chart, 3)
    first, edge = unique_rows(np.minimum(start, end), np.maximum(start, end), owner)
    side = np.repeat(np.sign(signed_areas(uvs)), 3) * np.where(start < end, 1, -1)
    outer = first[(np.bincount(edge, side > 0) == 0) | (np.bincount(edge, side < 0) == 0)]
    outer = outer[np.argsort(owner[outer], kind="stable")]
    return np.stack([uvs, np.roll(uvs, -1, axis=1)], axis=2).reshape(-1, 2, 2)[outer], owner[outer]


@helper
def _first_fit(room: np.ndarray, spans: np.ndarray, first: int, rows: int, last_top: int) -> tuple[int, int]:
    """The highest, then leftmost, place for a shape; -1 if there is none down to `last_top`."""
    cells, width, blocker = len(room), 0, 0
    for row in range(rows):
        width = max(width, spans[first + row, 1])
    for y in range(min(last_top, cells - rows) + 1):
        x, clear = 0, 0
        while x + width <= cells:
            left, right = spans[first + blocker, 0], spans[first + blocker, 1]
            free = room[y + blocker, x + left]
            if free >= right - left or left == right:
                clear, blocker = clear + 1, blocker + 1 if blocker + 1 < rows else 0
                if clear == rows:
                    return x, y
            else:
                x, clear = x + abs(free), 0
    return -1, -1


@kernel
def _place(spans: np.ndarray, firsts: np.ndarray, rows: np.ndarray, order: np.ndarray, cells: int) -> np.ndarray:
    """(chart, 3): x, y and turn. Empty when they do not fit."""
    room = np.zeros((cells, cells + 1), np.int16)  # how far the run of free cells goes right; negative if taken
    for y in range(cells):
        for x in range(cells):
            room[y, x] = cells - x
    places = np.zeros((len(order), 3), np.int64)
    for chart in order:
        bottom = cells + 1
        for turn in range(rows.shape[1]):
            x, y = _first_fit(room, spans, firsts[chart, turn], rows[chart, turn], bottom - 1 - rows[chart, turn])
            if x >= 0:
                bottom = y + rows[chart, turn]
                places[chart, 0], places[chart, 1], places[chart, 2] = x, y, turn
        if bottom > cells:
            return places[:0]
        x, y, turn = places[chart, 0], places[chart, 1], places[chart, 2]
        for row in range(rows[chart, turn]):
            left, right = x + spans[firsts[chart, turn] + row, 0], x + spans[firsts[chart, turn] + row, 1]
            for column in range(right - 1, -1, -1):
                following = room[y + row, column + 1]
                is_taken = column >= left or room[y + row, column] < 0
                room[y + row, column] = min(following, 0) - 1 if is_taken else max(following, 0) + 1
    return places
