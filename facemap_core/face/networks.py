"""MediaPipe's face detector, 468-point landmark model and eye model, run by OpenCV on 8-bit RGB pictures."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from facemap_core.base.files import third_party

DETECTOR_SIZE = 128  # as trained; being all convolutions, it also runs on larger pictures
DETECTOR_STEP = 16
LANDMARK_SIZE = 192
_CROP_MARGIN = 1.5  # the landmark model wants a quarter of the face's size free on each side
_EYE_SIZE = 64
_EYE_MARGINS = (2.3, 2.7)  # eye widths that the eye model is shown; the mean of two looks is steadier
_loaded = threading.local()  # a network holds its input, so each thread needs its own


@dataclass(frozen=True, eq=False)
class Box:
    """A turned square around a face, in pixels."""

    centre: np.ndarray
    size: float
    angle: float  # of the line from the picture-left eye to the other, in radians
    score: float

    @classmethod
    def around(cls, points: np.ndarray, score: float) -> Box:
        dx, dy = points[263, :2] - points[33, :2]
        angle = float(np.arctan2(dy, dx))
        upright = points[:, :2] @ _rotation(angle)
        low, high = upright.min(axis=0), upright.max(axis=0)
        return cls(_rotation(angle) @ (low + high) / 2, float((high - low).max()), angle, score)


def detect(picture: np.ndarray, threshold: float = 0.5) -> list[Box]:
    """Faces of about 20 to 120 pixels, best first. The picture's sides are multiples of DETECTOR_STEP."""
    logits, offsets = _run(
        "face_detection_short_range", picture / np.float32(127.5) - 1, "classificators", "regressors"
    )
    scores, offsets = _sigmoid(logits.ravel()), offsets[0]
    centres, sizes = _priors(*picture.shape[:2]) + offsets[:, :2], offsets[:, 2]
    boxes, left = [], np.flatnonzero((scores > threshold) & (sizes > 1))
    while len(left):
        best = left[scores[left].argmax()]
        same = np.linalg.norm(centres[left] - centres[best], axis=1) < 0.5 * sizes[best]
        group, left = left[same], left[~same]
        share = scores[group] / scores[group].sum()
        dx, dy = share @ (offsets[group, 6:8] - offsets[group, 4:6])
        boxes.append(Box(share @ centres[group], share @ sizes[group], float(np.arctan2(dy, dx)), float(scores[best])))
    return boxes


def fit_landmarks(picture: np.ndarray, box: Box) -> tuple[np.ndarray, float]:
    """The 468 landmarks (x, y, depth) in pixels of the face in `box`, and the chance that there is a face."""
    patch, to_picture = crop(picture, box, _CROP_MARGIN, LANDMARK_SIZE)
    presence, points = _run("face_landmark", patch / np.float32(255), "conv2d_31", "conv2d_21")
    points = points.reshape(-1, 3).astype(float)
    depth = points[:, 2] * box.size * _CROP_MARGIN / LANDMARK_SIZE
    return np.c_[points[:, :2] @ to_picture[:, :2].T + to_picture[:, 2], depth], float(_sigmoid(presence).item())


def fit_eyelids(picture: np.ndarray, outer: np.ndarray, inner: np.ndarray, left: bool) -> np.ndarray:
    """(16, 2) pixels around the subject's left or right eye, from rough corners: the lower lid, then the upper."""
    dx, dy = outer - inner if left else inner - outer
    box = Box((outer + inner) / 2, float(np.hypot(dx, dy)), float(np.arctan2(dy, dx)), 1.0)
    looks = []
    for margin in _EYE_MARGINS:
        patch, to_picture = crop(picture, box, margin, _EYE_SIZE)
        patch = patch[:, ::-1] if left else patch  # the model knows right eyes only
        (points,) = _run("iris_landmark", patch / np.float32(255), "output_eyes_contours_and_brows")
        x, y = points.reshape(-1, 3)[[*range(9), *range(15, 8, -1)], :2].astype(float).T
        looks.append(np.c_[_EYE_SIZE - x if left else x, y] @ to_picture[:, :2].T + to_picture[:, 2])
    return np.mean(looks, axis=0)


def crop(picture: np.ndarray, box: Box, margin: float, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The upright square `margin` times the box, and the (2, 3) matrix from its pixels to the picture's."""
    linear = _rotation(box.angle) * box.size * margin / size
    to_picture = np.c_[linear, box.centre - linear @ (size / 2, size / 2)]
    reduction = box.size * margin / size  # warping alone would alias a large face, but one sample blends two pixels
    samples = int(np.clip(round(min(reduction, max(reduction / 2, 2))), 1, 8))
    fine = linear / samples
    warp = np.c_[fine, to_picture[:, 2] + fine @ (0.5, 0.5) - 0.5]
    patch = cv2.warpAffine(picture, warp, (size * samples,) * 2, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return cv2.resize(patch, (size, size), interpolation=cv2.INTER_AREA), to_picture


def _run(name: str, picture: np.ndarray, *outputs: str) -> list[np.ndarray]:
    if not hasattr(_loaded, "network"):
        _loaded.network = lru_cache(maxsize=10)(_load)
    network = _loaded.network(name, picture.shape)
    network.setInput(np.ascontiguousarray(picture.transpose(2, 0, 1)[None], np.float32))
    return list(network.forward(outputs))


def _load(name: str, shape: tuple[int, ...]) -> cv2.dnn.Net:
    """One network for each `shape` of input, since a change of shape makes it plan its memory again."""
    return cv2.dnn.readNetFromTFLite(np.frombuffer(third_party("mediapipe", f"{name}.tflite").read_bytes(), np.uint8))


def _rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(logits.astype(float), -50, 50)))


@lru_cache(maxsize=10)
def _priors(height: int, width: int) -> np.ndarray:
    """The centre that each of the detector's outputs is measured from."""
    grids = []
    for step, repeats in ((8, 2), (DETECTOR_STEP, 6)):
        cells = np.stack(np.meshgrid(np.arange(step / 2, width, step), np.arange(step / 2, height, step)), axis=-1)
        grids.append(np.repeat(cells.reshape(-1, 2), repeats, axis=0))
    return np.concatenate(grids)
