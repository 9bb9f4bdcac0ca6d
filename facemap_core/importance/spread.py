"""Per-site scores, carried through the anchors onto any points.

The scores are spread through space rather than along edges, so topology, UVs and separate shells make no difference.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from facemap_core.base.kernels import kernel, over_range
from facemap_core.face.anchors import NAMES, TYPICAL, Face
from facemap_core.importance.sites import SITES

FLOOR = 0.1
"""The saliency far from the face. The study sets zero there, but ears and silhouettes are seen too."""

_HEAD_CENTRE = np.array([0.0, -0.3, -0.3])
_FADE = (1.2, 1.9)  # distances from the head's centre between which the field sinks to the floor
# Crown, sides and back of the skull, and the throat.
_UNWATCHED = ((0, 1.1, -0.5), (0.7, 0.6, -0.9), (0.5, -0.2, -1.7), (0, 0.6, -1.7), (0.5, -1.3, -0.9), (0, -1.6, -0.4))
_ROUNDING = 0.08  # of the biharmonic kernel's tip, so that the map has no spike at a site


def to_typical(points: np.ndarray, face: Face) -> np.ndarray:
    """World points on the typical face: in the face frame, then warped so that all eight anchors match."""
    own = face.to_local(np.array([face.anchors[name] for name in NAMES]))
    local = face.to_local(points)
    return local + _biharmonic(own, np.array([TYPICAL[name] for name in NAMES]) - own, local, rounding=0.2)


def spread_scores(points: np.ndarray, face: Face, scores: Mapping[str, float]) -> np.ndarray:
    """Saliency at world points, from FLOOR up to 1 at the site with the highest of `scores`."""
    peak = max(scores.values())
    values = {SITES[name].place: max(score / peak, FLOOR) for name, score in scores.items()}
    values |= dict.fromkeys(_UNWATCHED, FLOOR)
    values |= {(-x, y, z): value for (x, y, z), value in values.items()}
    typical = to_typical(points, face)
    field = _biharmonic(np.array(list(values)), np.array(list(values.values()))[:, None], typical, _ROUNDING)[:, 0]
    near = np.clip((_FADE[1] - np.linalg.norm(typical - _HEAD_CENTRE, axis=1)) / (_FADE[1] - _FADE[0]), 0, 1)
    return (FLOOR + (np.clip(field, FLOOR, 1) - FLOOR) * near**2 * (3 - 2 * near)).astype(np.float32)


def _biharmonic(centres: np.ndarray, values: np.ndarray, points: np.ndarray, rounding: float) -> np.ndarray:
    """The smoothest field in space through `values` at `centres`, read at `points`."""
    count = len(centres)
    system = np.ones((count + 1, count + 1))
    system[:count, :count] = np.sqrt(((centres[:, None] - centres) ** 2).sum(axis=-1) + rounding**2)
    system[count, count] = 0
    weights = np.linalg.lstsq(system, np.vstack([values, np.zeros(values.shape[1])]), rcond=1e-10)[0]
    field = np.empty((len(points), values.shape[1]))
    tables = (np.array(table, float, order="C") for table in (points, centres.T, weights.T))
    over_range(_sum_kernels, len(points), *tables, rounding**2, field)
    return field


@kernel
def _sum_kernels(
    start: int, stop: int, points: np.ndarray, centres: np.ndarray, weights: np.ndarray, blunt: float, out: np.ndarray
) -> None:
    for i in range(start, stop):
        for column in range(len(weights)):
            total = weights[column, -1]
            for c in range(centres.shape[1]):
                x, y, z = points[i, 0] - centres[0, c], points[i, 1] - centres[1, c], points[i, 2] - centres[2, c]
                total += weights[column, c] * np.sqrt(x * x + y * y + z * z + blunt)
            out[i, column] = total
