"""Looking up textures."""

from __future__ import annotations

import cv2
import numpy as np

from facemap_core.base.kernels import kernel


def sample_bilinear(image: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """Values (N, C) of a repeating (H, W, C) image at `uv` (N, 2), whose origin is the top left corner."""
    return _sample(
        np.ascontiguousarray(image, np.uint8 if image.dtype == np.uint8 else np.float32),
        np.ascontiguousarray(uv, np.float32),
    )


def fill_outward(image: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """Give every texel outside `covered` the value of the nearest one inside, so that filtering does not bleed."""
    if covered.all() or not covered.any():
        return image.copy()
    holes = ~covered
    nearest = cv2.distanceTransformWithLabels(holes.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)[1]
    filled, targets = image.copy(), np.flatnonzero(holes)
    rows = filled.reshape(covered.size, -1)
    rows[targets] = rows.take(np.flatnonzero(covered)[nearest.ravel()[targets] - 1], axis=0)
    return filled


@kernel
def _sample(image: np.ndarray, uv: np.ndarray) -> np.ndarray:
    height, width, channels = image.shape
    out = np.empty((len(uv), channels), np.float32)
    for i in range(len(uv)):
        x, y = uv[i, 0] * width - 0.5, uv[i, 1] * height - 0.5
        left, top = int(np.floor(x)), int(np.floor(y))
        fx, fy = x - left, y - top
        if not (0 <= left < width and 0 <= top < height):  # dividing is slow
            left, top = left % width, top % height
        x0, x1 = np.uint32(left), np.uint32(left + 1 if left + 1 < width else 0)
        y0, y1 = np.uint32(top), np.uint32(top + 1 if top + 1 < height else 0)
        for c in range(channels):
            upper = image[y0, x0, c] * (1 - fx) + image[y0, x1, c] * fx
            lower = image[y1, x0, c] * (1 - fx) + image[y1, x1, c] * fx
            out[i, c] = upper * (1 - fy) + lower * fy
    return out
