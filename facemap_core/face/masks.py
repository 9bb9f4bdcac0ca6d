"""The face, eye and skin masks of a face in a picture, drawn from its landmarks.

They follow shape alone, so that grading a picture does not move them. A fringe, a beard or glasses count as skin.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from facemap_core.face.networks import Box, crop, fit_eyelids
from facemap_core.face.picture import PictureFace

# Numbers among MediaPipe's 468 landmarks, the subject's right side first.
_EYE_CORNERS = ((33, 133), (263, 362))
_BROWS = ((46, 53, 52, 65, 55, 107, 66, 105, 63, 70), (276, 283, 282, 295, 285, 336, 296, 334, 293, 300))
_LIPS = (61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291, 409, 270, 269, 267, 0, 37, 39, 40, 185)
_NOSTRILS = ((98, 97, 242, 238, 79, 219, 64), (327, 326, 462, 458, 309, 439, 294))

# How far skin keeps from each edge, in face sizes. Lashes reach well past the lids.
_RIM, _LASHES, _GAP = 0.03, 0.028, 0.012
_SUBPIXEL_BITS = 4


class FaceMasks(NamedTuple):
    """Boolean (H, W) arrays."""

    face: np.ndarray  # from the chin to the upper forehead, without ears
    eyes: np.ndarray  # between the lids; a closed eye is left out
    skin: np.ndarray  # the face without its rim, eyes, lashes, brows, nostrils and lips


@dataclass(frozen=True, eq=False)
class Outlines:
    """(N, 2) polygons in a picture's pixels, where the first pixel's centre is (0.5, 0.5)."""

    face: np.ndarray
    eyes: tuple[np.ndarray, ...]
    open_eyes: tuple[np.ndarray, ...]
    features: tuple[np.ndarray, ...]  # brows, nostrils and lips
    size: float

    @classmethod
    def of(cls, picture: np.ndarray, face: PictureFace) -> Outlines:
        """`picture` is the 8-bit RGB in which `face` was found."""
        points = face.points[:, :2]
        eyes = [fit_eyelids(picture, points[a], points[b], bool(left)) for left, (a, b) in enumerate(_EYE_CORNERS)]
        hull = cv2.convexHull(points.astype(np.float32))[:, 0].astype(float)  # a turned face hides its far outline
        features = (points[list(numbers)] for numbers in (*_BROWS, *_NOSTRILS, _LIPS))
        return cls(
            hull, tuple(eyes), tuple(eye for eye in eyes if _is_open(picture, eye)), tuple(features), face.box.size
        )

    def masks(self, shape: tuple[int, ...], to_mask: np.ndarray | None = None) -> FaceMasks:
        """Masks of `shape` (H, W). `to_mask` is a (2, 3) matrix from the picture's pixels to theirs."""
        matrix = np.eye(2, 3) if to_mask is None else to_mask
        size = self.size * np.sqrt(abs(np.linalg.det(matrix[:, :2])))
        face, eyes, skin = np.zeros((3, *shape[:2]), np.uint8)

        def draw(mask: np.ndarray, polygons: Iterable[np.ndarray], inside: int, edge: int, reach: float) -> None:
            for polygon in polygons:
                placed = polygon @ matrix[:, :2].T + matrix[:, 2] - 0.5
                fixed = [np.round(placed * 2**_SUBPIXEL_BITS).astype(np.int32)]
                cv2.fillPoly(mask, fixed, inside, shift=_SUBPIXEL_BITS)
                if reach:
                    cv2.polylines(mask, fixed, True, edge, max(round(2 * reach * size), 1), shift=_SUBPIXEL_BITS)

        draw(face, [self.face], 1, 1, 0)
        draw(eyes, self.open_eyes, 1, 1, 0)
        draw(skin, [self.face], 1, 0, _RIM)
        draw(skin, self.eyes, 0, 0, _LASHES)
        draw(skin, self.features, 0, 0, _GAP)
        return FaceMasks(face.view(bool), eyes.view(bool), skin.view(bool))


def face_masks(picture: np.ndarray, face: PictureFace) -> FaceMasks:
    """The masks of `face`, at the size of the 8-bit RGB `picture` in which it was found."""
    return Outlines.of(picture, face).masks(picture.shape)


def _is_open(picture: np.ndarray, eye: np.ndarray) -> bool:
    """The model parts closed lids a little, most of all on dark skin, so a narrow eye must also show an iris."""
    (dx, dy), gap = eye[8] - eye[0], (eye[11:14] - eye[3:6]).mean(axis=0)
    width = max(float(np.hypot(dx, dy)), 1e-6)
    height = abs(gap @ (-dy, dx)) / width**2
    patch, to_picture = crop(picture, Box((eye[0] + eye[8]) / 2, width, 0.0, 1.0), 1.5, 48)
    midline = cv2.transform(((eye[1:8] + eye[15:8:-1]) / 2)[None], cv2.invertAffineTransform(to_picture))
    places = cv2.resize(midline.astype(np.float32), (28, 1)) - np.float32(0.5)
    grey = cv2.GaussianBlur(patch.mean(axis=2, dtype=np.float32), (0, 0), 1.2)
    along = cv2.remap(grey, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0] + 1
    whites = np.minimum(np.maximum.accumulate(along), np.maximum.accumulate(along[::-1])[::-1])
    iris = (1 - along / whites).max()  # how much darker than the whites on both its sides
    return bool(height > 0.15 and height + 0.4 * iris > 0.34)
