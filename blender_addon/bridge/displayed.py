"""Images and renders as the screen shows them."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from facemap_core.base.errors import InputError

from .images import read_image
from .scene import to_blender


def displayed(image: bpy.types.Image, scene: bpy.types.Scene) -> bytes:
    """A picture file. Renders and linear images go through the scene's view transform; a photograph is as it is."""
    is_render = image.source == "VIEWER"
    if not is_render and not all(image.size):
        raise InputError(f"the image '{image.name}' has no pixels; find its file, or choose another")
    is_light = image.is_float and image.colorspace_settings.name.startswith(("Linear", "ACES"))
    if not (is_render or is_light or image.use_view_as_render) and (own := read_image(image)):
        return own.data
    with _as_deep_png(scene) as path:
        try:
            image.save_render(str(path), scene=scene)
        except RuntimeError:
            raise InputError(f"'{image.name}' is empty; render first") from None
        return path.read_bytes()


def render_view(context: bpy.types.Context, view: dict[str, Any]) -> bytes:
    """Render a copy of the scene from `view`, which is in the core's world. The scene and its last render are kept."""
    lens = bpy.data.cameras.new("FaceMap")
    camera, scene = bpy.data.objects.new("FaceMap", lens), context.scene.copy()
    try:
        lens.sensor_fit, lens.sensor_height = "VERTICAL", 24
        lens.lens, lens.clip_start, lens.clip_end = 24 * view["focal_over_height"], view["near"], 1e4 * view["near"]
        camera.matrix_world = Matrix(
            np.r_[np.c_[to_blender(view["axes"]).T, to_blender(view["place"])], [[0, 0, 0, 1]]].tolist()
        )
        scene.collection.objects.link(camera)
        scene.timeline_markers.clear()  # they switch cameras
        scene.animation_data_clear()
        scene.camera, render = camera, scene.render
        render.resolution_x, render.resolution_y = view["size"]
        render.resolution_percentage, render.pixel_aspect_x, render.pixel_aspect_y = 100, 1, 1
        # The compositor would move the picture under its masks, and its File Output nodes would overwrite files.
        for switch in ("border", "compositing", "sequencer", "multiview", "stamp", "motion_blur"):
            setattr(render, f"use_{switch}", False)
        with _as_deep_png(scene) as path:
            render.filepath = str(path)
            bpy.ops.render.render(write_still=True, scene=scene.name, layer=context.view_layer.name)
            if not path.is_file():
                raise InputError("the render was stopped or gave no picture; check that the scene renders")
            return path.read_bytes()
    finally:
        bpy.data.scenes.remove(scene)
        bpy.data.batch_remove([camera, lens])


@contextmanager
def _as_deep_png(scene: bpy.types.Scene) -> Iterator[Path]:
    """A temporary path, while the scene's output is 16-bit PNG through its own view transform."""
    output = scene.render.image_settings
    wanted = {
        "media_type": "IMAGE",  # from Blender 5
        "file_format": "PNG",
        "color_mode": "RGBA",
        "color_depth": "16",
        "compression": 0,
        "color_management": "FOLLOW_SCENE",
    }
    before = {name: getattr(output, name) for name in wanted if hasattr(output, name)}
    with ExitStack() as stack:
        for name, value in reversed(before.items()):  # each setting limits those after it, so they return in order
            if value != "":  # a format without a choice of depth
                stack.callback(setattr, output, name, value)
        for name in before:
            setattr(output, name, wanted[name])
        yield Path(stack.enter_context(tempfile.TemporaryDirectory()), "displayed.png")
