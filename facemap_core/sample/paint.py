"""The sample head's textures, painted by rule. Colours are 8-bit sRGB; places are in MakeHuman's coordinates."""

from __future__ import annotations

import cv2
import numpy as np

from facemap_core.image.sampling import fill_outward, sample_bilinear
from facemap_core.mesh.geometry import interpolate, mean_over_corners, point_normals, sum_around
from facemap_core.render.raster import rasterise_uvs
from facemap_core.sample.makehuman import lip_mask
from facemap_core.sample.parts import ATLAS, eye_angle
from facemap_core.sample.quads import Quads

_TONES = np.array([(240, 202, 182), (214, 160, 126), (150, 98, 68), (78, 52, 42)])
_HAIR = (40, 29, 24)
_EYE = np.array([0.308, 7.284, 1.245], "f4")
_CANVAS, _CANVAS_CORNER, _CANVAS_SIDE = 1024, (-0.8, 7.9), 1.6  # the front view in which brows and freckles are drawn
# The hairline's height by the angle around the head, in degrees from the front.
_HAIRLINE = np.array(
    [
        (0, 7.99),
        (22, 8.0),
        (38, 7.95),
        (50, 7.68),
        (62, 7.5),
        (70, 7.14),
        (79, 7.12),
        (84, 7.42),
        (104, 7.42),
        (122, 6.95),
        (150, 6.68),
        (180, 6.62),
    ]
)


def ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    """A smooth step from 0 at `zero` to 1 at `one`."""
    share = np.clip((values - zero) / (one - zero), 0, 1)
    return share * share * (3 - 2 * share)


def atlas(skin: Quads, tone: float, size: int) -> np.ndarray:
    """8-bit RGB for everything but the lashes."""
    random = np.random.default_rng(7)
    triangles, corners = skin.triangles()
    fragments = rasterise_uvs(skin.uvs[:, :2], corners, size, size)
    face, weights = fragments.hits
    places = interpolate(np.c_[skin.points, _hollowness(skin.points, triangles)], triangles[face], weights)
    lips = sample_bilinear(lip_mask(), interpolate(skin.uvs[:, 2:], corners[face], weights))[:, 0]
    grain, mottle = (_noise(random, cells, size)[fragments.covered] for cells in (700, 70))
    colours = _skin(places, lips, grain, mottle, _front_marks(random), tone)
    image = fill_outward(fragments.picture(np.clip(colours, 0, 255).astype(np.uint8)), fragments.covered)

    def region(name: str) -> np.ndarray:
        left, top, right, bottom = (round(edge * size) for edge in ATLAS[name])
        return image[top:bottom, left:right]

    flesh = {"mouth": (96, 38, 40), "tongue": (176, 88, 92), "gums": (190, 104, 106)}
    for name, colour in (flesh | dict.fromkeys(("socket_left", "socket_right"), (176, 104, 98))).items():
        region(name)[:] = colour
    towards_edge = np.linspace(0, 1, len(region("teeth")))[:, None, None]
    region("teeth")[:] = (214, 196, 164) + towards_edge**0.6 * (26, 38, 56)
    region("eye")[:] = _eye(random, len(region("eye")), tone)
    return image


def lashes() -> np.ndarray:
    """8-bit RGBA: the upper lid's hairs above the lower lid's, with their roots at the bottom."""
    random = np.random.default_rng(3)
    alpha = np.zeros((256, 512), np.uint8)
    for bottom, count, longest in ((127, 70, 122), (255, 30, 80)):
        for along in (np.arange(count) + random.random(count)) / count:
            length = longest * random.uniform(0.7, 1) * (0.35 + 0.65 * np.sin(np.pi * along**1.3) ** 0.5)
            root, lean = along * 512, random.normal(10 * along, 5)
            hair = np.array([(root - 4.5, bottom), (root + lean, bottom - length), (root + 4.5, bottom)])
            cv2.fillConvexPoly(alpha, np.int32(hair * 16), 255, cv2.LINE_AA, 4)
    return np.dstack([np.full((*alpha.shape, 3), (26, 19, 17), np.uint8), alpha])


