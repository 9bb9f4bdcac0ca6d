"""Saliency and visibility as one weight per point, and the views in which a result is checked."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from facemap_core.face.anchors import Face
from facemap_core.importance.poses import dropped_jaw, revealing_poses, small_bone_boost
from facemap_core.importance.sites import SITES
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
_EYES = 2.0  # on the peak of the texture map
_EYE_REACH = 0.5  # outer-eye distances from the pupil within which a whole eyeball lies
_SKULL = np.array([0, 0, -0.7])  # its middle, in the face frame
_HEAD_SHARE = 0.25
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
        surface = self.subject.surface
        seen = self._seen(all_round(surface, axes=self.axes), all_round(surface, 12, axes=self.axes))
        out_of_view = np.linalg.norm(surface.points - surface.sphere[0], axis=1) > 1.01 * surface.sphere[1]
        return np.where(out_of_view, np.float32(_OPEN), seen)

    @property
    def watched(self) -> np.ndarray:
        return self.overall > 0.02 * _OPEN

    def importance(self) -> np.ndarray:
        """Per area, for each point of the surface.

        A model is looked at as a whole and in close-ups of its face, and `strength` sets the ratio of the two. That
        keeps the face's share of the budget alike on a bust and on a full body.
        """
        whole, surface = self.overall + _HIDDEN, self.subject.surface
        area = sum_around(surface.areas, surface.triangles, len(whole)).astype(float)
        if self.options.poses:
            whole = whole * small_bone_boost(self.subject.model, whole * area)
        if self.face is None:
            return whole
        # On a full body, the head's outline frames the face, and needs more than its share by area.
        head = np.clip(5 - 2 * np.linalg.norm(self.face.to_local(surface.points) - _SKULL, axis=1), 0, 1)
        whole = whole * (1 + head * np.clip(_HEAD_SHARE * (whole @ area) / (whole * head @ area + 1e-30) - 1, 0, 10))
        salient = np.maximum(self.subject.saliency("geometry") - FLOOR, 0)
        if np.ptp(surface.islands[surface.triangles[:, 0]]):  # separate eyes: their outline is a matter of geometry
            salient += _EYES * self.subject.saliency("texture") ** 6
        close = (self._seen(facing(self.face), facing(self.face, 6)) + _HIDDEN) * salient
        close = self._round_the_eyeballs(close, self.face)
        return whole + close * (_FACE_SHARE * self.options.strength**2 * (whole @ area) / max(close @ area, 1e-30))

    def shots(self) -> list[Shot]:
        if not self.options.visibility:
            return []
        around = all_round(self.subject.surface, 8, 320, self.axes)
        if self.face is None:
            return [Shot(pose, around) for pose in [{}, *self.poses]]
        close = [self.face.camera(320, *view, zoom_out=1.1) for view in _CLOSE_UPS]
        # The first pose holds the keys that cover and uncover most, which is where a leak is likeliest.
        first = [shot for pose in self.poses[:1] for shot in (Shot(pose, close), Shot(pose, close[:3], bare=True))]
        return [Shot({}, around + close), *first, *(Shot(pose, close[:3]) for pose in self.poses[1:])]

    def _round_the_eyeballs(self, importance: np.ndarray, face: Face) -> np.ndarray:
        """An eye turns, so what lies beside its visible part counts too."""
        islands, local = self.subject.surface.islands, face.to_local(self.subject.surface.points)
        near = np.linalg.norm(np.c_[np.abs(local[:, 0]), local[:, 1:]] - SITES["eye"].place, axis=1)
        inside = np.flatnonzero((np.bincount(islands, near > _EYE_REACH) == 0)[islands])
        peaks, spread = np.zeros(len(islands)), importance.copy()
        np.maximum.at(peaks, islands[inside], importance[inside])
        spread[inside] = np.maximum(spread[inside], 0.2 * peaks[islands[inside]] * (1 - near[inside] / _EYE_REACH) ** 2)
        return spread

    @cached_property
    def _posed_points(self) -> list[np.ndarray]:
        model, surface = self.subject.model, self.subject.surface
        jaw = dropped_jaw(model, surface, self.face) if self.face and self.options.poses else None
        return [world_points(model, pose) for pose in self.poses] + ([] if jaw is None else [jaw])

    def _seen(self, cameras: list[Camera], posed_cameras: list[Camera]) -> np.ndarray:
        """The rest pose, and whatever another pose shows clearly more of."""
        surface = self.subject.surface
        if not self.options.visibility:
            return np.full(len(surface.points), _OPEN, np.float32)
        self.subject.progress("Working out what can be seen", 0.6)
        rest = visibility(surface, cameras, outline=_OUTLINE)
        posed = [visibility(surface, posed_cameras, points, _OUTLINE) for points in self._posed_points]
        return rest + _UNCOVERED * np.maximum(np.max([rest, *posed], axis=0) - 1.5 * rest, 0)
