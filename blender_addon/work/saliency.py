"""Saliency as what Blender shows and stores."""

from __future__ import annotations

from typing import Any

import numpy as np

import facemap_core
from facemap_core.base.progress import Progress, span
from facemap_core.image.codec import encode_picture
from facemap_core.image.colour import heat_colours, to_bytes, to_linear
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.types import Model
from facemap_core.mesh.world import Surface, per_surface_point
from facemap_core.render.uv_maps import uv_maps


def run(
    model: Model, progress: Progress, size: int, **options: Any
) -> tuple[list[np.ndarray], list[EncodedImage], np.ndarray]:
    """Each mesh's values, an image for each UV layout, and 256 linear colours for the values from 0 to 1."""
    values = facemap_core.saliency(model, progress=span(progress, 0, 0.7), **options).values
    progress("Drawing the image", 0.7)
    maps = uv_maps(Surface.of(model), per_surface_point(model, values), size)
    images = [EncodedImage(name, encode_picture(to_bytes(pixels))) for name, pixels in maps]
    return values, images, to_linear(heat_colours(np.linspace(0, 1, 256)))
