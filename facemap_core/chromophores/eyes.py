"""The white of an eye in a photograph, and how well it can be read."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from facemap_core.chromophores.tone import LUMINANCE


@dataclass(frozen=True, eq=False)
class Eye:
    white: np.ndarray  # linear RGB
    width: float  # in the photograph's own pixels
    opening: float  # the area between the lids, over the square of the width
    sharpness: float  # the width, over that of the iris's edge
    sides: float  # the luminance beside the iris, over the white's: low if that is only a glint
    iris: float  # its luminance over the white's


def read_eye(crop: np.ndarray, lids: np.ndarray, zoom: float) -> Eye | None:
    """`crop` is linear and upright. `lids` are 16 points in it, with the corners at 0 and 8."""
    filled = cv2.fillPoly(np.zeros(crop.shape[:2], np.uint8), [np.round(lids - 0.5).astype(np.int32)], 1)
    if not (inside := cv2.erode(filled, np.ones((3, 3), np.uint8)).view(bool)).any():
        return None
    white, width, grey = _white(crop[inside]), float(np.linalg.norm(lids[8] - lids[0])), np.sqrt(crop[..., 1])
    steepest = np.percentile(np.abs(cv2.Sobel(grey, cv2.CV_32F, 1, 0, scale=1 / 8))[inside], 95)
    sharpness = float(width * steepest / max(np.ptp(np.percentile(grey[inside], (5, 95))), 1e-3))
    along = _from_corner_to_corner(crop, lids) / max(white @ LUMINANCE, 1e-4)
    opening = cv2.contourArea(lids.astype(np.float32)) / width**2
    return Eye(white, width / zoom, opening, sharpness, np.r_[along[:6], along[-6:]].max(), along.min())


def _white(pixels: np.ndarray) -> np.ndarray:
    whiteness = pixels[:, 1:].sum(axis=1)
    low, high = np.percentile(whiteness, (90, 98), method="nearest")  # above that is the cornea's glint
    return pixels[(whiteness >= low) & (whiteness <= high)].mean(axis=0)


def _from_corner_to_corner(crop: np.ndarray, lids: np.ndarray) -> np.ndarray:
    """20 luminances, each a median across the eye, which thin glints and lashes do not move."""
    rows = np.linspace(lids[1:8], lids[15:8:-1], 9, dtype=np.float32)[2:7] - np.float32(0.5)
    return np.median(cv2.remap(crop, cv2.resize(rows, (20, 5)), None, cv2.INTER_LINEAR) @ LUMINANCE, axis=0)
