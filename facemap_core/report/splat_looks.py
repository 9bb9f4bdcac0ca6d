"""Splats as things to compare, and the meshes that stand beside them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from facemap_core.gaussians.appearance import Appearance
from facemap_core.image.colour import to_bytes
from facemap_core.mesh.gaussians import HALF_TURN, Gaussians
from facemap_core.mesh.world import Pose
from facemap_core.render.camera import Camera
from facemap_core.render.splats import SplatView, over_background
from facemap_core.report.looks import Look, MeshLook, Shot


class SplatLook:
    def __init__(self, splats: Gaussians) -> None:
        self.count, self.unit, self.sphere = len(splats), "splats", splats.sphere
        self.keys: list[str] = []
        self.materials: list[str] = []
        self._splats, self._confetti = splats, splats.painted(np.random.default_rng(0).random((len(splats), 3)))

    def posed(self, pose: Pose) -> Callable[[Camera], Shot]:
        return self._shot

    def _shot(self, camera: Camera) -> Shot:
        reach = max(self.sphere[1], 3 * camera.half_height)
        view, confetti = (SplatView(splats.table, camera, reach=reach) for splats in (self._splats, self._confetti))
        y, x = np.indices(view.depth.shape) + 0.5
        places = camera.unproject(np.column_stack([x.ravel(), y.ravel(), np.nan_to_num(view.depth, posinf=0).ravel()]))
        shaded, structure = (to_bytes(over_background(drawn.image)) for drawn in (view, confetti))
        return Shot(shaded, structure, view.depth, places.reshape(*view.depth.shape, 3), None)


class _Restaged:
    """Another look at rest, as splats are: maybe upside down, and maybe in the colours that splats would get."""

    def __init__(self, look: Look, flipped: bool, appearance: Appearance | None) -> None:
        self._shoot, self._turn, self._appearance = look.posed({}), HALF_TURN if flipped else np.ones(3), appearance
        self.count, self.unit, self.materials = look.count, look.unit, look.materials
        self.sphere = look.sphere[0] * self._turn, look.sphere[1]
        self.keys: list[str] = []

    def posed(self, pose: Pose) -> Callable[[Camera], Shot]:
        return self._shot

    def _shot(self, camera: Camera) -> Shot:
        camera = replace(camera, centre=camera.centre * self._turn, axes=camera.axes * self._turn)
        shot = self._shoot(camera)
        shaded = to_bytes(over_background(self._appearance.image(camera))) if self._appearance else shot.shaded
        return replace(shot, shaded=shaded, places=shot.places * self._turn)


def on_equal_terms(looks: list[Look]) -> list[Look]:
    """Where any are splats: each the same way up as the first, and meshes in the light that the splats have."""
    if not any(isinstance(look, SplatLook) for look in looks):
        return looks
    cameras = [Camera.orbiting(*looks[0].sphere, 96, yaw, 10) for yaw in (0, 120, 240)]

    def staged(light: str) -> tuple[float, list[Look]]:
        def restaged(look: Look, flips: tuple[bool, ...]) -> list[Look]:
            appearance = Appearance(look.rest.surface, light) if isinstance(look, MeshLook) else None
            return [_Restaged(look, flipped, appearance) for flipped in flips]

        def seen(look: Look) -> np.ndarray:
            return np.array([look.posed({})(camera).shaded for camera in cameras], float)

        chosen, total = restaged(looks[0], (False,)), 0.0
        wanted = seen(chosen[0])
        for look in looks[1:]:
            ways = restaged(look, (False, True))
            errors = [np.abs(seen(way) - wanted).mean() for way in ways]
            chosen.append(ways[np.argmin(errors)])
            total += min(errors)
        return total, chosen

    lights = ("none", "studio") if any(isinstance(look, MeshLook) for look in looks) else ("none",)
    return min(map(staged, lights), key=lambda result: result[0])[1]
