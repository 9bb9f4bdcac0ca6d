"""A heat map of a head."""

from __future__ import annotations

import numpy as np

from facemap_core.base.kernels import parallel_map
from facemap_core.face.anchors import Face
from facemap_core.image.colour import heat_colours, to_bytes, to_linear
from facemap_core.mesh.world import Surface
from facemap_core.render.shading import Renderer

_SIZE = 480
_YAWS = (-45, 0, 80)


def heat_map(surface: Surface, face: Face, values: np.ndarray) -> np.ndarray:
    """Per-point `values` on the head from three sides, above a scale from 0 (left) to 1 (right)."""
    renderer, colours = Renderer(surface), to_linear(heat_colours(values))
    views = np.hstack(parallel_map(lambda yaw: renderer.picture(face.camera(_SIZE, yaw, 0, 2.0), colours), _YAWS))
    scale = to_bytes(heat_colours(np.linspace(0, 1, views.shape[1])))
    return np.vstack([views, np.tile(scale, (14, 1, 1))])
