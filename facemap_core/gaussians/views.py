"""The cameras that splats are fitted from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from facemap_core.face.anchors import Face
from facemap_core.render.camera import Camera

_STEPS = np.array([0.8191725134, 0.6710436067, 0.5497004779])  # Roberts's sequence: even, however much of it is taken
_DISTANCE = 3.6  # in half heights: a field of view of 31°


@dataclass(frozen=True)
class Stage:
    """Where a subject is, and where its face is, if it has one."""

    centre: np.ndarray
    radius: float
    face: Face | None = None

    def whole_views(self, count: int, size: int) -> list[Camera]:
        """From all around."""
        return [
            _view(self.centre, self.radius * (0.8 + 0.3 * zoom), size, 360 * turn, _latitude(height), None)
            for turn, height, zoom in _spread(count)
        ]

    def close_views(self, count: int, size: int) -> list[Camera]:
        """Of the face, and one in four of the head from any side. Without a face, more views of the whole."""
        if (face := self.face) is None:
            return self.whole_views(2 * count, size)[count:]
        skull = face.to_world(np.array([0, -0.1, -0.6]))
        return [
            _view(skull, face.radius * (1.7 + zoom), size, 360 * turn, _latitude(height), face.axes)
            for turn, height, zoom in _spread(count // 4)
        ] + [
            _view(face.centre, face.radius * (1.1 + 0.4 * zoom), size, 170 * turn - 85, 60 * height - 30, face.axes)
            for turn, height, zoom in _spread(count - count // 4)
        ]


def _spread(count: int) -> np.ndarray:
    return (0.5 + np.arange(count)[:, None] * _STEPS) % 1


def _latitude(share: float) -> float:
    return float(np.degrees(np.arcsin(2 * share - 1)))


def _view(centre: np.ndarray, half: float, size: int, yaw: float, pitch: float, axes: np.ndarray | None) -> Camera:
    return Camera.orbiting(centre, half, size, yaw, pitch, axes, _DISTANCE * half)
