"""CIELAB, colour differences, and the individual typology angle (ITA). Colours are linear sRGB, under D65."""

from __future__ import annotations

import numpy as np

TO_XYZ = np.array([[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]])
LUMINANCE = TO_XYZ[1].astype(np.float32)
GROUPS = ("very light", "light", "intermediate", "tan", "brown", "dark")
_GROUP_BORDERS = (55, 41, 28, 10, -30)
_TO_RELATIVE = (TO_XYZ / TO_XYZ.sum(axis=1, keepdims=True)).T.astype(np.float32)
_OPPONENT = np.array([[0, 500, 0], [116, -500, 200], [0, 0, -200]], np.float32)
_OFFSET = np.array([16, 0, 0], np.float32)
_KNEE = 6 / 29


def to_lab(colours: np.ndarray) -> np.ndarray:
    """Exact and unclipped, which OpenCV's is not: its table is off by more than the networks are."""
    xyz = colours @ _TO_RELATIVE
    return np.where(xyz > _KNEE**3, np.cbrt(xyz), xyz / (3 * _KNEE**2) + 4 / 29) @ _OPPONENT - _OFFSET


def from_lab(lab: np.ndarray) -> np.ndarray:
    roots = (lab + _OFFSET) @ np.linalg.inv(_OPPONENT)
    return np.where(roots > _KNEE, roots**3, 3 * _KNEE**2 * (roots - 4 / 29)) @ np.linalg.inv(_TO_RELATIVE)


def ita(lab: np.ndarray) -> np.ndarray:
    """In degrees: above 55 is very light skin, and below -30 dark."""
    lab = np.asarray(lab)
    return np.degrees(np.arctan2(lab[..., 0] - 50, np.maximum(lab[..., 2], 1e-6)))


def group_of(angle: float) -> str:
    return GROUPS[sum(angle <= border for border in _GROUP_BORDERS)]


def delta_e(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """CIEDE2000 between CIELAB colours, by the formulas of Sharma, Wu and Dalal (2005)."""
    (l1, a1, b1), (l2, a2, b2) = np.moveaxis(first, -1, 0), np.moveaxis(second, -1, 0)

    def vivid(chroma: np.ndarray) -> np.ndarray:
        return np.sqrt(chroma**7 / (chroma**7 + 25.0**7))

    stretch = 1.5 - vivid((np.hypot(a1, b1) + np.hypot(a2, b2)) / 2) / 2
    z1, z2 = a1 * stretch + 1j * b1, a2 * stretch + 1j * b2
    c1, c2, turn = np.abs(z1), np.abs(z2), np.angle(z2 * z1.conj())
    hue, chroma, grey = (np.angle(z1) + turn / 2) % (2 * np.pi), (c1 + c2) / 2, ((l1 + l2) / 2 - 50) ** 2
    waves = ((-0.17, 1, -30), (0.24, 2, 0), (0.32, 3, 6), (-0.2, 4, -63))
    by_hue = 1 + sum(size * np.cos(times * hue + np.radians(phase)) for size, times, phase in waves)
    dl = (l2 - l1) / (1 + 0.015 * grey / np.sqrt(20 + grey))
    dc = (c2 - c1) / (1 + 0.045 * chroma)
    dh = 2 * np.sqrt(c1 * c2) * np.sin(turn / 2) / (1 + 0.015 * chroma * by_hue)
    blue = -2 * vivid(chroma) * np.sin(np.radians(60) * np.exp(-(((np.degrees(hue) - 275) / 25) ** 2)))
    return np.sqrt(dl**2 + dc**2 + dh**2 + blue * dc * dh)
