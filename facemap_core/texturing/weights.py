"""Importance, from the triangles into the image."""

from __future__ import annotations

import cv2
import numpy as np

from facemap_core.texturing.charts import centres, signed_areas
from facemap_core.texturing.coverage import covered, paint


def weight_map(uvs: np.ndarray, worth: np.ndarray, width: int, height: int) -> np.ndarray:
    """Each triangle's `worth` shared among its cells: smooth, as high at a chart's edge as within, and 0 outside.

    `worth` is (T,), or (T, C) for a map of C channels. Where triangles overlap, the densest in the first one counts.
    """
    table, cells = worth.reshape(len(uvs), -1), np.abs(signed_areas(uvs)) * width * height
    large = np.flatnonzero(cells >= 2)
    large = large[np.argsort(table[large, 0] / cells[large])]
    owners = paint(np.zeros((height, width), np.int32), uvs[large], np.arange(1, len(large) + 1))
    weights = np.vstack([0 * table[:1], table[large] / cells[large, None]]).take(owners, axis=0)
    x, y = np.floor(centres(uvs[cells < 2]) * (width, height)).astype(np.int64).T
    for channel, small in enumerate(table[cells < 2].T):
        weights[..., channel] += np.bincount(y % height * width + x % width, small, owners.size).reshape(owners.shape)
    inside = cv2.GaussianBlur(covered(uvs, width, height).astype(np.float32), (0, 0), 1.2)
    smooth = np.atleast_3d(cv2.GaussianBlur(weights.astype(np.float32), (0, 0), 1.2))
    smooth *= (covered(uvs, width, height, 0.75) / np.maximum(inside, 0.05))[..., None]
    return smooth.reshape(height, width, *worth.shape[1:])
