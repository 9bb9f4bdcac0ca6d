"""How bright the light on a face is, and of what colour.

Shading gives the light's shape, but not its level: dim light on pale skin looks like bright light on dark skin. Each
cue here measures the level with a deviation, and they are weighed by those. They work in three logarithms: brightness,
red over blue, and green over the other two.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from facemap_core.chromophores.networks import reconstruct
from facemap_core.chromophores.shading import SURFACE, blurred_on, shade
from facemap_core.chromophores.tone import LUMINANCE
from facemap_core.chromophores.unwrap import CLIPPED, Eye, Unwrapped

_AXES = np.array([LUMINANCE, [1, 0, -1], [-0.5, 1, -0.5]], float)
_LIGHTEST_SKIN = 0.55  # luminance: L* 79
_NARROWEST_EYE = 14  # pixels
_TO_THE_LIGHT = np.array([0, -0.4, 0.92])  # under the brow, an eye is lit like skin that looks a little down


class Cue(NamedTuple):
    logs: np.ndarray
    deviations: np.ndarray


# A photograph is usually exposed and balanced so that white comes out nearly white.
_EXPOSURE = Cue(np.array([np.log(0.8), 0, 0]), np.array([0.65, 0.3, 0.08]))
# How the brightest sclera and the brightest highlights look under a light of 1. See docs/skin.md.
_SCLERA = Cue(np.array([-0.6, 0.35, -0.04]), np.array([0.22, 0.3, 0.06]))
_HIGHLIGHT = Cue(np.array([-2.1, 0.25, -0.06]), np.array([1.0, 0.5, 0.12]))
_SKIN_DEVIATIONS = np.array([np.inf, 0.18, 0.04])  # skin has a known tint at each lightness, and any lightness


@dataclass(frozen=True, eq=False)
class Level:
    """The light's linear RGB where the shading is 1."""

    assumed: np.ndarray  # from the exposure and the tint of skin alone
    measured: np.ndarray  # with the cues too
    cues: tuple[str, ...]
    doubt: str  # why `measured` is not to be trusted, or nothing


def find_level(maps: Unwrapped, light: np.ndarray, eyes: list[Eye]) -> Level:
    delit = maps.photo / shade(maps.normals, light)
    skin = _logs(np.median(delit[maps.skin], axis=0))
    sclera, doubt = _sclera(light, eyes)
    cues = {name: cue for name, cue in (("sclera", sclera), ("highlights", _highlight(delit, maps.skin))) if cue}
    bright, dim = np.percentile(maps.photo[maps.skin] @ LUMINANCE, (75, 25))
    if not doubt and bright > 8 * dim:
        doubt = "much of the face is in deep shadow, which reads as dark skin"
    if not doubt and len(cues) == 2 and abs(cues["sclera"].logs[0] - cues["highlights"].logs[0]) > 2.3:
        doubt = "the eyes and the highlights disagree about the light"
    if not doubt and not 0.03 < np.exp(skin[0] - cues["sclera"].logs[0]) < 1.2:
        doubt = "by the light in the eyes, the face has a tone that no skin has"
    assumed, measured = (_colour(_weighed([_EXPOSURE, *some], skin)) for some in ((), cues.values()))
    return Level(assumed, measured, tuple(cues), doubt)


def _sclera(light: np.ndarray, eyes: list[Eye]) -> tuple[Cue | None, str]:
    """The white of the eye differs far less between people than skin does."""
    if not eyes:
        return None, "the eyes are closed, so nothing tells dim light from dark skin"
    if not (eyes := [eye for eye in eyes if eye.width >= _NARROWEST_EYE]):
        return None, f"the eyes are under {_NARROWEST_EYE} pixels wide, too small to read the light from"
    whites = np.array([_white(eye) for eye in eyes])
    if whites[:, 1].min() >= CLIPPED:
        return None, "the whites of the eyes are clipped, so the light cannot be read from them"
    found = _logs(whites / shade(_TO_THE_LIGHT, light) ** 0.85)
    brightness = found[:, 0]
    logs = found.mean(axis=0) + np.array([0.23 * np.ptp(brightness), 0, 0])  # a shadow can only dim an eye
    cue = Cue(logs - _SCLERA.logs, _SCLERA.deviations)
    if np.ptp(brightness) > 1.5:
        return cue, "one eye is far darker than the other, so a shadow or hair is in the way"
    if cue.logs[0] < np.log(0.06):
        return cue, "the whites of the eyes are nearly black: the picture is too dark, or they are hidden"
    return cue, ""


def _white(eye: Eye) -> np.ndarray:
    whiteness = eye.pixels[:, 1:].sum(axis=1)
    low, high = np.percentile(whiteness, (90, 98), method="nearest")  # above that is the cornea's glint
    return eye.pixels[(whiteness >= low) & (whiteness <= high)].mean(axis=0)


def _highlight(delit: np.ndarray, skin: np.ndarray) -> Cue | None:
    """The surface reflects alike on all skin, and in the light's own colour."""
    excess = (cv2.GaussianBlur(delit, (0, 0), 1.5) - blurred_on(skin, delit, 10))[skin]
    peak = excess[excess[:, 2] >= np.percentile(excess[:, 2], 97)].mean(axis=0)
    if peak.min() <= 0 or peak[2] < 0.7 * np.median(delit[skin, 2]):
        return None  # pigment and creases could account for it
    return Cue(_logs(peak) - _HIGHLIGHT.logs, _HIGHLIGHT.deviations)


def _weighed(cues: list[Cue], skin: np.ndarray) -> np.ndarray:
    def mean(some: list[Cue]) -> np.ndarray:
        return np.average([cue.logs for cue in some], axis=0, weights=[cue.deviations**-2 for cue in some])

    lightness, usual = min(skin[0] - mean(cues)[0], np.log(_LIGHTEST_SKIN)), _usual_skins()
    tint = np.array([np.interp(lightness, usual[:, 0], column) for column in usual.T])
    return np.r_[skin[0] - lightness, mean([*cues, Cue(skin - tint, _SKIN_DEVIATIONS)])[1:]]


@cache
def _usual_skins() -> np.ndarray:
    """As a camera sees them, from dark to light. Light skin has more pheomelanin."""
    ends = np.array([[0.58, 0.9, 0.15, 0.2, 0.7], [0.4, 0.7, 0.15, 0.23, 0.7], [0.2, 0.2, 0.15, 0.19, 0.85]])
    levels = np.array([np.interp(np.linspace(0, 2, 21), (0, 1, 2), column) for column in ends.T]).T
    return _logs(reconstruct(levels) + SURFACE)


def _logs(colours: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(colours, 1e-4)) @ _AXES.T


def _colour(logs: np.ndarray) -> np.ndarray:
    return np.exp(np.linalg.solve(_AXES, logs)).astype(np.float32)
