"""A few poses that between them show what a rig can do: closed lids, bared teeth, the inside of the mouth."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from facemap_core.base.kernels import parallel_map
from facemap_core.face.anchors import Face
from facemap_core.mesh.geometry import turn
from facemap_core.mesh.types import Model
from facemap_core.mesh.world import Pose, Surface, instances, to_world
from facemap_core.render.camera import Camera
from facemap_core.render.raster import Cutouts, rasterise

_BONE_SHARE = 0.3  # of the mean bone's importance, which every bone gets at least
_MOST_BOOST = 7


def revealing_poses(model: Model, surface: Surface, cameras: Sequence[Camera], count: int = 5) -> list[Pose]:
    """Keys go by how much they cover or uncover, not by name. Those that move different regions share a pose."""
    placed = [(mesh, to_world(mesh, instance)) for mesh, instance in instances(model)]
    names = list(dict.fromkeys(key.name for mesh, _ in placed for key in mesh.shape_keys))
    if not names:
        return []
    cutouts, pieces = Cutouts.of(surface), surface.islands[surface.triangles[:, 0]]

    def pixels(points: np.ndarray) -> np.ndarray:
        """How many each separate piece fills."""
        views = [rasterise(points, surface.triangles, camera, cutouts).triangle for camera in cameras]
        return np.bincount(np.concatenate([pieces[view[view >= 0]] for view in views]), minlength=pieces.max() + 1)

    def effect(name: str) -> tuple[float, np.ndarray]:
        keys = [next((key.offsets for key in m.shape_keys if key.name == name), 0 * m.points) for m, _ in placed]
        offsets = np.concatenate([turn(matrix, key) for (_, matrix), key in zip(placed, keys, strict=True)])
        reach, posed = np.sqrt(np.einsum("ij,ij->i", offsets, offsets)), pixels(surface.points + offsets)
        # A piece that comes or goes counts fully; one that only changes size counts little.
        return float(((posed - rest) ** 2 / (posed + rest + 4)).sum()), reach > 0.15 * reach.max()

    rest = pixels(surface.points)
    effects = dict(zip(names, parallel_map(effect, names), strict=True))
    poses: list[dict[str, float]] = [{} for _ in range(count)]
    for name in sorted(names, key=lambda name: -effects[name][0]):
        for pose in poses if effects[name][0] > 0 else []:
            if not any(_overlap(effects[name][1], effects[other][1]) for other in pose):
                pose[name] = 1.0
                break
    return [pose for pose in poses if pose]


def dropped_jaw(model: Model, surface: Surface, face: Face) -> np.ndarray | None:
    """The surface's points with the bones of the lower face moved down. None if there are no such bones.

    A bone is known only by the points that it moves, so this is a slide and not a turn. It shows the mouth's inside.
    """
    local, shares, start = face.to_local(surface.points), [], 0
    mouth = face.to_local(face.anchors["mouth_left"])[1]
    for mesh, _ in instances(model):
        own, share = local[start : start + len(mesh.points)], np.zeros(len(mesh.points))
        start += len(own)
        if mesh.skin:
            joints, weights = mesh.skin.joints, mesh.skin.weights
            x, y, z = (np.bincount(joints.ravel(), (weights * axis[:, None]).ravel()) for axis in own.T)
            total = np.bincount(joints.ravel(), weights.ravel())
            in_jaw = (np.abs(x) < 0.6 * total) & (y < mouth * total) & (y > 2 * mouth * total) & (z > -0.5 * total)
            share = (weights * in_jaw[joints]).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-9)
        shares.append(share)
    drop = np.concatenate(shares)[:, None] * (0.25 * face.size * face.axes[1])
    return surface.points - drop.astype(np.float32) if drop.any() else None


def small_bone_boost(model: Model, masses: np.ndarray) -> np.ndarray:
    """A factor for each point that raises what small bones move: fingers matter out of proportion to their area."""
    factors, start = [], 0
    for mesh, _ in instances(model):
        own, factor = masses[start : start + len(mesh.points)], np.ones(len(mesh.points))
        start += len(own)
        if mesh.skin:
            joints, weights = mesh.skin.joints, mesh.skin.weights
            by_bone = np.bincount(joints.ravel(), (weights * own[:, None]).ravel())
            fair = _BONE_SHARE * by_bone.sum() / max(np.count_nonzero(by_bone), 1)
            factor += (weights * np.clip(fair / (by_bone + 1e-30) - 1, 0, _MOST_BOOST)[joints]).sum(axis=1)
        factors.append(factor)
    return np.concatenate(factors)


def _overlap(first: np.ndarray, second: np.ndarray) -> bool:
    return np.count_nonzero(first & second) > 0.05 * min(np.count_nonzero(first), np.count_nonzero(second))
