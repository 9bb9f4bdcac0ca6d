"""sRGB and linear light."""

from __future__ import annotations

import cv2
import numpy as np


def to_linear(srgb: np.ndarray) -> np.ndarray:
    """Linear light from sRGB values in 0..1."""
    return np.where(srgb <= 0.04045, srgb / 12.92, ((np.maximum(srgb, 0) + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: np.ndarray) -> np.ndarray:
    """sRGB values in 0..1 from linear light, clipped."""
    linear = np.clip(linear, 0, 1)
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


def to_bytes(values: np.ndarray) -> np.ndarray:
    return (np.clip(values, 0, 1) * 255 + 0.5).astype(np.uint8)


def linear_rgba(pixels: np.ndarray) -> np.ndarray:
    """Float32 linear RGBA from 8-bit sRGB with alpha."""
    levels = np.arange(256, dtype=np.float32) / 255
    table = np.stack([to_linear(levels)] * 3 + [levels], axis=-1).astype(np.float32)
    return cv2.LUT(pixels, table[None])


def heat_colours(values: np.ndarray) -> np.ndarray:
    """sRGB in 0..1 for values in 0..1, on the inferno scale without its black end."""
    table = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], cv2.COLORMAP_INFERNO)[0, :, ::-1]
    return table[to_bytes(0.12 + 0.88 * values)].astype(np.float32) / 255
