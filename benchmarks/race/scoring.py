"""NVIDIA FLIP between pictures of a LOD and of its source. The product itself never uses FLIP."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import flip_evaluator
import numpy as np

from facemap_core.base.kernels import parallel_map
from facemap_core.face.anchors import Face
from facemap_core.face.regions import ELSEWHERE, region_of
from facemap_core.mesh.types import Model
from facemap_core.mesh.world import Pose
from facemap_core.render.camera import Camera
from facemap_core.report.looks import MeshLook, Shot

SIZE = 400
# Yaw and pitch in degrees, none of them square to the head.
FACE_VIEWS = ((-55, 6), (-17, -8), (9, 10), (43, -4))
WHOLE_VIEWS = ((30, 12), (150, -6), (265, 20))
_DISTANCE = 4  # of the eye, in half heights of the picture


class Scorer:
    """The whole model is scored at rest. The face is too, and in every other view of each pose."""

    def __init__(self, source: Model, face: Face, poses: Mapping[str, Pose]) -> None:
        look = MeshLook(source)
        centre, radius = look.sphere
        close = [face.camera(SIZE, yaw, pitch, 1.25) for yaw, pitch in FACE_VIEWS]
        around = [Camera.orbiting(centre, 1.05 * radius, SIZE, yaw, pitch, face.axes) for yaw, pitch in WHOLE_VIEWS]
        self.face = face
        self.sets: list[tuple[str, Pose, list[Camera]]] = [("whole", {}, around), ("face", {}, close)]
        self.sets += [("face", pose, close[number % 2 :: 2]) for number, pose in enumerate(poses.values())]
        self.truths = self._shots(look)

    def score(self, lod: Model) -> dict[str, float]:
        errors: dict[str, list[float]] = {"face": [], "whole": []}
        for (kind, _, _), truths, shots in zip(self.sets, self.truths, self._shots(MeshLook(lod)), strict=True):
            errors[kind] += [self._flip(kind, truth, shot) for truth, shot in zip(truths, shots, strict=True)]
        return {kind: round(float(np.mean(values)), 5) for kind, values in errors.items()}

    def _shots(self, look: MeshLook) -> list[list[Shot]]:
        return [
            parallel_map(look.posed(pose), [replace(view, distance=_DISTANCE * view.half_height) for view in views])
            for _, pose, views in self.sets
        ]

    def _flip(self, kind: str, truth: Shot, shot: Shot) -> float:
        pictures = (one.shaded / np.float32(255) for one in (truth, shot))
        error = flip_evaluator.evaluate(*pictures, "LDR", applyMagma=False)[0][..., 0]
        counted = np.isfinite(truth.depth)
        if kind == "face":
            return float(error[counted][region_of(truth.places[counted], self.face) != ELSEWHERE].mean())
        return float(error[counted | np.isfinite(shot.depth)].mean())
