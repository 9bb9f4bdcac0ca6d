"""How bright the light on a face is, and of what colour.

Shading gives the light's shape, but not its level: dim light on pale skin looks like bright light on dark skin. Each
cue here measures the light with a covariance, and the answer is the expected light among those that leave a colour of
skin. They work in three logarithms: brightness, red over blue, and green over the other two.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from facemap_core.chromophores.networks import reconstruct
from facemap_core.chromophores.shading import SURFACE, blurred_on
from facemap_core.chromophores.tone import LUMINANCE
from facemap_core.chromophores.unwrap import CLIPPED, FittedFace

_AXES = np.array([LUMINANCE, [1, 0, -1], [-0.5, 1, -0.5]], float)
_SKIN_RANGE = (0.045, 0.62)  # luminance, with the surface's reflection
_PALEST_USUAL, _PALER = 0.36, 0.15  # above that luminance faces grow rare, with this deviation of its log
_NARROWEST_EYE = 14  # pixels
_BLURRED_EYE, _SHARP_EYE = 4.5, 11
_LOST_TO_BLUR = (0.7, 0.35)  # from the log of the white at half that sharpness, beside black skin and skin as bright
_OPEN_EYE = 0.245  # the opening of a relaxed one
_LOST_TO_LIDS = 1.2  # times the log by which a smile or a squint narrows the eye, give or take as much
_LOST_TO_CLIPPING = 0.25  # a clipped channel's log was higher by about this much, give or take as much


class Cue(NamedTuple):
    logs: np.ndarray  # (3,), or (N, 3) if it depends on which of the usual skins the face has
    covariance: np.ndarray


def _spread(deviations: tuple[float, float, float], along: tuple[float, float, float] = (0, 0, 0)) -> np.ndarray:
    """A covariance: a deviation on each axis, and one more that moves them together."""
    return np.diag(np.square(deviations)) + np.outer(along, along)


# Half of all pictures are taken to be exposed and balanced so that white is nearly white. The rest can have any light,
# which lets the eyes overrule a dim room, or a camera that brightened a dark face.
_WHITE = np.array([np.log(0.86), 0, 0])
_EXPOSURES = (Cue(_WHITE, _spread((0.3, 0.25, 0.04))), Cue(_WHITE, _spread((0.8, 0.45, 0.08))))
_WELL_EXPOSED = Cue(np.array([np.log(0.8), 0, 0]), _spread((0.01, 0.3, 0.08)))
# How the brightest sclera and the brightest highlights look under a light of 1. See docs/skin.md.
_SCLERA = Cue(np.array([-0.65, 0.34, -0.04]), _spread((0.15, 0.07, 0.05), along=(-0.02, 0.1, -0.02)))
_HIGHLIGHT = Cue(np.array([-1.9, 0.15, -0.02]), _spread((0.9, 0.55, 0.12)))
# Beside darker skin a sclera has more pigment and gets less bounced light: it goes with this power of the luminance.
_SCLERA_BY_SKIN, _MIDDLE_SKIN = 0.22, 0.22
_SHARED_SHADOW = 0.9  # of the log by which the nose's bridge is darker than the face. The rest is its own colour.
_SKIN_SPREAD = _spread((0.001, 0.15, 0.05))  # of the tint of skin at one lightness


@dataclass(frozen=True, eq=False)
class Level:
    """The light's linear RGB where the shading is 1."""

    assumed: np.ndarray  # from the exposure and the tint of skin alone
    measured: np.ndarray  # with the cues too
    cues: tuple[str, ...]
    doubt: str  # why `measured` is not to be trusted, or nothing


def find_level(face: FittedFace, shading: np.ndarray) -> Level:
    maps = face.maps
    delit = maps.photo / shading
    body = np.median(delit[maps.skin], axis=0)
    skin, (sclera, doubt) = _logs(body), _sclera(face, body)
    cues = {name: cue for name, cue in (("sclera", sclera), ("highlights", _highlight(delit, maps.skin))) if cue}
    bright, dim = np.percentile(maps.photo[maps.skin] @ LUMINANCE, (75, 25))
    if not doubt and bright > 8 * dim:
        doubt = "much of the face is in deep shadow, which reads as dark skin"
    if not doubt and len(cues) == 2 and abs(cues["sclera"].logs[0] - cues["highlights"].logs[0]) > 2.3:
        doubt = "the eyes and the highlights disagree about the light"
    if not doubt and not 0.03 < np.exp(skin[0] - cues["sclera"].logs[0]) < 1:
        doubt = "by the light in the eyes, the face has a tone that no skin has"
    if sclera:
        cues["sclera"] = _beside_each_skin(sclera)
    measured = _expected(_EXPOSURES, list(cues.values()), skin)
    return Level(_expected([_WELL_EXPOSED], [], skin), measured, tuple(cues), doubt)


