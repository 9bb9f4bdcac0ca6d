"""The eight anchors of a face, the frame that they define, and their JSON document."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from facemap_core.base.errors import InputError, naming
from facemap_core.base.files import read_bytes
from facemap_core.render.camera import Camera, axes_from

FORMAT_VERSION = 1

# Anchor -> its number among MediaPipe's 468 landmarks. Left is the subject's left; the eyes are the outer corners.
LANDMARK_NUMBERS = {
    "eye_left": 263,
    "eye_right": 33,
    "nose_bridge": 168,
    "nose_tip": 4,
    "mouth_left": 291,
    "mouth_right": 61,
    "chin": 175,
    "forehead": 151,
}
NAMES = tuple(LANDMARK_NUMBERS)
REQUIRED = ("eye_left", "eye_right", "mouth_left", "mouth_right")

# A typical face in its own frame, in outer-eye distances.
TYPICAL = {
    "eye_left": (0.5, 0.0, 0.0),
    "eye_right": (-0.5, 0.0, 0.0),
    "nose_bridge": (0.0, 0.03, 0.21),
    "nose_tip": (0.0, -0.37, 0.44),
    "mouth_left": (0.27, -0.74, 0.15),
    "mouth_right": (-0.27, -0.74, 0.15),
    "chin": (0.0, -1.18, 0.18),
    "forehead": (0.0, 0.4, 0.2),
}
_LEAN = np.arctan2(TYPICAL["mouth_left"][2], -TYPICAL["mouth_left"][1])  # the mouth stands forward of the eye corners


@dataclass(frozen=True, eq=False)
class Face:
    """A face on a model, in world coordinates."""

    anchors: dict[str, np.ndarray]

    @classmethod
    def from_anchors(cls, given: Mapping[str, Any]) -> Face:
        """From at least the corners of the eyes and mouth. Anchors left out go where a typical face has them."""
        anchors = {"_".join(str(name).lower().replace("-", " ").split()): value for name, value in given.items()}
        if unknown := [name for name in anchors if name not in NAMES]:
            raise InputError(f"there is no anchor called {unknown[0]!r}; the anchors are {', '.join(NAMES)}")
        if missing := [name for name in REQUIRED if name not in anchors]:
            raise InputError(f"the anchor {missing[0]} is missing; give at least {', '.join(REQUIRED)}")
        partial = cls({name: _point(name, value) for name, value in anchors.items()})
        across, up = partial.spans
        if not np.linalg.norm(np.cross(across, up)) > 0.01 * max(across @ across, up @ up):
            raise InputError(
                "the eye and mouth anchors lie on one line; place them at the corners of the eyes and mouth"
            )
        stretch = (1, np.linalg.norm(up) / partial.size / np.hypot(*TYPICAL["mouth_left"][1:]), 1)
        typical = {name: partial.to_world(np.multiply(TYPICAL[name], stretch)) for name in NAMES}
        return cls(typical | partial.anchors)

    @property
    def origin(self) -> np.ndarray:
        """Midway between the outer eye corners."""
        return (self.anchors["eye_left"] + self.anchors["eye_right"]) / 2

    @property
    def size(self) -> float:
        """The distance between the outer eye corners."""
        return float(np.linalg.norm(self.spans[0]))

    @cached_property
    def axes(self) -> np.ndarray:
        """Rows: towards the subject's left, up, and forward."""
        cos, sin = np.cos(_LEAN), np.sin(_LEAN)
        return np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]]) @ axes_from(*self.spans)

    @property
    def centre(self) -> np.ndarray:
        return np.mean(list(self.anchors.values()), axis=0)

    @property
    def radius(self) -> float:
        """Of a sphere around `centre` that holds the face."""
        return 1.15 * max(float(np.linalg.norm(point - self.centre)) for point in self.anchors.values())

    @property
    def spans(self) -> tuple[np.ndarray, np.ndarray]:
        """From the right eye to the left, and from the mouth to between the eyes."""
        mouth = (self.anchors["mouth_left"] + self.anchors["mouth_right"]) / 2
        return self.anchors["eye_left"] - self.anchors["eye_right"], self.origin - mouth

    def to_local(self, points: np.ndarray) -> np.ndarray:
        """World points in the face frame, in outer-eye distances."""
        return (points - self.origin) @ self.axes.T / self.size

    def to_world(self, local: np.ndarray) -> np.ndarray:
        return self.origin + local @ self.axes * self.size

    def camera(self, size: int, yaw: float = 0.0, pitch: float = 0.0, zoom_out: float = 1.5) -> Camera:
        """An orthographic view of `zoom_out` face radii, turned by degrees towards the subject's left and upward."""
        return Camera.orbiting(self.centre, zoom_out * self.radius, size, yaw, pitch, self.axes)

    def document(self) -> dict[str, Any]:
        left, up, forward = self.axes.tolist()
        return {
            "version": FORMAT_VERSION,
            "anchors": {name: point.tolist() for name, point in self.anchors.items()},
            "frame": {"origin": self.origin.tolist(), "left": left, "up": up, "forward": forward, "size": self.size},
        }


def read_anchors(path: Path) -> Face:
    with naming(path):
        data = read_bytes(path)
        try:
            document = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise InputError(f"this is not JSON ({error}); start from what `landmarks --json` prints") from None
        return face_from_document(document)


def face_from_document(document: Any) -> Face:
    """From the whole document, or from its "anchors" alone."""
    anchors = document.get("anchors", document) if isinstance(document, Mapping) else None
    if not isinstance(anchors, Mapping):
        raise InputError('no anchors in it; write {"anchors": {"eye_left": [x, y, z], ...}}')
    if document.get("version", FORMAT_VERSION) not in (FORMAT_VERSION, str(FORMAT_VERSION)):
        raise InputError(f"these anchors are of format version {document['version']!r}; upgrade facemap3d")
    return Face.from_anchors({name: value for name, value in anchors.items() if name != "version"})


def _point(name: str, value: Any) -> np.ndarray:
    try:
        point = np.array(value, float)
    except (TypeError, ValueError):
        point = np.empty(0)
    if point.shape != (3,) or not np.isfinite(point).all():
        raise InputError(f"the anchor {name} is not a point; give three finite numbers, [x, y, z]")
    return point
