"""Standard WebP whose quality varies across the picture.

libwebp takes no map of quality. So detail that is too faint to be worth its bits, where it lies, is taken out first,
scale by scale (reverse water-filling), and the encoder spends nothing on it.
"""

from __future__ import annotations

import io

import cv2
import numpy as np
from PIL import Image

from facemap_core.base.kernels import kernel
from facemap_core.image.texels import resized

_SCALES = 5
_NOISE = 0.4  # of a squared step: how fast the faintest detail that is kept grows as the weight falls
_SPARED = 0.5  # the weight above which nothing is taken out
_FALL = 8  # how much fainter detail is kept at each coarser scale
_QUALITY = ((0.5, 100), (2, 92), (4, 80), (8, 50), (16, 20), (40, 0))  # libwebp's setting for a step


class WebpCoder:
    suffix = ".webp"

    def __init__(self, texels: np.ndarray, weights: np.ndarray) -> None:
        """`texels` are 8-bit. `weights` is a map of any size, near 1 where the picture matters."""
        self.alpha = texels[..., 3:]
        self.base = np.ascontiguousarray(np.broadcast_to(texels[..., :3], (*texels.shape[:2], 3)), np.float32)
        self.bands = []
        excess = np.maximum(1 / weights - 1 / _SPARED, 0).astype(np.float32)
        for scale in range(min(_SCALES, min(texels.shape[:2]).bit_length() - 1)):
            height, width, _ = self.base.shape
            coarse = cv2.pyrDown(self.base)
            band, self.base = self.base - cv2.pyrUp(coarse, dstsize=(width, height)), coarse
            energy = cv2.GaussianBlur(np.einsum("ijc,ijc->ij", band, band) / 3, (0, 0), 2) + 1e-6
            self.bands.append((band, resized(excess, width, height)[..., 0] * (_NOISE / _FALL**scale) / energy))

    def encode(self, step: float) -> bytes:
        """`step` is about that of a JPEG of the same quality."""
        values = self.base
        for band, faintness in reversed(self.bands):
            values = cv2.pyrUp(values, dstsize=band.shape[1::-1])
            _add_detail(values, band, faintness, np.float32(step**2))
        steps, qualities = np.transpose(_QUALITY)
        quality = float(np.interp(np.log(step), np.log(steps), qualities))
        stream = io.BytesIO()
        colours = cv2.convertScaleAbs(np.maximum(values, 0))
        picture = Image.fromarray(np.dstack([colours, self.alpha]) if self.alpha.size else colours)
        picture.save(
            stream, "WEBP", quality=quality, alpha_quality=int(np.clip(2 * quality, 10, 100)), exact=True, method=6
        )
        return stream.getvalue()


@kernel
def _add_detail(values: np.ndarray, band: np.ndarray, faintness: np.ndarray, loss: np.float32) -> None:
    for y in range(values.shape[0]):
        for x in range(values.shape[1]):
            kept = max(1 - loss * faintness[y, x], 0)
            for channel in range(3):
                values[y, x, channel] += kept * band[y, x, channel]
