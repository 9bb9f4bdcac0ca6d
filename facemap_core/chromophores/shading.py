"""Taking a photograph of skin apart: spherical-harmonic shading, highlights, and what is left."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from facemap_core.chromophores.tone import LUMINANCE
from facemap_core.chromophores.unwrap import Unwrapped

SURFACE = 0.028  # what the surface of any skin reflects, at a refractive index of 1.4
_LEAST_SHEEN = 0.008  # of that, the part that is spread evenly even under one small lamp
_DARKEST_SHADE = 0.15
_PALEST = 1.15


def harmonics(normals: np.ndarray) -> np.ndarray:
    """(..., 9), in DECA's order and without their constant factors."""
    x, y, z = np.moveaxis(normals, -1, 0)
    return np.stack([np.ones_like(x), x, y, z, x * y, x * z, y * z, x * x - y * y, 3 * z * z - 1], axis=-1)


def fit_shading(maps: Unwrapped) -> np.ndarray:
    """(9, 3) coefficients of the shading that would explain evenly coloured skin, with a median of 1 on it."""
    basis, colours = harmonics(maps.normals[maps.skin][::4]).astype(float), maps.photo[maps.skin][::4]
    colours = colours / np.median(colours, axis=0).clip(1e-4)
    luminance, weights = colours @ LUMINANCE, np.ones(len(basis))
    for _ in range(5):  # highlights, stubble and cast shadows lose their say
        weighted = basis.T * weights / weights.sum()
        grey = np.linalg.solve(weighted @ basis + np.diag([0] + [1e-3] * 8), weighted @ luminance)
        weights = 1 / (1 + ((luminance - basis @ grey) / 0.15) ** 2)
    # Colour is held back harder, or a red nose would pass for a red lamp.
    tint = np.linalg.solve(weighted @ basis + np.diag([0] + [5e-2] * 8), weighted @ (colours - luminance[:, None]))
    light = grey[:, None] + tint
    return light / np.median(basis @ light, axis=0)


def shade(normals: np.ndarray, light: np.ndarray) -> np.ndarray:
    return np.maximum(harmonics(normals) @ light, _DARKEST_SHADE).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Lighting:
    """photograph = albedo × shading + specular"""

    shading: np.ndarray
    specular: np.ndarray

    @classmethod
    def of(cls, maps: Unwrapped, shading: np.ndarray) -> Lighting:
        """With the dichromatic model: a texel is the skin's own colour plus some of the light's, each scaled."""
        delit = maps.photo / shading
        highlights = _highlights(delit, maps.skin)[..., None]
        diffuse = delit - highlights
        body = np.median(diffuse[maps.skin], axis=0)
        # What the highlights leave of the surface's reflection is a sheen, which no colour can reveal. It is taken as a
        # share of each texel: one amount from all of them would turn the faint tints of dark skin into blotches.
        sheen = max(SURFACE - float(highlights[maps.skin].mean()), _LEAST_SHEEN)
        share = np.minimum(sheen / body, 0.7)
        # No patch of a face is much paler than the rest: it had more light than nine harmonics can show.
        paleness = diffuse[..., :1] / (_PALEST * body[0])
        # Nor is a single texel in the shade, such as the nostrils' rim when a beard has passed for shadow.
        shaded = np.minimum(paleness, np.median(shading[maps.skin, 0]) / shading[..., :1])
        missed = np.maximum(blurred_on(maps.skin, paleness, 4), shaded).clip(1)
        return cls(shading * missed, (highlights + share * diffuse) * shading)

    def render(self, albedo: np.ndarray) -> np.ndarray:
        return albedo * self.shading + self.specular

    def remove(self, photo: np.ndarray) -> np.ndarray:
        return np.clip((photo - self.specular) / self.shading, 1e-4, 1)


def blurred_on(mask: np.ndarray, values: np.ndarray, sigma: float) -> np.ndarray:
    """The mean of the (H, W, C) `values` near each texel, over `mask` alone, which may hold weights."""
    weights = mask.astype(np.float32)
    total = np.atleast_3d(cv2.GaussianBlur(values.astype(np.float32) * weights[..., None], (0, 0), sigma))
    return total / np.maximum(cv2.GaussianBlur(weights, (0, 0), sigma), 1e-6)[..., None]


def _highlights(delit: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """The white in each texel, beyond that of the skin's median colour."""
    body = np.median(delit[skin], axis=0)
    white = delit @ np.linalg.pinv(np.array([body, np.ones(3)]), 0.02)[:, 1].astype(np.float32)
    # Paler skin is whiter too. A highlight adds as much to every channel, and pigments hardly change the red.
    return np.clip(np.minimum(white, (delit - body).min(axis=2)), 0, None) * skin
