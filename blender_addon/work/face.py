"""Finding the face, and a first guess for placing it by hand."""

from __future__ import annotations

import numpy as np

import facemap_core
from facemap_core.base.progress import Progress
from facemap_core.face.anchors import TYPICAL
from facemap_core.mesh.geometry import bounds
from facemap_core.mesh.types import Model
from facemap_core.mesh.world import world_points

_HEADS_IN_A_BODY = 7


def find(model: Model, progress: Progress) -> dict[str, list[float]]:
    return facemap_core.landmarks(model, progress=progress).document()["anchors"]


def guess(model: Model, progress: Progress) -> dict[str, list[float]]:
    """A typical face on the front of the model, or of its top if it is as slim as a body."""
    points = world_points(model)
    low, high = bounds(points)
    width, height, depth = high - low
    if height > 2.5 * min(width, depth):
        low, high = bounds(points[points[:, 1] >= high[1] - height / _HEADS_IN_A_BODY])
    size = 0.5 * min(*(high - low)[:2]) or 1.0
    origin = np.r_[(low + high)[:2] / 2 + (0, 0.2 * size), high[2] - TYPICAL["nose_tip"][2] * size]
    return {name: (origin + np.multiply(place, size)).tolist() for name, place in TYPICAL.items()}
