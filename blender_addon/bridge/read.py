"""A Blender mesh as the core's Mesh."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from facemap_core.mesh.types import Mesh, ShapeKey

from .attributes import HEAT_MAP, PRIVATE, flip_v, gather, own_attributes, read_attribute, triangle_loops, uv_names
from .edges import edge_labels
from .groups import read_groups
from .materials import Materials, shows_vertex_colours
from .mirror import mirrored_placements
from .modifiers import hook_labels
from .scene import Y_UP

ATTRIBUTE = f"{PRIVATE}attribute/"


def read_mesh(objects: Sequence[bpy.types.Object], materials: Materials) -> Mesh:
    """The mesh that `objects` share, before its modifiers, with all that a copy must get back. Points are vertices."""
    obj, data = objects[0], objects[0].data
    fields = _surface(obj, data, materials)
    if data.shape_keys:
        basis, *shapes = (gather(key.points, "co", np.float32, 3) for key in data.shape_keys.key_blocks)
        names = data.shape_keys.key_blocks.keys()[1:]
        keys = tuple(ShapeKey(name, shape - basis) for name, shape in zip(names, shapes, strict=True))
        fields |= {"points": basis, "shape_keys": keys}
    skin, groups = read_groups(objects)
    on_points, on_corners = edge_labels(data, "normal" not in fields["corner_data"])
    fields["point_data"] |= groups | on_points | hook_labels(obj)
    fields["corner_data"] |= on_corners
    return Mesh(**fields, skin=skin, placements=Y_UP @ np.array([m for o in objects for m in mirrored_placements(o)]))


def read_as_seen(obj: bpy.types.Object, materials: Materials) -> Mesh:
    """The static surface that the viewport shows: posed, and with every modifier applied."""
    evaluated = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    mesh = Mesh(**_surface(obj, evaluated.data, materials), placements=Y_UP @ np.array(evaluated.matrix_world))
    return replace(mesh, point_data={})


def travelling_names(obj: bpy.types.Object, data: bpy.types.Mesh) -> dict[str, str]:
    """For each attribute on points, corners or faces, its name in the Mesh."""
    names = {name: ATTRIBUTE + name for name, _, domain in own_attributes(data) if domain != "EDGE"}
    names |= {name: f"uv{number}" for number, name in enumerate(uv_names(data))}
    colours = data.color_attributes.default_color_name
    # Colours that no material shows are masks, and must not tint what the core renders.
    shown = any(map(shows_vertex_colours, slot_materials(obj)))
    return names | {colours: "color0"} if shown and colours in names and colours != HEAT_MAP else names


def slot_materials(obj: bpy.types.Object) -> list[bpy.types.Material | None]:
    return [slot.material for slot in obj.material_slots] or [None]


def _surface(obj: bpy.types.Object, data: bpy.types.Mesh, materials: Materials) -> dict[str, Any]:
    vertices = read_attribute(data, ".corner_vert")[:, 0]
    loops, faces = triangle_loops(data)
    arrays: dict[str, dict[str, np.ndarray]] = {"POINT": {}, "CORNER": {}, "FACE": {}}
    for name, travelling in travelling_names(obj, data).items():
        values, domain = read_attribute(data, name), data.attributes[name].domain
        if travelling == "color0" and domain == "POINT":
            values, domain = values[vertices], "CORNER"
        arrays[domain][travelling] = flip_v(values) if travelling.startswith("uv") else values
    flat = arrays["FACE"].get(f"{ATTRIBUTE}sharp_face", np.zeros((1, 1), bool))[:, 0]
    if not flat.all() or data.has_custom_normals:
        normals = arrays["CORNER"]["normal"] = gather(data.corner_normals, "vector", np.float32, 3)
        if flat.any() and not data.has_custom_normals:  # face normals would make a seam of every edge
            corners = loops[flat[faces]]
            normals[corners] = gather(data.vertex_normals, "vector", np.float32, 3)[vertices[corners]]
    slots = slot_materials(obj)
    if "material_index" in data.attributes:
        arrays["FACE"]["material"] = np.clip(read_attribute(data, "material_index"), 0, len(slots) - 1)
    return {
        "name": obj.name,
        "points": read_attribute(data, "position"),
        "triangles": vertices[loops],
        "corners": loops,
        "point_data": arrays["POINT"],
        "corner_data": arrays["CORNER"],
        "face_data": {name: values[faces] for name, values in arrays["FACE"].items()},
        "materials": tuple(materials.read(material, uv_names(data)) for material in slots),
    }
