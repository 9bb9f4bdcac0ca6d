"""How two shots through one camera differ, pixel by pixel, at half their resolution."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from facemap_core.report.looks import Shot


class Measure(NamedTuple):
    title: str
    unit: str
    meaning: str


MEASURES = {
    "colour": Measure(
        "Colour", "ΔE", "CIELAB distance (ΔE 1976) between the shaded pictures. About 2 is just visible."
    ),
    "normal": Measure("Shading", "°", "Angle between the shading normals."),
    "distance": Measure("Distance", "file units", "Gap between the surfaces on each line of sight, along the normal."),
    "outline": Measure("Outline", "%", "Share of the pixels that only one of the two covers: holes and lost outline."),
}


def halved(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)


def every_other(image: np.ndarray) -> np.ndarray:
    return image[1::2, 1::2]


def differences(source: Shot, other: Shot) -> dict[str, np.ndarray]:
    """An image for each of MEASURES, NaN where that measure has nothing to say."""
    depths = every_other(source.depth), every_other(other.depth)
    in_source, in_other = np.isfinite(depths)
    either, both = in_source | in_other, in_source & in_other
    labs = [cv2.cvtColor(halved(shot.shaded) / np.float32(255), cv2.COLOR_RGB2Lab) for shot in (source, other)]
    gap = np.abs(np.subtract(*depths, where=both, out=np.full_like(depths[0], np.nan)))
    angle = np.full_like(gap, np.nan)
    if source.normals is not None:
        gap *= np.abs(every_other(source.normals)[..., 2])
        if other.normals is not None:
            chord = _lengths(every_other(source.normals) - every_other(other.normals))
            angle[both] = np.degrees(2 * np.arcsin(np.minimum(chord[both] / 2, 1)))
    return {
        "colour": np.where(either, _lengths(labs[0] - labs[1]), np.nan),
        "normal": angle,
        "distance": gap,
        "outline": np.where(either, np.float32(100) * ~both, np.nan),
    }


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
