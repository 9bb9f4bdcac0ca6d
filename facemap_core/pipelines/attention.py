"""Saliency and visibility as one weight per point, and the views in which a result is checked."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from facemap_core.importance.poses import revealing_poses
from facemap_core.importance.spread import FLOOR
from facemap_core.importance.visibility import all_round, facing, visibility
from facemap_core.mesh.geometry import sum_around
from facemap_core.mesh.world import Pose, world_points
from facemap_core.options.decimate import DecimateOptions
from facemap_core.pipelines.inputs import Subject
from facemap_core.remesh.seal import Shot
from facemap_core.render.camera import Camera

_OPEN = 0.25  # the visibility of surface that nothing hides
_HIDDEN = 0.03 * _OPEN  # what hidden surface still counts for: an animation may uncover it
_OUTLINE = 2.0
_UNCOVERED = 3.0  # what an expression uncovers draws the eye: teeth, closed lids
_EYES = 4.0  # on the peak of the texture map
_FACE_SHARE = 0.8  # the importance of the face in close-up, against that of the whole model
_CLOSE_UPS = ((0, 0), (-45, 10), (45, -10), (-70, -8), (70, 8), (-25, -16), (25, 16), (-8, 22), (8, -22))


class Attention:
    def __init__(self, subject: Subject, options: DecimateOptions) -> None:
        self.subject, self.options = subject, options
        self.face = subject.face if options.uses_face else None
        self.axes = self.face.axes if self.face else None

    @cached_property
    def poses(self) -> list[Pose]:
        if not self.options.poses:
            return []
        surface = self.subject.surface
        cameras = [self.face.camera(128, 10, 5, zoom_out=1.0)] if self.face else all_round(surface, 4, 128)
        return revealing_poses(self.subject.model, surface, cameras)

    @cached_property
    def overall(self) -> np.ndarray:
        """Each point's visibility from all round."""
        return self._seen(
            all_round(self.subject.surface, axes=self.axes), all_round(self.subject.surface, 12, axes=self.axes)
        )

    @property
    def watched(self) -> np.ndarray:
        return self.overall > 0.02 * _OPEN

    def importance(self) -> np.ndarray:
        """Per area, for each point of the surface.

        A model is looked at as a whole and in close-ups of its face, and `strength` sets the ratio of the two. That
        keeps the face's share of the budget alike on a bust and on a full body.
        """
        whole, surface = self.overall + _HIDDEN, self.subject.surface
        if self.face is None:
            return whole
        area = sum_around(surface.areas, surface.triangles, len(whole)).astype(float)
        salient = np.maximum(self.subject.saliency("geometry") - FLOOR, 0)
        if np.ptp(surface.islands[surface.triangles[:, 0]]):  # separate eyes: their outline is a matter of geometry
            salient += _EYES * self.subject.saliency("texture") ** 6
        close = (self._seen(facing(self.face), facing(self.face, 6)) + _HIDDEN) * salient
        return whole + close * (_FACE_SHARE * self.options.strength**2 * (whole @ area) / max(close @ area, 1e-30))

    def shots(self) -> list[Shot]:
        if not self.options.visibility:
            return []
        around = all_round(self.subject.surface, 8, 320, self.axes)
        if self.face is None:
            return [Shot(pose, around) for pose in [{}, *self.poses]]
        close = [self.face.camera(320, *view, zoom_out=1.1) for view in _CLOSE_UPS]
        # The first pose holds the keys that cover and uncover most, which is where a leak is likeliest.
        return [Shot({}, around + close), *(Shot(pose, close[:3] if i else close) for i, pose in enumerate(self.poses))]

    @cached_property
    def _posed_points(self) -> list[np.ndarray]:
        return [world_points(self.subject.model, pose) for pose in self.poses]

    def _seen(self, cameras: list[Camera], posed_cameras: list[Camera]) -> np.ndarray:
        """The rest pose, and whatever another pose shows clearly more of."""
        surface = self.subject.surface
        if not self.options.visibility:
            return np.full(len(surface.points), _OPEN, np.float32)
        self.subject.progress("Working out what can be seen", 0.6)
        rest = visibility(surface, cameras, outline=_OUTLINE)
        posed = [visibility(surface, posed_cameras, points, _OUTLINE) for points in self._posed_points]
        return rest + _UNCOVERED * np.maximum(np.max([rest, *posed], axis=0) - 1.5 * rest, 0)
