"""Sharing a number of bytes among images, and within each, by importance."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.kernels import parallel_map
from facemap_core.base.progress import Progress
from facemap_core.image.encoded import EncodedImage
from facemap_core.image.texels import decode_texels, with_depth
from facemap_core.mesh.material import Role
from facemap_core.texturing.jpeg import JpegCoder
from facemap_core.texturing.webp import WebpCoder
from facemap_core.texturing.weights import weight_map

_ROLE_WEIGHTS = {"colour": 1.0, "normal": 0.3, "data": 0.1}
_WEIGHT_CELLS = 256
_LEAST_WEIGHT = 0.002
_TYPICAL = 0.6  # share of an image's worth that lies on texels lighter than the one that sets its quantiser
_FINEST, _COARSEST = 0.5, 400.0
_TRIALS = 10
_NEAR_ENOUGH = 0.98


class Candidate:
    """An image, ready to be encoded at any quality."""

    def __init__(self, image: EncodedImage, role: Role, uvs: np.ndarray, worth: np.ndarray, kind: str) -> None:
        """`kind` is jpeg, webp or auto. `uvs` and `worth` are those of the triangles that show the image."""
        texels = decode_texels(image)
        if texels.dtype.kind == "f" and not -0.01 <= texels.min() <= texels.max() <= 1.01:
            raise InputError(
                f"the texture {image.name} has values outside 0 to 1, which 8 bits cannot hold; use --size"
            )
        texels = with_depth(texels, role == "colour", np.uint8)
        if texels.shape[2] == 4 and texels[..., 3].min() == 255:
            texels = np.ascontiguousarray(texels[..., :3])
        if kind == "auto":
            kind = "webp" if texels.shape[2] == 4 or image.mime == "image/webp" else "jpeg"
        if kind == "jpeg" and texels.shape[2] == 4:
            raise InputError(f"the texture {image.name} has alpha, which JPEG cannot hold; use --format webp")
        weights = weight_map(uvs, worth / worth.sum(), _WEIGHT_CELLS, _WEIGHT_CELLS)
        ranked = np.sort(weights[weights > 0])
        typical = float(ranked[np.searchsorted(np.cumsum(ranked, dtype=float), _TYPICAL * ranked.sum())])
        weights = np.maximum(cv2.dilate(weights, np.ones((2, 2))) / typical, _LEAST_WEIGHT)
        self.coder = (
            JpegCoder(texels, weights, role == "colour", image) if kind == "jpeg" else WebpCoder(texels, weights)
        )
        self.weight = _ROLE_WEIGHTS[role] * typical * worth.sum() * weights.size / texels[..., 0].size


def fit_budget(candidates: list[Candidate], budget: int, progress: Progress) -> list[bytes]:
    """A file for each, together at most `budget` bytes. All pay the same weighted error for a bit."""
    heaviest = max(candidate.weight for candidate in candidates)

    def encode(step: float) -> list[bytes]:
        return parallel_map(lambda one: one.coder.encode(step * min(heaviest / one.weight, 100) ** 0.5), candidates)

    return _search(encode, budget, progress)


def _search(encode: Callable[[float], list[bytes]], budget: int, progress: Progress) -> list[bytes]:
    """The secant method, on the logarithms of step and size."""
    finest, coarsest = np.log([_FINEST, _COARSEST])
    over, under = -np.inf, np.inf
    best: list[bytes] = []
    place, slope, latest = np.log(6.0), -1.0, None
    for trial in range(_TRIALS):
        progress("Encoding", trial / _TRIALS)
        files = encode(float(np.exp(place)))
        total = sum(map(len, files))
        if total > budget:
            over = place
            if place >= coarsest:
                raise InputError(
                    f"its images need at least {total:,} bytes; raise --max-bytes, or shrink them with --size first"
                )
        else:
            under, best = place, max(best, files, key=lambda some: sum(map(len, some)))
            if total >= _NEAR_ENOUGH * budget or place <= finest:
                break
        if under - over < 0.02:  # the size jumps here, from one quantiser to the next
            break
        miss = np.log(total / (budget * (1 + _NEAR_ENOUGH) / 2))
        if latest:
            slope = min((miss - latest[1]) / (place - latest[0]), -0.2)
        latest, place = (place, miss), float(np.clip(place - miss / slope, finest, coarsest))
        if not over < place < under:
            place = (over + under) / 2
        if not best and trial == _TRIALS - 2:
            place = coarsest
    return best
