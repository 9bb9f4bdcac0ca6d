"""Which texels of an albedo are skin, judged by colour against a sample of that skin."""

from __future__ import annotations

import cv2
import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.chromophores.tone import to_lab

_LEAST_SKIN = 0.02  # the share of a texture that must have one colour of skin, when no face shows which it is
_SMALL = 0.001  # the share of the texture up to which a hole in skin is a mole or a crease
_HAIRLINE = 0.02  # of the texture's side
_NO_SKIN = "it shows no skin; give the colour map of a face or a body"


def _traits(colours: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log of the luminance, the hue in degrees, and the saturation. Shade changes only the first."""
    lightness, a, b = np.moveaxis(to_lab(colours), -1, 0)
    return 3 * np.log((lightness + 16) / 116), np.degrees(np.arctan2(b, a)), np.hypot(a, b) / (lightness + 16)


def could_be_skin(colours: np.ndarray) -> np.ndarray:
    shade, hue, saturation = _traits(colours)
    most = np.interp(shade, (-2, -0.8), (0.95, 0.55))  # painted dark skin is often deeply saturated
    return (shade > -4.6) & (hue > 10) & (hue < 82) & (saturation > 0.06) & (saturation < most)


def commonest_skin(colours: np.ndarray) -> np.ndarray:
    """Of (N, 3) colours, those around the commonest one that skin can have."""
    possible = colours[could_be_skin(colours)]
    if len(possible) <= _LEAST_SKIN * len(colours):
        raise InputError(_NO_SKIN)
    shade, hue, saturation = _traits(possible)
    traits = np.c_[shade / 0.35, hue / 9, np.log(saturation) / 0.22]
    step = 1 + len(traits) // 400
    shares = (np.abs(traits[::step, None] - traits[::step]).max(axis=2) < 1).mean(axis=1) * len(possible) / len(colours)
    if shares.max() < _LEAST_SKIN:
        raise InputError(_NO_SKIN)
    # Hair and cloth are more often dull, yellow or nearly black than skin is.
    usual = np.exp(-(((hue - 48) / 18) ** 2)) * np.minimum(saturation / 0.25, 1) ** 2 * _ramp(shade, -4.6, -3.3) ** 2
    best = (shares * (shares >= _LEAST_SKIN) * usual[::step]).argmax()
    return possible[np.abs(traits - traits[best * step]).max(axis=1) < 1]


def skin_shares(
    albedo: np.ndarray, sample: np.ndarray, allowed: np.ndarray, lips: np.ndarray | bool = False
) -> np.ndarray:
    """(H, W) from 0 to 1. Colours near that of the (N, 3) `sample` count, if they are joined to much that is nearer.

    Where the `lips` are known to be, skin may be darker and creased.
    """
    shade, hue, saturation = _traits(cv2.GaussianBlur(albedo, (0, 0), 0.6))
    own_shade, own_hue, own_saturation = map(float, _traits(np.median(sample, axis=0)))
    shade, hue, saturation = shade - own_shade, hue - own_hue, saturation / own_saturation
    darkest = float(np.interp(own_shade, (-3, -1), (-1.1, -1.6)))  # on dark skin, hair is not far below
    near = _ramp(shade + np.float32(0.6) * lips, darkest, darkest + 0.5) * _ramp(shade, 2.0, 1.5)
    near *= _ramp(hue, -62, -48) * _ramp(hue, 27, 17)
    near *= _ramp(saturation, 0.3, 0.5) * _ramp(saturation, 3.6, 2.8) * allowed
    nearer = (np.abs(shade) < 0.45) & (np.abs(hue) < 12) & (saturation > 0.7) & (saturation < 1.5)

    # Skin is smooth. Strands of hair are not, and the edge of a garment parts it from the skin beside it.
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    smooth = (near > 0.5) & (cv2.morphologyEx(shade, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < 0.3)
    pieces = cv2.connectedComponents(cv2.morphologyEx(smooth.view(np.uint8), cv2.MORPH_OPEN, disc), connectivity=4)[1]
    sizes, votes = np.bincount(pieces.ravel()), np.bincount(pieces.ravel(), nearer.ravel())
    kept = (votes > 0.2 * sizes) & (sizes > min(_SMALL * pieces.size / 4, 0.2 * sizes[1:].max(initial=0)))
    kept[0] = False
    skin = cv2.dilate((kept[pieces] | lips).view(np.uint8), disc, iterations=2)
    holes = cv2.connectedComponents(1 - skin, connectivity=4)[1]
    skin |= (np.bincount(holes.ravel()) < 4 * _SMALL * holes.size)[holes]

    # At a hairline, skin shows between dark hairs. Left out, it would stay behind as a pale or a dark rim.
    hair = cv2.blur(shade, (3, 3)) < darkest + 0.5
    hairline = _beside(skin) * _beside(hair) * (pieces == 0)
    return near * cv2.blur(np.maximum(hairline, skin), (3, 3))


def _beside(mask: np.ndarray) -> np.ndarray:
    """1 on the mask and near it, fading out over the width of a hairline."""
    reach = _HAIRLINE * max(mask.shape)
    return _ramp(cv2.distanceTransform((mask == 0).view(np.uint8), cv2.DIST_L2, 3).clip(0, reach), reach, reach / 2)


def _ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    return np.clip((values - np.float32(zero)) / np.float32(one - zero), 0, 1)
