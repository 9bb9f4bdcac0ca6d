"""The three components of face contrast, and two classical baselines.

Each takes `lightness`, CIELAB L* / 100 as (H, W), and a boolean mask. The published values are for a crop of SIZE.
Windows mirror the crop at its border, and take in pixels outside the mask.
"""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from facemap_core.face.masks import FaceMasks

SIZE = (585, 820)  # width and height
COMPONENTS = ("overall", "eye", "micro")
BASELINES = ("rms", "michelson")

_EPSILON = 1e-6
_WINDOWS = (16, 32, 64, 128, 256)
_SIGMAS = (1 / np.sqrt(2), 3 / np.sqrt(2))
_ENERGY_WINDOW = 11
_POWER = 0.6
_TRIMMED_PERCENT = 10  # at each end
_STRIP = 48  # rows at a time, so that the doubles stay in the processor's cache


class Component(NamedTuple):
    value: float
    map: np.ndarray  # (H, W), meaningful inside the mask


def components(lightness: np.ndarray, masks: FaceMasks) -> dict[str, Component]:
    """By name. A component whose mask is empty is left out."""
    measures = zip(COMPONENTS, (overall_contrast, eye_contrast, micro_contrast), masks, strict=True)
    return {name: measure(lightness, mask) for name, measure, mask in measures if mask.any()}


def overall_contrast(lightness: np.ndarray, face: np.ndarray) -> Component:
    """Local deviation over local mean, averaged over five window sizes and over the face."""
    reach, result = max(_WINDOWS) // 2, np.zeros(lightness.shape, np.float32)
    padded = cv2.copyMakeBorder(lightness, *(reach,) * 4, cv2.BORDER_REFLECT)
    # Doubles, because the variance of a flat patch is a small difference of large sums.
    tables = cv2.integral2(padded, sdepth=cv2.CV_64F, sqdepth=cv2.CV_64F)
    for start in range(0, len(face), _STRIP):
        left, top, width, height = cv2.boundingRect(face[start : start + _STRIP].view(np.uint8))
        top += start
        for window in _WINDOWS if width else ():
            x, y, count = left + reach - window // 2, top + reach - window // 2, window**2
            near = (table[y : y + height + window, x : x + width + window] for table in tables)
            bands = (cv2.subtract(part[window:], part[:height]) for part in near)
            sums, squares = (cv2.subtract(band[:, window:], band[:, :width]) for band in bands)
            divisor = sums.astype(np.float32) + np.float32(count * _EPSILON)
            spread = cv2.scaleAdd(squares, -count, np.square(sums, out=sums), squares).astype(np.float32)
            result[top : top + height, left : left + width] += cv2.sqrt(np.abs(spread, out=spread)) / divisor
    result /= len(_WINDOWS)
    return Component(cv2.mean(result, face.view(np.uint8))[0], result)


def eye_contrast(lightness: np.ndarray, eyes: np.ndarray) -> Component:
    """The mean of Otsu's bright class minus that of his dark class. The map is each pixel's lead over the threshold."""
    values = np.sort(lightness[eyes]).astype(float)
    if values[0] == values[-1]:
        return Component(0.0, lightness - np.float32(values[0]))
    dark, sums = np.arange(1, len(values)), np.cumsum(values)
    bright = len(values) - dark
    gaps = (sums[-1] - sums[:-1]) / bright - sums[:-1] / dark
    best = np.argmax(gaps**2 * dark * bright)  # every split is tried, so no histogram's bins show in the result
    return Component(float(gaps[best]), lightness - np.float32(values[best : best + 2].mean()))


def micro_contrast(lightness: np.ndarray, skin: np.ndarray) -> Component:
    """The compressed local energy of a fine band of log lightness, as a trimmed mean over the skin."""
    left, top, width, height = cv2.boundingRect(skin.view(np.uint8))
    radii = [round(4 * sigma) for sigma in _SIGMAS]
    reach = max(radii) + _ENERGY_WINDOW // 2
    near = np.s_[max(top - reach, 0) : top + height + reach, max(left - reach, 0) : left + width + reach]
    logarithm = np.log(lightness[near] + np.float32(_EPSILON))
    logarithm -= cv2.mean(logarithm, skin[near].view(np.uint8))[0]  # the power would magnify large values' rounding
    fine, coarse = (
        cv2.GaussianBlur(logarithm, (2 * radius + 1,) * 2, sigma, borderType=cv2.BORDER_REFLECT)
        for sigma, radius in zip(_SIGMAS, radii, strict=True)
    )
    energy = cv2.blur(np.square(fine - coarse), (_ENERGY_WINDOW,) * 2, borderType=cv2.BORDER_REFLECT)
    response = np.zeros(lightness.shape, np.float32)
    response[near] = np.exp(np.log(np.maximum(energy, np.float32(1e-30))) * np.float32(_POWER / 2))
    values = response[skin]
    trimmed = min(-(-(len(values) - 1) * _TRIMMED_PERCENT // 100), (len(values) - 1) // 2)
    values.partition((trimmed, -1 - trimmed))
    # By rank: where many values tie, as in a clipped highlight, comparing with a percentile would hang on rounding.
    return Component(float(values[trimmed : len(values) - trimmed].mean(dtype=float)), response)


def has_fringe(micro: np.ndarray, skin: np.ndarray) -> bool:
    """Whether the top of the skin has over twice the fine detail of the rest, as hair on a forehead has."""
    _, top, _, height = cv2.boundingRect(skin.view(np.uint8))
    parts = np.s_[top : top + height // 5 : 4, ::4], np.s_[top + 2 * height // 5 :: 4, ::4]
    forehead, rest = (micro[part][skin[part]] for part in parts)
    return bool(len(forehead) and len(rest) and np.median(forehead) > 2 * np.median(rest) + 0.01)


def baselines(lightness: np.ndarray, face: np.ndarray) -> dict[str, float]:
    """RMS contrast (the standard deviation) and Michelson contrast of the face's lightness."""
    values = lightness[face]
    low, high = float(values.min()), float(values.max())
    return {"rms": float(values.std(dtype=float)), "michelson": (high - low) / (high + low + _EPSILON)}
