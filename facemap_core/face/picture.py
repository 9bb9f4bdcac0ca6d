"""Faces in photographs and renders."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from facemap_core.face.networks import DETECTOR_SIZE, DETECTOR_STEP, Box, crop, detect, fit_landmarks

# Where to look: the picture's longer side in pixels, and quarter turns. The second, slower search is made when the
# first finds no face, or a small one, which suggests a group.
_ANY_ROLL = (0, 1, 2, 3)
_SEARCHES = (((128, _ANY_ROLL), (256, _ANY_ROLL), (704, (0,))), ((176, _ANY_ROLL), (512, _ANY_ROLL), (1408, (0,))))
_SMALL_FACE = 0.05
_MOST_ZOOM = 2
_SURE = 0.8


@dataclass(frozen=True, eq=False)
class PictureFace:
    points: np.ndarray  # (468, 3): MediaPipe's landmarks as pixel x, pixel y and depth
    box: Box

    @property
    def anchors(self) -> dict[str, np.ndarray]:
        from facemap_core.face.anchors import LANDMARK_NUMBERS  # it loads numba, which pictures do not need

        return {name: self.points[number, :2] for name, number in LANDMARK_NUMBERS.items()}

    def document(self) -> dict[str, Any]:
        from facemap_core.face.anchors import FORMAT_VERSION

        return {"version": FORMAT_VERSION, "anchors": {name: point.tolist() for name, point in self.anchors.items()}}


def find_faces(picture: np.ndarray) -> list[PictureFace]:
    """Every face in an 8-bit RGB picture, largest first."""
    pyramid, faces = _Pyramid(picture), list[PictureFace]()
    for search in _SEARCHES:
        boxes = [box for side, rolls in search for box in _candidates(pyramid, side, rolls)]
        for box in sorted(boxes, key=lambda box: -box.score):
            if not _among(box, faces) and (face := _confirm(pyramid, box)) and not _among(face.box, faces):
                faces.append(face)
        if faces and min(face.box.size for face in faces) > _SMALL_FACE * max(picture.shape):
            break
    return sorted(faces, key=lambda face: -face.box.size)


class _Pyramid:
    """A picture, halved again and again, so that nothing small is made from all of its pixels."""

    def __init__(self, picture: np.ndarray) -> None:
        self.levels = [picture]
        while min(picture.shape[:2]) >= DETECTOR_SIZE:
            height, width = picture.shape[0] // 2, picture.shape[1] // 2
            picture = cv2.resize(picture[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
            self.levels.append(picture)

    def at_least(self, zoom: float) -> tuple[np.ndarray, float]:
        """The smallest level that is reduced no more than `zoom`, and its own zoom."""
        level = int(np.clip(-np.log2(zoom), 0, len(self.levels) - 1))
        return self.levels[level], 0.5**level


def _candidates(pyramid: _Pyramid, side: int, rolls: tuple[int, ...]) -> Iterator[Box]:
    size = np.array(pyramid.levels[0].shape[1::-1])
    zoom = min(side / size.max(), max(_MOST_ZOOM, DETECTOR_SIZE / size.max()))
    shape = np.maximum(np.round(size * zoom), 1).astype(int)
    small = cv2.resize(pyramid.at_least(zoom)[0], shape, interpolation=cv2.INTER_AREA)
    spare = np.maximum(-shape % DETECTOR_STEP, DETECTOR_SIZE - shape)
    small = np.pad(small, [(0, spare[1]), (0, spare[0]), (0, 0)])
    for turns in rolls:
        turned = np.rot90(small, turns)
        for box in detect(turned):
            offset = complex(*box.centre - np.divide(turned.shape[1::-1], 2)) * 1j**turns
            centre = (offset.real, offset.imag) + (shape + spare) / 2
            yield Box(centre / zoom, box.size / zoom, box.angle + turns * np.pi / 2, box.score)


def _among(box: Box, faces: list[PictureFace]) -> bool:
    return any(np.linalg.norm(box.centre - face.box.centre) < 0.5 * face.box.size for face in faces)


def _confirm(pyramid: _Pyramid, box: Box) -> PictureFace | None:
    """Fit the landmarks until the crop settles. A real face then scores high when seen upright and centred."""
    picture, zoom = pyramid.at_least(2 * DETECTOR_SIZE / box.size)
    box = replace(box, centre=box.centre * zoom, size=box.size * zoom)
    for _ in range(3):
        points, presence = fit_landmarks(picture, box)
        box = Box.around(points, presence)
        if presence < 0.5 or box.size < 8:
            return None
    seen = detect(crop(picture, box, 2.0, DETECTOR_SIZE)[0], _SURE)
    centred = any(np.linalg.norm(other.centre - DETECTOR_SIZE / 2) < DETECTOR_SIZE / 6 for other in seen)
    return PictureFace(points / zoom, Box.around(points / zoom, presence)) if centred else None
