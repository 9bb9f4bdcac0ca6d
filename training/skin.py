"""What sets one skin apart from another: tone, wrinkles, freckles, beard, brows and pores, drawn by rule.

Marks are drawn on a front view, in MakeHuman's coordinates, and projected onto the base mesh.
"""

from __future__ import annotations

import cv2
import numpy as np

from facemap_core.image.sampling import fill_outward, sample_bilinear
from facemap_core.mesh.geometry import interpolate
from facemap_core.render.raster import rasterise_uvs
from facemap_core.sample import paint
from facemap_core.sample.paint import ramp
from facemap_core.sample.parts import ATLAS
from facemap_core.sample.quads import Quads

_TEXTURE = 1024
_TONES = 4  # painted once; other tones are blends
_CANVAS, _CORNER, _SIDE = 768, np.array([-1.15, 8.2]), 2.3
_X, _Y = np.meshgrid(
    *(c + s * np.linspace(0, _SIDE, _CANVAS, dtype="f4") for c, s in zip(_CORNER, (1, -1), strict=True))
)
# A crease's start, middle and end on the subject's left, the step to its next copy, and the most copies.
_CREASES = (
    (((0.0, 7.6), (0.25, 7.63), (0.48, 7.6)), (0, 0.075), 5),  # forehead
    (((0.05, 7.36), (0.045, 7.45), (0.06, 7.55)), (0.04, 0), 2),  # frown
    (((0.48, 7.22), (0.55, 7.2), (0.62, 7.17)), (0, 0.04), 5),  # crow's feet
    (((0.18, 7.21), (0.31, 7.16), (0.47, 7.2)), (0, -0.04), 3),  # under the eye
    (((0.18, 6.95), (0.29, 6.78), (0.33, 6.56)), (0.08, -0.01), 3),  # from the nose to the mouth
    (((0.26, 6.58), (0.29, 6.47), (0.28, 6.35)), (0.08, 0.02), 2),  # under the mouth's corner
    (((0.03, 6.73), (0.035, 6.77), (0.035, 6.81)), (0.04, -0.008), 5),  # upper lip
    (((0.0, 6.44), (0.09, 6.43), (0.17, 6.39)), (0, -0.05), 2),  # chin
)


