"""Small made-up scenes for the splat tests."""

from dataclasses import replace

import numpy as np

from facemap_core.mesh.gaussians import Gaussians
from facemap_core.render.camera import Camera


def random_splats(count, degree=0, seed=0):
    rng = np.random.default_rng(seed)
    return Gaussians.of(
        rng.uniform(-1, 1, (count, 3)),
        np.log(0.7 * count ** (-1 / 3)) + rng.normal(0, 0.5, (count, 3)),
        rng.normal(size=(count, 4)),
        rng.normal(0, 1.5, count),
        rng.normal(0, 0.3, (count, (degree + 1) ** 2, 3)).clip(-0.95, 0.95),
    )


def camera(width=37, height=30, yaw=25, half_height=1.0, distance=4.0):
    view = Camera.orbiting(np.array([0.1, -0.2, 0.05]), half_height, height, yaw, 15, distance=distance)
    return replace(view, width=width)
