"""New UVs whose texel density follows importance: each chart is warped within itself, scaled, and packed again."""

from __future__ import annotations

import cv2
import numpy as np

from facemap_core.image.sampling import sample_bilinear
from facemap_core.image.texels import resized
from facemap_core.texturing.charts import centres, shared_texels, signed_areas, welded
from facemap_core.texturing.coverage import paint
from facemap_core.texturing.lookup import inverses
from facemap_core.texturing.packing import gutter, pack
from facemap_core.texturing.warp import GRID, Warp
from facemap_core.texturing.weights import weight_map

_FINE = 4 * GRID
_ISOTROPY = 0.15  # share of a place's detail that is counted in every direction
_LEAST_DETAIL = 0.4  # of the mean: flat regions keep some texels too
_SATURATION = 0.3  # how soon more texels stop helping, as they near the source's density
_PACKED_SHARE = 0.75
_LEAST_KEPT = 0.45  # of the source's coverage; if gutters leave less, the charts stay in their places
_SMALLEST_SCALE = 0.2
_GUTTER_FIRMNESS = 1.0
_NARROWEST = 0.7  # of its width, to which a gutter may be squeezed
_MOST_FAULTY = 0.002  # of a chart's worth


def detail_map(picture: np.ndarray, size: int) -> np.ndarray:
    """The structure tensor (xx, xy, yy) of the detail in (H, W, C) values that `size` texels would blur."""
    side = min(2 * size, max(picture.shape[:2]), 2048)
    values = resized(picture, side, side).astype(np.float32)
    values -= np.atleast_3d(cv2.GaussianBlur(values, (0, 0), 1.5))
    dx, dy = (np.atleast_3d(cv2.Sobel(values, -1, x, 1 - x, scale=1 / 8)) for x in (1, 0))
    products = [np.einsum("ijc,ijc->ij", a, b) / values.shape[2] for a, b in ((dx, dx), (dx, dy), (dy, dy))]
    return cv2.GaussianBlur(np.dstack([resized(product, _FINE, _FINE) for product in products]), (0, 0), 1.5)


def relayout(
    uvs: np.ndarray, chart: np.ndarray, worth: np.ndarray, detail: np.ndarray, size: int, reduction: float
) -> np.ndarray:
    """New `uvs` for an image of `size`, which is `reduction` times the source's side. `worth` is per triangle."""
    trace = _trace(detail)
    evenly = _ISOTROPY * trace + (_LEAST_DETAIL * np.sqrt(trace).mean()) ** 2 + 1e-12
    detail = detail.astype(float) + evenly[..., None] * (1, 0, 1)
    tensors = _triangle_means(uvs, detail) * worth[:, None] ** 2
    floor = _SATURATION * reduction**2 * _trace(tensors)
    areas = np.abs(signed_areas(uvs))
    # Charts get their shares by scaling, so the warp is told that each deserves just the room it has.
    evened = (np.bincount(chart, areas) / np.bincount(chart, np.sqrt(_trace(tensors))))[chart] ** 2
    scales = _chart_scales(_trace(tensors), floor, areas, chart)[chart]
    warped = _warped(uvs, worth, chart, Warp(*_cell_costs(uvs, tensors * evened[:, None], floor * evened * scales**2)))
    scales = _chart_scales(_trace(_carried(tensors, uvs, warped)), floor, np.abs(signed_areas(warped)), chart)[chart]
    packed = pack(warped * scales[:, None, None], chart, size)
    if packed is None or np.abs(signed_areas(packed)).sum() < _LEAST_KEPT * areas.sum():
        return _warped(uvs, worth, 0 * chart, Warp(*_cell_costs(uvs, tensors, floor)))
    return _swollen(packed, worth, chart, size, *_cell_costs(packed, _carried(tensors, uvs, packed), floor))


def _swollen(
    uvs: np.ndarray, worth: np.ndarray, chart: np.ndarray, size: int, tensors: np.ndarray, floor: np.ndarray
) -> np.ndarray:
    """Packed charts, warped together into the room that packing left. Gutters push back, and must stay open."""
    fine, half = 2 * _FINE, gutter(size) / size * _FINE  # half a gutter, in fine cells
    narrow = resized(_crowded(uvs, chart, fine, 2 * half).astype(np.float32), GRID, GRID) > 0
    amplitude = np.sqrt(_trace(tensors))
    firmness = (_GUTTER_FIRMNESS * amplitude.sum() / max(np.count_nonzero(amplitude), 1)) ** 2 / 2
    warped = _warped(uvs, worth, 0 * chart, Warp(tensors + narrow * firmness * (1, 0, 1), floor))
    border = 0.5 / size
    for share in (1, 0.85, 0.7, 0.5, 0.3):
        trial = uvs + share * (warped - uvs)
        if not _crowded(trial, chart, 2 * fine, 2 * half * _NARROWEST).any():
            return border + (1 - 2 * border) * trial
    return uvs


