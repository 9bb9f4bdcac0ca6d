"""Colours on meshes in the viewport. Clearing them puts back the artist's own colours and shading."""

from __future__ import annotations

from collections.abc import Iterable

import bpy
import numpy as np

from .bridge.attributes import HEAT_MAP, write_attribute
from .bridge.scene import object_mode

_BEFORE = "facemap_before_heat"  # a custom property of a mesh or the scene: what the heat map replaced


def paint_heat(data: bpy.types.Mesh, colours: np.ndarray) -> None:
    """`colours` are linear RGB, one per vertex."""
    layers = data.color_attributes
    if HEAT_MAP not in layers:
        data[_BEFORE] = layers.active_color_name
    write_attribute(data, HEAT_MAP, "FLOAT_COLOR", "POINT", np.c_[colours, np.ones(len(colours))])
    layers.active_color_name = HEAT_MAP
    data.update()


def show_heat() -> None:
    for shading in _shadings():
        if (shading.type, shading.color_type) != ("SOLID", "VERTEX"):
            bpy.context.scene[_BEFORE] = [shading.type, shading.color_type]
            shading.type = "SOLID"
            shading.color_type = "VERTEX"


def heated_meshes() -> list[bpy.types.Mesh]:
    return [data for data in bpy.data.meshes if HEAT_MAP in data.attributes and not data.library]


def clear_heat() -> None:
    with object_mode():
        for data in heated_meshes():
            data.attributes.remove(data.attributes[HEAT_MAP])
            if (name := data.pop(_BEFORE, "")) in data.color_attributes:
                data.color_attributes.active_color_name = name
    if before := bpy.context.scene.pop(_BEFORE, None):
        for shading in _shadings():
            if (shading.type, shading.color_type) == ("SOLID", "VERTEX"):
                shading.color_type, shading.type = before[1], before[0]


def _shadings() -> Iterable[bpy.types.View3DShading]:
    areas = (area for window in bpy.context.window_manager.windows for area in window.screen.areas)
    return [area.spaces.active.shading for area in areas if area.type == "VIEW_3D"]
