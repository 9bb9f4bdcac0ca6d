"""Rounding to 8 bits so that every small patch keeps its mean colour (Floyd and Steinberg)."""

from __future__ import annotations

import numpy as np

from facemap_core.base.kernels import kernel


@kernel
def dithered(deep: np.ndarray) -> np.ndarray:
    """8-bit from 16-bit (H, W, C). A value that 8 bits can hold stays as it is, and so does alpha, but for rounding."""
    height, width, channels = deep.shape
    out, owed = np.empty((height, width, channels), np.uint8), np.zeros((height + 1, width + 2), np.float32)
    for c in range(channels):
        owed.fill(0)
        for y in range(height):
            for x in range(width):
                value = deep[y, x, c] / 257
                if c == 3 or abs(value - np.rint(value)) < 0.01:
                    out[y, x, c] = np.rint(value)
                    continue
                value += owed[y, x + 1]
                out[y, x, c] = min(max(np.rint(value), 0), 255)
                error = (value - out[y, x, c]) / 16
                owed[y, x + 2] += 7 * error
                owed[y + 1, x] += 3 * error
                owed[y + 1, x + 1] += 5 * error
                owed[y + 1, x + 2] += error
    return out