def _skin(
    places: np.ndarray, lips: np.ndarray, grain: np.ndarray, mottle: np.ndarray, marks: np.ndarray, tone: float
) -> np.ndarray:
    signed_x, y, z, hollow = np.ascontiguousarray(places.T)
    x = np.abs(signed_x)
    base = np.array([np.interp(tone, np.linspace(0, 1, len(_TONES)), channel) for channel in _TONES.T], "f4")
    colours = base[:, None] * (1 + 0.012 * grain + np.array([[0.005], [0.011], [0.011]], "f4") * mottle)

    def near(centre: tuple[float, ...] | np.ndarray, *radii: float) -> np.ndarray:
        return np.exp(-sum(((axis - c) / r) ** 2 for axis, c, r in zip((x, y, z), centre, radii, strict=True)))

    def tint(amount: np.ndarray, factors: tuple[float, float, float]) -> None:
        for channel, factor in zip(colours, factors, strict=True):
            channel *= 1 + amount * (factor - 1)

    def cover(amount: np.ndarray, colour: tuple[int, int, int]) -> None:
        for channel, value in zip(colours, colour, strict=True):
            channel += np.clip(amount, 0, 1) * (value - channel)

    flush = near((0.44, 6.98, 1.35), 0.22, 0.2, 0.4) + near((0, 6.95, 1.68), 0.17, 0.13, 0.2)
    tint(0.6 * flush + near((0.88, 7.1, 0.45), 0.12, 0.4, 0.3), (1.0, 0.88, 0.88))
    tint(near((0.28, 7.29, 1.36), 0.2, 0.11, 0.2), (0.86, 0.8, 0.82))
    tint(ramp(hollow, 0.02, 0.4), (0.86, 0.74, 0.72))
    tint(ramp(lips, 0.1, 0.9) * (1 + 0.06 * grain), (0.88, 0.68, 0.76))
    tint(near((0.075, 6.9, 1.53), 0.05, 0.045, 0.06), (0.45, 0.3, 0.3))
    from_eye = np.sqrt((x - _EYE[0]) ** 2 + (y - _EYE[1]) ** 2 + (z - _EYE[2]) ** 2)
    tint(ramp(from_eye, 0.172, 0.156) * ramp(y, 7.24, 7.3) * ramp(x, 0.17, 0.24), (0.62, 0.55, 0.55))
    front_uv = np.c_[signed_x - _CANVAS_CORNER[0], _CANVAS_CORNER[1] - y] / _CANVAS_SIDE
    brows, freckles = sample_bilinear(marks, np.clip(front_uv, 0.001, 0.999)).T * (z > 0.9)
    tint(freckles, (0.86, 0.78, 0.7))
    cover(brows, _HAIR)
    around = np.degrees(np.arctan2(x, z - 0.55))
    hair = ramp(y - np.interp(around, *_HAIRLINE.T).astype("f4") + 0.014 * grain, -0.05, 0.09)
    cover(hair * (1 - ramp(near((0.86, 7.15, 0.45), 0.13, 0.33, 0.3), 0.2, 0.4)) * (0.9 + 0.05 * grain), _HAIR)
    return colours.T


def _front_marks(random: np.random.Generator) -> np.ndarray:
    """Brows and freckles from 0 to 1, as seen from the front."""
    brows, freckles = np.zeros((2, _CANVAS, _CANVAS), np.uint8)

    def pixel(x: float, y: float) -> tuple[int, int]:
        scale = 16 * _CANVAS / _CANVAS_SIDE
        return round((x - _CANVAS_CORNER[0]) * scale), round((_CANVAS_CORNER[1] - y) * scale)

    for side, along, across, strength in zip(np.tile([-1, 1], 520), *random.random((3, 1040)), strict=True):
        x = 0.1 + 0.45 * along
        y = 7.435 + 0.055 * np.sin(np.pi * along**1.25 * 0.98) + (across - 0.5) * (0.062 - 0.045 * along**2)
        angle = np.interp(along, (0, 0.2, 0.65, 1), (1.3, 0.5, 0.05, -0.55)) - 0.5 * (across - 0.5)
        tip = pixel(side * (x + 0.036 * np.cos(angle)), y + 0.036 * np.sin(angle))
        cv2.line(brows, pixel(side * x, y), tip, (130 + 125 * strength) * min(1, 0.55 + 3 * along), 1, cv2.LINE_AA, 4)
    for x, y, strength in zip(
        random.normal(0, 0.3, 260), random.normal(7.05, 0.09, 260), random.random(260), strict=True
    ):
        cv2.circle(freckles, pixel(x, y), int(14 + 26 * strength**3), 40 + 130 * strength, -1, cv2.LINE_AA, 4)
    return cv2.GaussianBlur(np.dstack([brows, freckles]) / np.float32(255), (0, 0), 0.7)


def _eye(random: np.random.Generator, size: int, tone: float) -> np.ndarray:
    x, y = np.meshgrid(*[np.linspace(-1.05, 1.05, size)] * 2)
    angle, turn = 1.06 * eye_angle(np.hypot(x, y))[..., None], np.arctan2(y, x)[..., None]
    fibres = np.interp(turn, np.linspace(-np.pi, np.pi, 120), random.normal(size=120))
    outer = np.array((84, 116, 110)) + min(1.0, 1.5 * tone**2) * np.array((4, -60, -74))
    iris = (outer + ramp(angle, 0.32, 0.17) * ((128, 88, 44) - outer)) * (1 + 0.13 * fibres)
    iris *= (1 - 0.65 * ramp(angle, 0.34, 0.42)) * (0.06 + 0.94 * ramp(angle, 0.14, 0.165))
    white = (222, 215, 208) - ramp(angle, 0.5, 1.3) * (26, 60, 58) * (1 + 0.15 * fibres)
    colours = iris + ramp(angle, 0.405, 0.45) * (white - iris)
    glint = ramp(np.hypot(x + 0.11, y + 0.12), 0.055, 0.025)[..., None]
    return np.clip(colours + 0.85 * glint * (255 - colours), 0, 255)


def _hollowness(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """How far each point lies below its neighbourhood, as a share of the neighbourhood's size."""
    count = sum_around(np.ones(len(triangles)), triangles, len(points))[:, None]

    def blurred(values: np.ndarray) -> np.ndarray:
        for _ in range(4):
            values = sum_around(mean_over_corners(values, triangles), triangles, len(points)) / count
        return values

    reach = np.linalg.norm(points[triangles[:, 0]] - points[triangles[:, 1]], axis=1)
    rise = np.einsum("ij,ij->i", blurred(points) - points, point_normals(points, triangles))
    return blurred((rise * count[:, 0] / sum_around(reach, triangles, len(points)))[:, None])[:, 0]


def _noise(random: np.random.Generator, cells: int, size: int) -> np.ndarray:
    return cv2.resize(random.standard_normal((cells, cells), np.float32), (size, size), interpolation=cv2.INTER_CUBIC)
