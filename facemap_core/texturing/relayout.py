"""New UVs whose texel density follows importance: each chart is warped within itself, scaled, and packed again."""

from __future__ import annotations

import cv2
import numpy as np

from facemap_core.image.sampling import sample_bilinear
from facemap_core.image.texels import resized
from facemap_core.texturing.charts import centres, chart_numbers, shared_texels, signed_areas, welded
from facemap_core.texturing.coverage import paint
from facemap_core.texturing.lookup import inverses
from facemap_core.texturing.packing import pack
from facemap_core.texturing.warp import GRID, Warp
from facemap_core.texturing.weights import weight_map

_FINE = 4 * GRID
_ISOTROPY = 0.15  # share of a place's detail that is counted in every direction
_LEAST_DETAIL = 0.4  # of the mean: flat regions keep some texels too
_SATURATION = 0.3  # how soon more texels stop helping, as they near the source's density
_PACKED_SHARE = 0.75
_LEAST_KEPT = 0.45  # of the source's coverage; if gutters leave less, the charts stay in their places
_SMALLEST_SCALE = 0.2
_MOST_FAULTY = 0.002  # of a chart's worth


def detail_map(picture: np.ndarray, size: int) -> np.ndarray:
    """The structure tensor (xx, xy, yy) of the detail in (H, W, C) values that `size` texels would blur."""
    side = min(2 * size, max(picture.shape[:2]), 2048)
    values = resized(picture, side, side).astype(np.float32)
    values -= np.atleast_3d(cv2.GaussianBlur(values, (0, 0), 1.5))
    dx, dy = (np.atleast_3d(cv2.Sobel(values, -1, x, 1 - x, scale=1 / 8)) for x in (1, 0))
    products = [np.einsum("ijc,ijc->ij", a, b) / values.shape[2] for a, b in ((dx, dx), (dx, dy), (dy, dy))]
    return cv2.GaussianBlur(np.dstack([resized(product, _FINE, _FINE) for product in products]), (0, 0), 1.5)


def relayout(uvs: np.ndarray, worth: np.ndarray, detail: np.ndarray, size: int, reduction: float) -> np.ndarray:
    """New `uvs` for an image of `size`, which is `reduction` times the source's side. `worth` is per triangle."""
    trace = detail[..., 0] + detail[..., 2]
    evenly = _ISOTROPY * trace + (_LEAST_DETAIL * np.sqrt(trace).mean()) ** 2 + 1e-12
    detail = detail.astype(float) + evenly[..., None] * (1, 0, 1)
    tensors = _triangle_means(uvs, detail) * worth[:, None] ** 2
    floor = _SATURATION * reduction**2
    chart, areas = chart_numbers(uvs), np.abs(signed_areas(uvs))
    plain = tensors[:, 0] + tensors[:, 2]
    # Charts get their shares by scaling, so the warp is told that each deserves just the room it has.
    evened = np.bincount(chart, areas) / np.maximum(np.bincount(chart, np.sqrt(plain)), 1e-300)
    scales = _chart_scales(plain, floor * plain, areas, chart)
    warped = _warped(uvs, worth * evened[chart], detail, floor * scales[chart] ** 2, chart)
    change = _change(uvs, warped, tensors)
    scales = _chart_scales(change, floor * plain, np.abs(signed_areas(warped)), chart)
    packed = pack(warped * scales[chart, None, None], chart, size)
    if packed is not None and np.abs(signed_areas(packed)).sum() >= _LEAST_KEPT * areas.sum():
        return packed
    return _warped(uvs, worth, detail, np.full(len(uvs), floor), np.zeros_like(chart))


def _triangle_means(uvs: np.ndarray, image: np.ndarray) -> np.ndarray:
    owner = paint(np.zeros(image.shape[:2], np.int32), uvs, np.arange(1, len(uvs) + 1)).ravel()
    sums = [np.bincount(owner, image[..., c].ravel(), len(uvs) + 1)[1:] for c in range(image.shape[2])]
    counts = np.bincount(owner, minlength=len(uvs) + 1)[1:, None]
    return (np.column_stack(sums) + sample_bilinear(image, centres(uvs))) / (counts + 1)


def _change(old: np.ndarray, new: np.ndarray, tensors: np.ndarray) -> np.ndarray:
    """For each triangle, the signal's squared change along the two new axes."""
    back = inverses(new[:, 1:] - new[:, :1]) @ (old[:, 1:] - old[:, :1])
    x, y = np.clip(back, -8, 8).transpose(2, 1, 0)
    return (x * x * tensors[:, 0] + 2 * x * y * tensors[:, 1] + y * y * tensors[:, 2]).sum(axis=0)


def _chart_scales(change: np.ndarray, floor: np.ndarray, areas: np.ndarray, chart: np.ndarray) -> np.ndarray:
    """The scales that minimise the sum of sqrt(change / scale² + floor) within a fixed total area."""
    area = np.maximum(np.bincount(chart, areas), 1e-12)
    squares = np.ones(len(area))
    for _ in range(12):
        gain = np.bincount(chart, change / np.sqrt(change / squares[chart] + floor + 1e-300))
        squares = np.sqrt(gain / area) + 1e-150
        squares = np.clip(squares * _PACKED_SHARE / (squares @ area), _SMALLEST_SCALE**2, 1e4)
    return np.sqrt(squares)


def _warped(
    uvs: np.ndarray, worth: np.ndarray, detail: np.ndarray, floors: np.ndarray, chart: np.ndarray
) -> np.ndarray:
    weights = weight_map(uvs, worth / max(worth.max(), 1e-300), _FINE, _FINE)
    amplitude = np.sqrt(detail[..., 0] + detail[..., 2])
    # A cell's cost is a sum of square roots, so those are what is averaged.
    tensors = resized(detail * (weights / amplitude)[..., None], GRID, GRID)
    total = tensors[..., :1] + tensors[..., 2:]
    floor = resized(paint(np.zeros((_FINE, _FINE), np.float32), uvs, floors, 2), GRID, GRID)
    points, triangles = welded(uvs)
    warp = Warp(tensors * total, (floor * total**2)[..., 0])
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
