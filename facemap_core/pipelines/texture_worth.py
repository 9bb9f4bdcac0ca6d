"""How much the texture on each triangle matters."""

from __future__ import annotations

import numpy as np

from facemap_core.importance.poses import revealing_poses
from facemap_core.importance.spread import FLOOR
from facemap_core.importance.visibility import all_round, facing, visibility
from facemap_core.mesh.geometry import mean_over_corners
from facemap_core.mesh.world import world_points
from facemap_core.options.texture import TextureOptions
from facemap_core.pipelines.inputs import Subject
from facemap_core.render.camera import Camera

_HIDDEN = 0.005  # what hidden surface still counts for, where open surface has 0.25: an animation may uncover it
_POSES = 3
_CONTRAST = 1.5  # the power of the saliency


def face_worth(subject: Subject, settings: TextureOptions) -> list[np.ndarray]:
    """For each mesh, a value for each triangle: its share of views of the whole model, and of close-ups of the face.

    The close-ups count for more as the face is a smaller part of the model, since they then enlarge it more.
    """
    surface, uses_face = subject.surface, settings.uses_face and settings.split == "saliency"
    areas = surface.areas + 1e-6 * surface.areas.mean() + 1e-30
    probes = facing(subject.face, 1, 96) if uses_face else all_round(surface, 3, 96)

    def seen(cameras: list[Camera], posed_cameras: list[Camera]) -> np.ndarray:
        if not settings.visibility:
            return areas
        poses = revealing_poses(subject.model, surface, probes, _POSES) if posed_cameras else []
        posed = [visibility(surface, posed_cameras, world_points(subject.model, pose)) / 2 for pose in poses]
        most = np.max([visibility(surface, cameras), *posed], axis=0)
        return areas * (_HIDDEN + mean_over_corners(most, surface.triangles))

    if uses_face:
        whole = seen(all_round(surface, 24, axes=subject.face.axes), [])
        salient = np.maximum(mean_over_corners(subject.saliency("texture"), surface.triangles) - FLOOR, 0) ** _CONTRAST
        close = seen(facing(subject.face, 8), facing(subject.face, 3, 192)) * salient
        share = max(areas @ salient / areas.sum(), 1e-4)
        worth = whole / whole.sum() + settings.strength**2 / np.sqrt(share) * close / max(close.sum(), 1e-300)
    else:
        whole = seen(all_round(surface, 24), all_round(surface, 8))
        worth = whole / whole.sum()
    meshes = subject.model.meshes
    parts = np.split(worth, np.cumsum([mesh.triangle_count for mesh in meshes])[:-1])
    return [part.reshape(len(mesh.placements), -1).sum(axis=0) for mesh, part in zip(meshes, parts, strict=True)]