class Complexion:
    def __init__(self, random: np.random.Generator, age: float) -> None:
        self._random = random
        self.tone, self.exposure = random.random(), random.uniform(0.75, 1.05)
        self.softness = random.choice([0, 0, 0.7, 1.3])  # a blur in texels, as a small or a filtered texture has
        self.hair_colour = np.array([40, 29, 24]) * random.uniform(0.5, 1.6) + 150 * (random.random() < 0.25 * age)
        creases = self._creases(age)
        beard = self._beard() if random.random() < 0.35 else np.zeros_like(creases)
        brows = _blob((0.33, 7.46), 0.23, random.uniform(0.02, 0.055)) * random.choice([0, 0.7, 1.3])
        hair = np.clip((beard + brows) * (1 + 0.55 * self._noise(0.8)), 0, 1)
        lips_and_lids = _blob((0, 6.62), 0.22, 0.07) + _blob((0.31, 7.31), 0.17, 0.06)
        shade = random.uniform(0.05, 0.3) * creases + self._spots() + random.choice([0, 0, 0.15, 0.4]) * lips_and_lids
        shade += random.uniform(0, 0.05) * self._noise(0.8) * self._patches() + random.uniform(0, 0.03) * self._noise(6)
        self.marks = np.dstack([shade, hair])
        rough = random.uniform(0, 0.0018) * self._noise(3) * self._patches() + 0.0025 * beard * self._noise(2.5)
        self._relief = rough + random.uniform(0, 0.012) * brows - random.uniform(0.003, 0.013) * _blurred(creases, 1.5)

    def relief(self, points: np.ndarray) -> np.ndarray:
        """How far each point of the skin moves along its normal."""
        return _projected(self._relief[..., None], points)[:, 0]

    def _noise(self, grain: float) -> np.ndarray:
        field = _blurred(self._random.standard_normal((_CANVAS, _CANVAS), np.float32), grain)
        return field / field.std()

    def _patches(self) -> np.ndarray:
        """From 0 to 2, changing over a few centimetres."""
        coarse = self._random.random((9, 9), np.float32)
        return 2 * cv2.resize(coarse, (_CANVAS, _CANVAS), interpolation=cv2.INTER_CUBIC).clip(0, 1)

    def _creases(self, age: float) -> np.ndarray:
        random, canvas = self._random, np.zeros((_CANVAS, _CANVAS), np.uint8)
        along = np.linspace(0, 2, 16)
        for line, step, most in _CREASES:
            for copy in range(random.binomial(most, 0.1 + 0.8 * age) * (random.random() < 0.8)):
                depth = random.uniform(0.3, 1)
                for side in (-1, 1):
                    knots = (line + copy * np.array(step) + random.normal(0, 0.008, (3, 2))) * (side, 1)
                    curve = np.vander(along, 3) @ np.polyfit((0, 1, 2), knots, 2)
                    cv2.polylines(canvas, [_pixels(curve)], False, 255 * depth * random.uniform(0.7, 1), 2, cv2.LINE_AA)
        return _blurred(canvas / np.float32(180), random.uniform(0.8, 2))

    def _spots(self) -> np.ndarray:
        """Freckles in a band or two, and a few moles."""
        random, canvas = self._random, np.zeros((_CANVAS, _CANVAS), np.uint8)
        places = [random.uniform((-0.7, 6.2), (0.7, 7.9), (random.integers(6), 2))]
        for _ in range(random.choice([0, 0, 1, 2])):
            middle, spread = random.uniform((0, 6.8), (0.5, 7.7)), random.uniform(0.08, 0.22, 2)
            count = random.integers(60, 500)
            places.append(random.normal(middle, spread, (count, 2)) * np.c_[random.choice([-1, 1], count), [1] * count])
        darkest = random.uniform(40, 120)
        for pixel in _pixels(np.concatenate(places)).tolist():
            cv2.circle(canvas, pixel, int(random.integers(1, 4)), darkest * random.uniform(0.4, 1), -1, cv2.LINE_AA)
        return _blurred(canvas / np.float32(255), 0.7)

    def _beard(self) -> np.ndarray:
        x = np.abs(_X)
        jaw = ramp(_Y - np.interp(x, (0, 0.25, 0.45, 0.7), (6.5, 6.58, 6.78, 7.05)).astype("f4"), 0.05, -0.1)
        pieces = np.array([jaw, _blob((0, 6.35), 0.22, 0.16), _blob((0.08, 6.77), 0.2, 0.05)])
        worn = pieces[self._random.random(3) < 0.65].sum(axis=0).clip(0, 1)
        return worn * (1 - _blob((0, 6.62), 0.25, 0.08)) * self._random.uniform(0.15, 0.9)


class Painter:
    """The sample head's texture, with a complexion on top."""

    def __init__(self, skin: Quads) -> None:
        self._atlases = np.array([paint.atlas(skin, tone, _TEXTURE) for tone in np.linspace(0, 1, _TONES)])
        triangles, corners = skin.triangles()
        fragments = rasterise_uvs(skin.uvs[:, :2], corners, _TEXTURE, _TEXTURE)
        face, weights = fragments.hits
        places = fill_outward(fragments.picture(interpolate(skin.points, triangles[face], weights)), fragments.covered)
        self._places = places[: round(ATLAS["head"][3] * _TEXTURE)]

    def atlas(self, complexion: Complexion) -> np.ndarray:
        below, share = divmod(complexion.tone * (_TONES - 1), 1)
        image = cv2.addWeighted(self._atlases[int(below)], 1 - share, self._atlases[int(below) + 1], share, 0)
        head = image[: len(self._places)]
        marks = _projected(complexion.marks, self._places.reshape(-1, 3)).reshape(*head.shape[:2], 2)
        colours = head * complexion.exposure * (1 - marks[..., :1] * np.array([0.85, 1, 1.05], "f4"))
        head[:] = np.clip(colours + marks[..., 1:] * (complexion.hair_colour - colours), 0, 255)
        return _blurred(image, complexion.softness) if complexion.softness else image


def _projected(canvas: np.ndarray, points: np.ndarray) -> np.ndarray:
    uv = (points[:, :2] - _CORNER) * (1, -1) / _SIDE
    return sample_bilinear(canvas, np.clip(uv, 0.001, 0.999)) * ramp(points[:, 2:], 0.5, 0.8)


def _pixels(places: np.ndarray) -> np.ndarray:
    return ((places - _CORNER) * (1, -1) * _CANVAS / _SIDE).round().astype(np.int32)


def _blob(centre: tuple[float, float], half_width: float, half_height: float) -> np.ndarray:
    """A soft oval, and its mirror image."""
    return ramp(np.hypot((np.abs(_X) - centre[0]) / half_width, (_Y - centre[1]) / half_height), 1.3, 0.7)


def _blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)
