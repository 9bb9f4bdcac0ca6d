"""How bright the light on a face is, and of what colour.

Shading gives the light's shape, but not its level: dim light on pale skin looks like bright light on dark skin. Each
cue here measures the light with a covariance, and the answer is the likeliest light that leaves a colour of skin. They
work in three logarithms: brightness, red over blue, and green over the other two.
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
from facemap_core.chromophores.unwrap import CLIPPED, Eye, FittedFace

_AXES = np.array([LUMINANCE, [1, 0, -1], [-0.5, 1, -0.5]], float)
_SKIN_RANGE = (0.045, 0.62)  # luminance, with the surface's reflection
_NARROWEST_EYE, _CLEAR_EYE = 14, 32  # pixels
_LOST_TO_BLUR = 0.14  # from the log of the white, at half that width, where it mixes with lids and iris
_LOST_TO_CLIPPING = 0.25  # a clipped channel's log was higher by about this much, give or take as much


class Cue(NamedTuple):
    logs: np.ndarray
    covariance: np.ndarray


def _spread(deviations: tuple[float, float, float], along: tuple[float, float, float] = (0, 0, 0)) -> np.ndarray:
    """A covariance: a deviation on each axis, and one more that moves them together."""
    return np.diag(np.square(deviations)) + np.outer(along, along)


# A photograph is usually exposed and balanced so that white comes out nearly white. The level counts for little,
# as cameras expose for the face: trusting it would pull every tone towards the middle.
_EXPOSURE = Cue(np.array([np.log(0.8), 0, 0]), _spread((0.7, 0.45, 0.08)))
_WELL_EXPOSED = Cue(_EXPOSURE.logs, _spread((0.01, 0.3, 0.08)))
# How the brightest sclera and the brightest highlights look under a light of 1. See docs/skin.md.
# Vessels and pigment make a sclera both darker and redder, so a warm one is not taken for dim light.
_SCLERA = Cue(np.array([-0.54, 0.25, -0.04]), _spread((0.18, 0.12, 0.05), along=(-0.08, 0.16, -0.02)))
_HIGHLIGHT = Cue(np.array([-1.9, 0.15, -0.02]), _spread((0.9, 0.55, 0.12)))
_SKIN_SPREAD = _spread((0, 0.12, 0.05))  # of the tint of skin at one lightness


@dataclass(frozen=True, eq=False)
class Level:
    """The light's linear RGB where the shading is 1."""

    assumed: np.ndarray  # from the exposure and the tint of skin alone
    measured: np.ndarray  # with the cues too
    cues: tuple[str, ...]
    doubt: str  # why `measured` is not to be trusted, or nothing


def find_level(face: FittedFace, light: np.ndarray) -> Level:
    maps = face.maps
    delit = maps.photo / shade(maps.normals, light)
    body = np.median(delit[maps.skin], axis=0)
    skin, (sclera, doubt) = _logs(body), _sclera(face, body)
    cues = {name: cue for name, cue in (("sclera", sclera), ("highlights", _highlight(delit, maps.skin))) if cue}
    bright, dim = np.percentile(maps.photo[maps.skin] @ LUMINANCE, (75, 25))
    if not doubt and bright > 8 * dim:
        doubt = "much of the face is in deep shadow, which reads as dark skin"
    if not doubt and len(cues) == 2 and abs(cues["sclera"].logs[0] - cues["highlights"].logs[0]) > 2.3:
        doubt = "the eyes and the highlights disagree about the light"
    if not doubt and not 0.03 < np.exp(skin[0] - cues["sclera"].logs[0]) < 1.2:
        doubt = "by the light in the eyes, the face has a tone that no skin has"
    measured = _likeliest(_combined([_EXPOSURE, *cues.values()]), skin)
    return Level(_likeliest(_WELL_EXPOSED, skin), measured, tuple(cues), doubt)


def _sclera(face: FittedFace, body: np.ndarray) -> tuple[Cue | None, str]:
    """The white of the eye differs far less between people than skin does. `body` is the skin at a shading of 1."""
    if not face.eyes:
        return None, "the eyes are closed, so nothing tells dim light from dark skin"
    if not (eyes := [eye for eye in face.eyes if eye.width >= _NARROWEST_EYE]):
        return None, f"the eyes are under {_NARROWEST_EYE} pixels wide, too small to read the light from"
    whites = np.array([_white(eye) for eye in eyes])
    if whites.min() >= CLIPPED:
        return None, "the whites of the eyes are clipped, so the light cannot be read from them"
    # The harmonics know nothing of the shadow of a brow, a hat or hair. The skin around the eyes lies in it too.
    logs = _logs(whites.mean(axis=0) * body / face.sockets) - _SCLERA.logs
    logs[0] += _LOST_TO_BLUR * np.maximum(_CLEAR_EYE / np.mean([eye.width for eye in eyes]) - 1, 0)
    lost = _AXES * _LOST_TO_CLIPPING * (whites >= CLIPPED).mean(axis=0)
    cue = Cue(logs + lost.sum(axis=1), _SCLERA.covariance + lost @ lost.T)
    if np.ptp(_logs(whites)[:, 0]) > 2.5:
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
    return Cue(_logs(peak) - _HIGHLIGHT.logs, _HIGHLIGHT.covariance)


def _combined(cues: list[Cue]) -> Cue:
    precisions = np.linalg.inv([cue.covariance for cue in cues])
    covariance = np.linalg.inv(precisions.sum(axis=0))
    return Cue(covariance @ np.einsum("nij,nj->i", precisions, [cue.logs for cue in cues]), covariance)


def _likeliest(light: Cue, skin: np.ndarray) -> np.ndarray:
    """The linear RGB of the light under which one of the usual skins, give or take its tint, has the logs `skin`."""
    misses = skin - _usual_skins() - light.logs
    pulls = misses @ np.linalg.inv(light.covariance + _SKIN_SPREAD)
    logs = light.logs + light.covariance @ pulls[(misses * pulls).sum(axis=1).argmin()]
    return np.exp(np.linalg.solve(_AXES, logs)).astype(np.float32)


@cache
def _usual_skins() -> np.ndarray:
    """As a camera sees them, from dark to light. Light skin has more pheomelanin."""
    ends = np.array([[0.58, 0.9, 0.15, 0.2, 0.7], [0.4, 0.7, 0.15, 0.23, 0.7], [0.2, 0.2, 0.15, 0.19, 0.85]])
    levels = np.array([np.interp(np.linspace(0, 2, 21), (0, 1, 2), column) for column in ends.T]).T
    logs, steps = _logs(reconstruct(levels) + SURFACE), np.log(np.geomspace(*_SKIN_RANGE, 500))
    return np.vander(steps, 4) @ np.polyfit(logs[:, 0], logs, 3)  # smooth, or the likeliest would stick at a corner


def _logs(colours: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(colours, 1e-4)) @ _AXES.T
