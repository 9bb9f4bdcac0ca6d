"""Faces in photographs and renders."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import cv2
import numpy as np

from facemap_core.face.anchors import FORMAT_VERSION, LANDMARK_NUMBERS
from facemap_core.face.networks import DETECTOR_SIZE, Box, crop, detect, fit_landmarks

_TILE_SCALES = (1.0, 0.5, 0.25, 0.125)  # the detector misses a face whose eyes span under 7% of its frame
_SURE = 0.8


@dataclass(frozen=True, eq=False)
class PictureFace:
    points: np.ndarray  # (468, 3): MediaPipe's landmarks as pixel x, pixel y and depth
    box: Box

    @property
    def anchors(self) -> dict[str, np.ndarray]:
        return {name: self.points[number, :2] for name, number in LANDMARK_NUMBERS.items()}

    def document(self) -> dict[str, Any]:
        return {"version": FORMAT_VERSION, "anchors": {name: point.tolist() for name, point in self.anchors.items()}}


def find_faces(picture: np.ndarray) -> list[PictureFace]:
    """Every face in an 8-bit RGB picture, largest first."""
    faces: list[PictureFace] = []
    for box in sorted(_candidates(picture), key=lambda box: -box.score):
        known = any(np.linalg.norm(box.centre - face.box.centre) < 0.5 * face.box.size for face in faces)
        if not known and (face := _confirm(picture, box)):
            faces.append(face)
    return sorted(faces, key=lambda face: -face.box.size)


def _candidates(picture: np.ndarray) -> Iterator[Box]:
    height, width = picture.shape[:2]
    for share in _TILE_SCALES:
        zoom = DETECTOR_SIZE / (share * max(height, width))
        if zoom > 2 and share < 1:
            break
        shape = max(round(width * zoom), 1), max(round(height * zoom), 1)
        small = cv2.resize(picture, shape, interpolation=cv2.INTER_AREA)
        small = np.pad(small, [(0, max(DETECTOR_SIZE - side, 0)) for side in small.shape[:2]] + [(0, 0)])
        for top, left in product(*map(_tile_starts, small.shape[:2])):
            for box in detect(small[top : top + DETECTOR_SIZE, left : left + DETECTOR_SIZE]):
                yield Box(np.add(box.centre, (left, top)) / zoom, box.size / zoom, box.angle, box.score)


def _tile_starts(side: int) -> np.ndarray:
    spare = side - DETECTOR_SIZE
    return np.linspace(0, spare, 1 + int(np.ceil(spare / (0.6 * DETECTOR_SIZE)))).astype(int)


def _confirm(picture: np.ndarray, box: Box) -> PictureFace | None:
    """Fit the landmarks until the crop settles. A real face then scores high when seen upright and centred."""
    for _ in range(3):
        points, presence = fit_landmarks(picture, box)
        box = Box.around(points, presence)
        if presence < 0.5 or box.size < 8:
            return None
    seen = detect(crop(picture, box, 2.0, DETECTOR_SIZE)[0], _SURE)
    centred = any(np.linalg.norm(other.centre - DETECTOR_SIZE / 2) < DETECTOR_SIZE / 6 for other in seen)
    return PictureFace(points, box) if centred else None