def _sclera(face: FittedFace, body: np.ndarray) -> tuple[Cue | None, str]:
    """The white of the eye differs far less between people than skin does. `body` is the skin at a shading of 1."""
    if not face.eyes:
        return None, "the eyes are closed, so nothing tells dim light from dark skin"
    if not (eyes := [eye for eye in face.eyes if eye.width >= _NARROWEST_EYE]):
        return None, f"the eyes are under {_NARROWEST_EYE} pixels wide, too small to read the light from"
    if (sharpness := float(np.mean([eye.sharpness for eye in eyes]))) < _BLURRED_EYE:
        return None, "the eyes are too blurred to read the light from"
    if np.mean([eye.sides for eye in eyes]) < 0.7 or np.mean([eye.iris for eye in eyes]) > 0.3:
        return None, "the eyes show no white beside an iris, so glasses or shadow may hide them"
    whites = np.array([eye.white for eye in eyes])
    if whites.min() >= CLIPPED:
        return None, "the whites of the eyes are clipped, so the light cannot be read from them"
    # The harmonics know nothing of the shadow of a brow, a hat or hair. The skin between the eyes lies in it too,
    # and unlike the lids it has no make-up and no dark rings.
    logs = _logs(whites.mean(axis=0) * (body / face.bridge) ** _SHARED_SHADOW) - _SCLERA.logs
    beside = face.bridge[1] / max(whites[:, 1].mean(), 1e-4)
    logs[0] += np.interp(beside, (0, 1), _LOST_TO_BLUR) * max(_SHARP_EYE / sharpness - 1, 0)
    to_lids = _LOST_TO_LIDS * max(np.log(_OPEN_EYE / np.mean([eye.opening for eye in eyes])), 0)
    lost = np.column_stack([_AXES * _LOST_TO_CLIPPING * (whites >= CLIPPED).mean(axis=0), (to_lids, 0, 0)])
    cue = Cue(logs + lost.sum(axis=1), _SCLERA.covariance + lost @ lost.T)
    if np.ptp(_logs(whites)[:, 0]) > 2.5:
        return cue, "one eye is far darker than the other, so a shadow or hair is in the way"
    if cue.logs[0] < np.log(0.06):
        return cue, "the whites of the eyes are nearly black: the picture is too dark, or they are hidden"
    return cue, ""


def _highlight(delit: np.ndarray, skin: np.ndarray) -> Cue | None:
    """The surface reflects alike on all skin, and in the light's own colour."""
    excess = (cv2.GaussianBlur(delit, (0, 0), 1.5) - blurred_on(skin, delit, 10))[skin]
    peak = excess[excess[:, 2] >= np.percentile(excess[:, 2], 97)].mean(axis=0)
    if peak.min() <= 0 or peak[2] < 0.7 * np.median(delit[skin, 2]):
        return None  # pigment and creases could account for it
    return Cue(_logs(peak) - _HIGHLIGHT.logs, _HIGHLIGHT.covariance)


def _expected(exposures: Sequence[Cue], cues: Sequence[Cue], skin: np.ndarray) -> np.ndarray:
    """The linear RGB of the light under which skin has the logs `skin`. The `exposures` are equally likely."""
    usual = _usual_skins()
    by_skin = Cue(skin - usual, _SKIN_SPREAD)
    lights, costs = zip(*(_combined([exposure, *cues, by_skin]) for exposure in exposures), strict=True)
    total = np.array(costs) + (np.maximum(usual[:, 0] - np.log(_PALEST_USUAL), 0) / _PALER) ** 2
    logs = np.average(np.concatenate(lights), axis=0, weights=np.exp((total.min() - total.ravel()) / 2))
    return np.exp(np.linalg.solve(_AXES, logs)).astype(np.float32)


def _combined(cues: Sequence[Cue]) -> tuple[np.ndarray, np.ndarray]:
    """For each usual skin: the light that fits the cues best, and -2 times the log of their likelihood."""
    logs = np.array(np.broadcast_arrays(*(cue.logs for cue in cues)))
    precisions = np.linalg.inv([cue.covariance for cue in cues])
    light = (logs @ precisions).sum(axis=0) @ np.linalg.inv(precisions.sum(axis=0))
    misses = logs - light
    vagueness = np.log(np.linalg.det(precisions.sum(axis=0))) - np.log(np.linalg.det(precisions)).sum()
    return light, (misses @ precisions * misses).sum(axis=(0, 2)) + vagueness


def _beside_each_skin(sclera: Cue) -> Cue:
    whiter = _SCLERA_BY_SKIN * (_usual_skins()[:, 0] - np.log(_MIDDLE_SKIN))
    return Cue(sclera.logs - np.outer(whiter, (1, 0, 0)), sclera.covariance)


@cache
def _usual_skins() -> np.ndarray:
    """As a camera sees them, from dark to light. Light skin has more pheomelanin."""
    ends = np.array([[0.58, 0.9, 0.15, 0.2, 0.7], [0.4, 0.7, 0.15, 0.23, 0.7], [0.2, 0.2, 0.15, 0.19, 0.85]])
    levels = np.array([np.interp(np.linspace(0, 2, 21), (0, 1, 2), column) for column in ends.T]).T
    logs, steps = _logs(reconstruct(levels) + SURFACE), np.log(np.geomspace(*_SKIN_RANGE, 500))
    return np.vander(steps, 4) @ np.polyfit(logs[:, 0], logs, 3)  # smooth, or estimates would gather at a corner


def _logs(colours: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(colours, 1e-4)) @ _AXES.T
