"""The crop around a face, and resampling a picture into it."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from facemap_core.portrait.measures import SIZE
from facemap_core.portrait.photo import Photo, lightness

_LOBES = 3
_SPARE_DETAIL = 1.25  # whole-pixel averaging stops this far above the crop's resolution, and Lanczos does the rest


@dataclass(frozen=True, eq=False)
class Crop:
    """A turned rectangle in a picture's pixels, where the first pixel's centre is (0.5, 0.5)."""

    centre: np.ndarray
    size: np.ndarray  # width and height
    angle: float = 0.0  # clockwise, in radians

    @classmethod
    def at(cls, left: float, top: float, width: float, height: float) -> Crop:
        return cls(np.array([left + width / 2, top + height / 2]), np.array([width, height], float))

    @classmethod
    def around(cls, outline: np.ndarray, angle: float = 0.0) -> Crop:
        """The smallest crop of the published shape that holds a face's (N, 2) outline, with the chin at its bottom."""
        axes = cls(np.zeros(2), np.array(SIZE), angle).to_picture[:, :2]
        low, high = (outline @ axes).min(axis=0), (outline @ axes).max(axis=0)
        size = np.multiply(SIZE, ((high - low) / SIZE).max())
        return cls(axes @ ((low[0] + high[0]) / 2, high[1] - size[1] / 2), size, angle)

    @property
    def to_picture(self) -> np.ndarray:
        """(2, 3), from the pixels of the resampled crop."""
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        linear = np.array([[cos, -sin], [sin, cos]]) * self.size / SIZE
        return np.c_[linear, self.centre - linear @ SIZE / 2]

    @property
    def from_picture(self) -> np.ndarray:
        return cv2.invertAffineTransform(self.to_picture)

    @property
    def corners(self) -> np.ndarray:
        return np.c_[np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * SIZE, np.ones(4)] @ self.to_picture.T

    def document(self) -> dict[str, float]:
        values = (*self.centre, *self.size, (np.degrees(self.angle) + 180) % 360 - 180)
        names = ("centre_x", "centre_y", "width", "height", "roll")
        return {name: round(float(value), 1) for name, value in zip(names, values, strict=True)}

    def lightness(self, photo: Photo) -> np.ndarray:
        part, matrix = self._part(photo.pixels)
        return np.clip(_resampled(lightness(photo.srgb(part)), matrix), 0, 1)

    def colours(self, photo: Photo) -> np.ndarray:
        """8-bit sRGB."""
        part, matrix = self._part(photo.pixels)
        return cv2.convertScaleAbs(_resampled(photo.srgb(part), matrix), alpha=255 / np.iinfo(part.dtype).max)

    def mask(self, mask: np.ndarray) -> np.ndarray:
        """The crop of a boolean mask that is as large as the picture."""
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(mask.view(np.uint8), _between_centres(self.to_picture), SIZE, flags=flags).view(bool)

    def _part(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pixels under the crop, reduced by a whole factor, and the matrix from the resampled crop to them."""
        zoom, limit = self.size / SIZE, np.array(pixels.shape[1::-1])
        step, margin = int(np.clip(zoom.min() / _SPARE_DETAIL, 1, limit.min())), 8 * max(zoom.max(), 1)
        low = np.clip(self.corners.min(axis=0) - margin, 0, limit - step).astype(int)
        shape = np.maximum((np.minimum(self.corners.max(axis=0) + margin, limit).astype(int) - low) // step, 1)
        part = pixels[low[1] : low[1] + shape[1] * step, low[0] : low[0] + shape[0] * step]
        if step > 1:
            part = cv2.resize(part, shape, interpolation=cv2.INTER_AREA)
        return part, (self.to_picture - np.c_[np.zeros((2, 2)), low]) / step


def _resampled(values: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Lanczos both up and down: micro-contrast lives in the band that cheaper filters weaken or alias."""
    zoom = np.linalg.norm(matrix[:, :2], axis=1)
    if zoom.max() > 1:
        values = cv2.sepFilter2D(values, -1, *map(_low_pass, zoom), borderType=cv2.BORDER_REPLICATE)
    flags = cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, _between_centres(matrix), SIZE, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _low_pass(zoom: float) -> np.ndarray:
    zoom = max(zoom, 1.0)
    offsets = np.arange(-int(_LOBES * zoom), int(_LOBES * zoom) + 1) / zoom
    weights = np.sinc(offsets) * np.sinc(offsets / _LOBES)
    return weights / weights.sum()


def _between_centres(matrix: np.ndarray) -> np.ndarray:
    """The same map for OpenCV, whose first pixel's centre is (0, 0)."""
    return np.c_[matrix[:, :2], matrix @ (0.5, 0.5, 1) - 0.5]
