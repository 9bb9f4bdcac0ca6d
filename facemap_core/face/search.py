"""Finding the face on a model or a capture of any orientation and scale, by looking at it from many sides."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from facemap_core.base.kernels import parallel_map
from facemap_core.base.progress import Progress, silent
from facemap_core.face.anchors import LANDMARK_NUMBERS, NAMES, Face
from facemap_core.face.networks import DETECTOR_SIZE, Box, detect, fit_landmarks
from facemap_core.face.scenes import MeshScene, Painter, Scene, rolled
from facemap_core.mesh.geometry import bounds
from facemap_core.mesh.world import Surface
from facemap_core.render.camera import Camera, axes_from

_SIDES = ((0, 0), (180, 0), (90, 0), (270, 0), (0, 90), (0, -90))  # yaw and pitch
_OBLIQUE_SIDES = tuple((yaw, pitch) for yaw in (45, 135, 225, 315) for pitch in (35, -35))
_FINAL_VIEWS = ((0, 0), (12, 0), (-12, 0), (0, 8), (0, -8))
_CLOSE_UPS = ((0.35, 6), (0.16, 14))  # a window's radius as a share of the model's, and how many to try
_CLOSE_SIZE = 256
_SURE = 0.85  # aligned and centred, real faces score above this and look-alikes below
_TRIED_PER_WINDOW = 4


@dataclass(frozen=True, eq=False)
class _Sighting:
    face: Face
    score: float


def find_face(subject: Surface | Scene, progress: Progress = silent) -> Face | None:
    """The first face that holds up when seen from its own front, or None."""
    scene = MeshScene(subject) if isinstance(subject, Surface) else subject
    if not scene.sphere[1] > 0:
        return None
    painters, windows = scene.painters(), list(_windows(scene))
    plan = [(one, sides, window) for sides in (_SIDES, _OBLIQUE_SIDES) for one in painters for window in windows]
    for step, (painter, sides, window) in enumerate(plan):
        progress("Finding the face", step / len(plan))
        viewer = _Viewer(painter)
        cameras = [Camera.orbiting(window.centre, window.half_height, DETECTOR_SIZE, *s, window.axes) for s in sides]
        # Most files have the face towards +Z, and then one view is enough.
        for batch in (cameras[:1], cameras[1:]):
            glimpses = [glimpse for found in parallel_map(viewer.glimpses, batch) for glimpse in found]
            for _, camera in sorted(glimpses, key=lambda glimpse: -glimpse[0])[:_TRIED_PER_WINDOW]:
                if face := viewer.confirm(camera):
                    return viewer.measure(face)
    return None


def _windows(scene: Scene) -> Iterator[Camera]:
    """The whole model, then close-ups of its extremities, the likeliest to be a head first."""
    (centre, radius), points = scene.sphere, scene.sample_points()
    for middle, extent in (scene.sphere, *scene.cores()):
        yield Camera.orbiting(middle, 0.9 * extent, DETECTOR_SIZE)
    for share, count in _CLOSE_UPS:
        reach = share * radius
        distance, spots = np.linalg.norm(points - centre, axis=1), []
        for _ in range(count):
            tip = points[distance.argmax()]
            near = points[np.linalg.norm(points - tip, axis=1) < 1.7 * reach]
            spots.append((len(near), np.mean(bounds(near), axis=0)))
            distance = np.minimum(distance, np.linalg.norm(points - tip, axis=1))
        for _, spot in sorted(spots, key=lambda spot: -spot[0]):  # artists spend their triangles on the head
            yield Camera.orbiting(spot, 1.1 * reach, DETECTOR_SIZE)


@dataclass(frozen=True)
class _Viewer:
    painter: Painter

    def glimpses(self, camera: Camera) -> list[tuple[float, Camera]]:
        """What may be a face at any of four rolls of this view: its score, and a camera that frames it upright."""
        depths, pictures = self.painter.paint(camera, rolls=4)
        found = []
        for turns, picture in enumerate(pictures):
            turned = rolled(camera, turns * np.pi / 2)
            for box in detect(np.rot90(picture, turns))[:1]:
                if (depth := _depth_near(np.rot90(depths, turns), box.centre[None], box.size / 4)) is not None:
                    centre = turned.unproject(np.r_[box.centre, depth][None])[0]
                    close = Camera(centre, turned.axes, box.size * camera.pixel_size, _CLOSE_SIZE, _CLOSE_SIZE)
                    found.append((box.score, rolled(close, box.angle)))
        return found

    def confirm(self, camera: Camera) -> Face | None:
        """Turn to face what `camera` sees until it is seen from the front, and judge it there."""
        for attempt in range(4):
            seen = self._look(camera)
            if seen is None:
                return None
            face = seen.face
            if _nose_height(face) < 0:  # a mask seen from inside: go round
                aligned = face.camera(_CLOSE_SIZE, yaw=180)
            else:
                aligned = face.camera(_CLOSE_SIZE)
                if attempt and seen.score > _SURE and aligned.axes[2] @ camera.axes[2] > 0.98:
                    return face if _is_face_shaped(face) else None
            camera = aligned
        return None

    def measure(self, face: Face) -> Face:
        """The median of several frontal views, without the see-through cards (lashes, hair) that cover the skin."""
        views = parallel_map(_Viewer(self.painter.bare())._look, [face.camera(_CLOSE_SIZE, *v) for v in _FINAL_VIEWS])
        faces = [seen.face for seen in views if seen] or [face]
        return Face({name: np.median([other.anchors[name] for other in faces], axis=0) for name in NAMES})

    def _look(self, camera: Camera) -> _Sighting | None:
        depth, (picture,) = self.painter.paint(camera, rolls=1)
        boxes = detect(cv2.resize(picture, (DETECTOR_SIZE,) * 2, interpolation=cv2.INTER_AREA))
        if not boxes:
            return None
        zoom, first = _CLOSE_SIZE / DETECTOR_SIZE, boxes[0]
        points, presence = fit_landmarks(picture, replace(first, centre=first.centre * zoom, size=first.size * zoom))
        box = Box.around(points, presence)
        points, presence = fit_landmarks(picture, box)
        pixels = points[list(LANDMARK_NUMBERS.values()), :2]
        depths = _depth_near(depth, pixels, box.size / 10)
        if presence < 0.5 or depths is None:
            return None
        face = Face(dict(zip(NAMES, camera.unproject(np.c_[pixels, depths]), strict=True)))
        return _Sighting(face, first.score) if face.size > 4 * camera.pixel_size else None


def _depth_near(depth: np.ndarray, pixels: np.ndarray, reach: float) -> np.ndarray | None:
    """The depth at each pixel, or at the nearest covered one within `reach`. None if any has none."""
    steps = np.arange(-int(reach) - 1, int(reach) + 2)
    offsets = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    offsets = offsets[np.argsort((offsets**2).sum(axis=1), kind="stable")]
    x, y = np.clip(pixels.astype(int)[:, None] + offsets, 0, len(depth) - 1).transpose(2, 0, 1)
    around = depth[y, x]
    nearest = around[np.arange(len(pixels)), np.isfinite(around).argmax(axis=1)]
    return nearest if np.isfinite(nearest).all() else None


def _nose_height(face: Face) -> float:
    """How far the nose stands in front of the plane of the eye and mouth corners, in outer-eye distances."""
    return float((face.anchors["nose_tip"] - face.origin) @ axes_from(*face.spans)[2]) / face.size


def _is_face_shaped(face: Face) -> bool:
    local = face.to_local(np.array(list(face.anchors.values())))
    return bool(np.abs(local[:, 2]).max() < 1.2)
