"""How much of the picture each part of a surface fills, over many views and poses."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from facemap_core.base.kernels import kernel, parallel_map
from facemap_core.face.anchors import Face
from facemap_core.mesh.geometry import mean_over_corners, sum_around
from facemap_core.mesh.world import Surface
from facemap_core.render.camera import Camera
from facemap_core.render.raster import SOLID, Cutouts, rasterise

_GOLDEN_TURN = 137.50776  # degrees
_FAINT = 0.15  # what a mostly transparent face counts for


def all_round(surface: Surface, count: int = 32, size: int = 256, axes: np.ndarray | None = None) -> list[Camera]:
    """Views of the whole model. With `axes` (left, up, forward) known, level views are more common than steep ones."""
    heights = (np.arange(count) + 0.5) / count * 2 - 1
    pitches = np.degrees(np.arcsin(heights)) if axes is None else 25 * heights + 60 * heights**7
    return [Camera.orbiting(*surface.sphere, size, i * _GOLDEN_TURN, pitch, axes) for i, pitch in enumerate(pitches)]


def facing(face: Face, count: int = 16, size: int = 256) -> list[Camera]:
    """Close views of the face, from profile to profile."""
    yaws = 75 * ((np.arange(count) + 0.5) / count * 2 - 1)
    return [face.camera(size, yaw, 25 * np.sin(np.radians(i * _GOLDEN_TURN))) for i, yaw in enumerate(yaws)]


def visibility(
    surface: Surface, cameras: Sequence[Camera], points: np.ndarray | None = None, outline: float = 0.0
) -> np.ndarray:
    """For each point, the mean area on screen per area of surface around it: 0 when hidden, about 0.25 on a ball.

    `points` put the surface in a pose. A pixel on the outline of a separate piece counts `outline` times more.
    """
    posed, cutouts = surface.points if points is None else points, Cutouts.of(surface)
    faint = np.flatnonzero(cutouts.face_masks != SOLID)

    def seen(camera: Camera) -> np.ndarray:
        front = rasterise(posed, surface.triangles, camera, cutouts)
        shown = _scatter(front.triangle, front.weights, surface.triangles, surface.islands, outline)
        if len(faint):  # see-through faces hide nothing, but they are seen
            veil = rasterise(posed, surface.triangles[faint], camera)
            before = np.where(veil.depth < front.depth, veil.triangle, -1).astype(np.int32)
            shown += _FAINT * _scatter(before, veil.weights, surface.triangles[faint], surface.islands, outline)
        return shown * np.float32(camera.pixel_size**2 / len(cameras))

    shown = np.sum(parallel_map(seen, cameras), axis=0)
    area = sum_around(surface.areas / 3, surface.triangles, len(posed))
    return _evened(shown, area, surface.triangles, 12 * cameras[0].pixel_size ** 2 * 4 / len(cameras))


def _evened(shown: np.ndarray, area: np.ndarray, triangles: np.ndarray, enough: float) -> np.ndarray:
    """shown / area, taken over a wider neighbourhood where a point's own area catches too few pixels."""
    table = np.column_stack([shown, area])
    for _ in range(4):
        small = table[:, 1] < enough
        if not small.any():
            break
        wider = sum_around(mean_over_corners(table, triangles), triangles, len(table)) / 2
        table = np.where(small[:, None], wider, table)
    return np.minimum(table[:, 0] / np.maximum(table[:, 1], 1e-30), 4)


@kernel
def _scatter(
    shown: np.ndarray, weights: np.ndarray, triangles: np.ndarray, islands: np.ndarray, outline: float
) -> np.ndarray:
    """The pixels that each point accounts for."""
    total = np.zeros(len(islands), np.float32)
    for y in range(1, shown.shape[0] - 1):
        for x in range(1, shown.shape[1] - 1):
            if shown[y, x] >= 0:
                island, worth = islands[triangles[shown[y, x], 0]], 1.0
                for beside in (shown[y, x - 1], shown[y, x + 1], shown[y - 1, x], shown[y + 1, x]):
                    if beside < 0 or islands[triangles[beside, 0]] != island:
                        worth = 1 + outline
                for corner in range(3):
                    total[triangles[shown[y, x], corner]] += worth * weights[y, x, corner]
    return total
