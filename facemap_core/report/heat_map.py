"""A heat map of a head."""

from __future__ import annotations

from functools import partial

import numpy as np

from facemap_core.base.kernels import parallel_map
from facemap_core.face.anchors import Face
from facemap_core.image.colour import heat_colours, to_bytes, to_linear
from facemap_core.mesh.gaussians import Gaussians
from facemap_core.mesh.world import Surface
from facemap_core.render.shading import Renderer
from facemap_core.render.splats import splat_picture

_SIZE = 480
_YAWS = (-45, 0, 80)


def heat_map(subject: Surface | Gaussians, face: Face, values: np.ndarray) -> np.ndarray:
    """`values`, one per point or splat, on the head from three sides, above a scale from 0 (left) to 1 (right)."""
    colours = heat_colours(values)
    if isinstance(subject, Gaussians):
        brightness = subject.colours.clip(0, 1).mean(axis=1, keepdims=True)  # keeps the features recognisable
        shade = np.clip(0.55 + 0.35 * brightness / (np.median(brightness) + 1e-3), 0, 1)
        draw = partial(splat_picture, subject.painted(colours * shade))
    else:
        draw = partial(Renderer(subject).picture, point_colours=to_linear(colours))
    views = np.hstack(parallel_map(draw, [face.camera(_SIZE, yaw, 0, 2.0) for yaw in _YAWS]))
    scale = to_bytes(heat_colours(np.linspace(0, 1, views.shape[1])))
    return np.vstack([views, np.tile(scale, (14, 1, 1))])
