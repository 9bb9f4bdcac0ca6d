"""Importance, from the triangles into the image."""

from __future__ import annotations

import cv2
import numpy as np

from facemap_core.texturing.charts import centres, signed_areas
from facemap_core.texturing.coverage import covered, paint


def weight_map(uvs: np.ndarray, worth: np.ndarray, width: int, height: int) -> np.ndarray:
    """Each triangle's `worth` shared among its cells: smooth, as high at a chart's edge as within, and 0 outside."""
    cells = np.abs(signed_areas(uvs)) * width * height
    large = np.flatnonzero(cells >= 2)
    large = large[np.argsort(worth[large] / cells[large])]
    weights = paint(np.zeros((height, width), np.float32), uvs[large], worth[large] / cells[large])
    x, y = np.floor(centres(uvs) * (width, height)).astype(np.int64).T
    small = np.bincount(y % height * width + x % width, np.where(cells < 2, worth, 0), width * height)
    weights += small.reshape(height, width)
    inside = covered(uvs, width, height).astype(np.float32)
    smooth = cv2.GaussianBlur(weights, (0, 0), 1.2) / np.maximum(cv2.GaussianBlur(inside, (0, 0), 1.2), 0.05)
    return smooth * covered(uvs, width, height, 0.75)