def _crowded(uvs: np.ndarray, chart: np.ndarray, cells: int, reach: float) -> np.ndarray:
    """Which of cells² are within `reach` of two charts. Charts at opposite edges are not neighbours here."""
    order, spare = np.argsort(chart, kind="stable"), int(reach) + 1
    inset = (uvs[order] * cells + spare) / (cells + 2 * spare)
    canvas = np.zeros((cells + 2 * spare,) * 2, np.int32)
    last, first = (paint(canvas.copy(), inset[::way], chart[order][::way], reach) for way in (1, -1))
    return (last != first)[spare:-spare, spare:-spare]


def _trace(tensors: np.ndarray) -> np.ndarray:
    return tensors[..., 0] + tensors[..., 2]


def _triangle_means(uvs: np.ndarray, image: np.ndarray) -> np.ndarray:
    owner = paint(np.zeros(image.shape[:2], np.int32), uvs, np.arange(1, len(uvs) + 1)).ravel()
    sums = [np.bincount(owner, image[..., c].ravel(), len(uvs) + 1)[1:] for c in range(image.shape[2])]
    counts = np.bincount(owner, minlength=len(uvs) + 1)[1:, None]
    return (np.column_stack(sums) + sample_bilinear(image, centres(uvs))) / (counts + 1)


def _carried(tensors: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The triangles' tensors along the axes of their new UVs."""
    back = np.clip(inverses(new[:, 1:] - new[:, :1]) @ (old[:, 1:] - old[:, :1]), -8, 8)
    return (back @ tensors[:, [[0, 1], [1, 2]]] @ back.transpose(0, 2, 1))[:, [0, 0, 1], [0, 1, 1]]


def _chart_scales(change: np.ndarray, floor: np.ndarray, areas: np.ndarray, chart: np.ndarray) -> np.ndarray:
    """The scales that minimise the sum of sqrt(change / scale² + floor) within a fixed total area."""
    area = np.maximum(np.bincount(chart, areas), 1e-12)
    squares = np.ones(len(area))
    for _ in range(12):
        gain = np.bincount(chart, change / np.sqrt(change / squares[chart] + floor + 1e-300))
        squares = np.sqrt(gain / area) + 1e-150
        squares = np.clip(squares * _PACKED_SHARE / (squares @ area), _SMALLEST_SCALE**2, 1e4)
    return np.sqrt(squares)


def _cell_costs(uvs: np.ndarray, tensors: np.ndarray, floor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What a Warp takes, from the same for each triangle. Costs are square roots, so those are what is summed."""
    amplitude = np.sqrt(_trace(tensors)) + 1e-100
    table = np.column_stack([amplitude, tensors / amplitude[:, None], np.sqrt(floor)])
    table /= table[:, [0, 4]].mean()
    cells = np.dstack([resized(plane, GRID, GRID) for plane in np.moveaxis(weight_map(uvs, table, _FINE, _FINE), 2, 0)])
    return cells[..., 1:4].astype(float) * cells[..., :1], cells[..., 4].astype(float) ** 2


def _warped(uvs: np.ndarray, worth: np.ndarray, chart: np.ndarray, warp: Warp) -> np.ndarray:
    points, triangles = welded(uvs)
    moves = warp.displacement(points)
    # Straight triangles only approximate the warp. That may fold a sliver, or part triangles that share texels.
    low, high = shared_texels(uvs)
    apart = np.abs(centres(uvs[low]) - centres(uvs[high])).max(axis=1, initial=0) > 1e-6
    stacked = np.isin(np.arange(len(uvs)), [low[apart], high[apart]])
    slip = np.abs(centres(moves[triangles]) - warp.displacement(centres(uvs))).max(axis=1) * stacked
    share, facing = np.ones(chart.max() + 1), np.sign(signed_areas(uvs))
    owner = np.zeros(len(points), np.int32)
    owner[triangles] = chart[:, None]
    for smaller in (0.6, 0.3, 0.0, 0.0):
        warped = _unfolded(points, points + moves * share[owner, None], triangles, facing)
        faulty = (signed_areas(warped) * facing < 0) | (slip * share[chart] > 5e-4)
        spoilt = np.bincount(chart, worth * faulty) > _MOST_FAULTY * np.bincount(chart, worth)
        if not spoilt.any():
            break
        share[spoilt] = smaller
    return warped


def _unfolded(old: np.ndarray, new: np.ndarray, triangles: np.ndarray, facing: np.ndarray) -> np.ndarray:
    """The corners of `new`, with each triangle that has turned over nudged back towards its old shape."""
    suspects = np.arange(len(triangles))
    for _ in range(60):
        folded = suspects[signed_areas(new[triangles[suspects]]) * facing[suspects] < 0]
        if not len(folded):
            break
        rows = triangles[folded]
        was, now = ((points[rows] - centres(points[rows])[:, None]) @ np.array([1, 1j]) for points in (old, new))
        similar = was * ((now * was.conj()).sum(axis=1) / (was * was.conj()).sum(axis=1))[:, None] - now
        np.add.at(new, rows, 0.2 * np.dstack([similar.real, similar.imag]))
        moved = np.zeros(len(new), bool)
        moved[rows] = True
        suspects = np.flatnonzero(moved[triangles].any(axis=1))
    return new[triangles]
