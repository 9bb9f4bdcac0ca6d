"""Cameras. Pixel (0, 0) is the top left corner of the picture, so the first pixel's centre is (0.5, 0.5)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from facemap_core.mesh.geometry import unit


@dataclass(frozen=True, eq=False)
class Camera:
    centre: np.ndarray  # the point in the middle of the picture
    axes: np.ndarray  # (3, 3) rows: right, up, and back towards the viewer
    half_height: float  # of what is seen in the plane through `centre`
    width: int
    height: int
    distance: float = np.inf  # from `centre` to the eye; infinite for an orthographic view

    @classmethod
    def orbiting(
        cls,
        centre: np.ndarray,
        half_height: float,
        size: int,
        yaw: float = 0.0,
        pitch: float = 0.0,
        axes: np.ndarray | None = None,
        distance: float = np.inf,
    ) -> Camera:
        """A square view, turned by degrees from `axes` (default: looking down -Z, Y up) to the right and upward."""
        yaw, pitch = np.radians([yaw, pitch])
        back = np.array([np.sin(yaw) * np.cos(pitch), np.sin(pitch), np.cos(yaw) * np.cos(pitch)])
        right = np.array([np.cos(yaw), 0, -np.sin(yaw)])
        turned = np.array([right, np.cross(back, right), back])
        return cls(centre, turned if axes is None else turned @ axes, half_height, size, size, distance)

    @property
    def pixel_size(self) -> float:
        return 2 * self.half_height / self.height

    def project(self, points: np.ndarray) -> np.ndarray:
        """(N, 3): pixel x, pixel y, and depth behind the plane through `centre`."""
        x, y, z = ((points - self.centre) @ self.axes.T).T
        scale = 1 / (self.pixel_size * (1 - z / self.distance))
        return np.column_stack([self.width / 2 + x * scale, self.height / 2 - y * scale, -z])

    def unproject(self, pixels: np.ndarray) -> np.ndarray:
        """The reverse of `project`."""
        x, y, depth = pixels.T
        scale = self.pixel_size * (1 + depth / self.distance)
        local = np.column_stack([(x - self.width / 2) * scale, (self.height / 2 - y) * scale, -depth])
        return self.centre + local @ self.axes


def axes_from(right: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Orthonormal rows: `right`, the part of `up` that is square to it, and back."""
    right = unit(right)
    back = unit(np.cross(right, up))
    return np.array([right, np.cross(back, right), back])
