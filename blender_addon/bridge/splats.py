"""Splats as a mesh of one see-through card each.

The cards' corners hold place, size and direction, so whatever moves or deletes them in Blender is exported too.
"""

from __future__ import annotations

import bpy
import numpy as np

from facemap_core.base.errors import InputError

from .attributes import gather, read_attribute, write_attribute
from .scene import object_mode, to_blender, to_core

_REACH = 3.0  # of a card, in standard deviations
_CORNERS = _REACH * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], np.float32)
_COLOUR, _OFFSET = "splat_colour", "splat_offset"  # for the material alone
_THICKNESS, _LOGIT, _FIRST_CENTRE, _TERM = "splat_thickness", "splat_logit", "splat_first_centre", "splat_sh_{}"
_MATERIAL = "FaceMap Splats"


def holds_splats(obj: bpy.types.Object) -> bool:
    return obj.type == "MESH" and _LOGIT in obj.data.attributes


def add_splats(name: str, cards: dict[str, np.ndarray]) -> bpy.types.Object:
    count, data = len(cards["centres"]), bpy.data.meshes.new(name)
    corners = to_blender(cards["centres"][:, None] + _CORNERS @ cards["spans"])
    data.vertices.add(4 * count)
    data.loops.add(4 * count)
    data.polygons.add(count)
    write_attribute(data, "position", "FLOAT_VECTOR", "POINT", corners)
    data.loops.foreach_set("vertex_index", np.arange(4 * count, dtype=np.int32))
    data.polygons.foreach_set("loop_start", np.arange(0, 4 * count, 4, dtype=np.int32))
    data.update(calc_edges=True)
    write_attribute(data, _COLOUR, "FLOAT_COLOR", "POINT", np.repeat(cards["colours"], 4, axis=0))
    write_attribute(data, _OFFSET, "FLOAT2", "POINT", np.tile(_CORNERS, (count, 1)))
    write_attribute(data, _THICKNESS, "FLOAT", "FACE", cards["thickness"])
    write_attribute(data, _LOGIT, "FLOAT", "FACE", cards["logits"])
    write_attribute(data, _FIRST_CENTRE, "FLOAT_VECTOR", "FACE", cards["centres"])
    for term in range(cards["harmonics"].shape[1]):
        write_attribute(data, _TERM.format(term), "FLOAT_VECTOR", "FACE", cards["harmonics"][:, term])
    data.color_attributes.active_color_name = _COLOUR
    data.materials.append(bpy.data.materials.get(_MATERIAL) or _material())
    obj = bpy.data.objects.new(name, data)
    obj.visible_shadow = False
    bpy.context.collection.objects.link(obj)
    return obj


def read_splats(obj: bpy.types.Object) -> dict[str, np.ndarray]:
    """As the viewport shows them, with the object's transform and modifiers."""
    with object_mode():
        shown = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
        data, matrix = shown.data, np.array(shown.matrix_world)
        terms = [name for term in range(16) if (name := _TERM.format(term)) in data.attributes]
        stored = [data.attributes.get(name) for name in (_THICKNESS, _LOGIT, _FIRST_CENTRE, _TERM.format(0))]
        quads = len(data.polygons) and (gather(data.polygons, "loop_total", np.int32) == 4).all()
        if not quads or not all(attribute and attribute.domain == "FACE" for attribute in stored):
            raise InputError(
                f"'{obj.name}' is no longer one card for each splat; undo the edit or modifier that did it"
            )
        points = to_core(read_attribute(data, "position") @ matrix[:3, :3].T + matrix[:3, 3])
        corners = points[read_attribute(data, ".corner_vert").reshape(-1, 4)]
        return {
            "centres": corners.mean(axis=1),
            "spans": np.linalg.pinv(_CORNERS.astype(float)) @ corners,
            "thickness": read_attribute(data, _THICKNESS)[:, 0],
            "logits": read_attribute(data, _LOGIT)[:, 0],
            "harmonics": np.stack([read_attribute(data, name) for name in terms], axis=1),
            "first_centres": read_attribute(data, _FIRST_CENTRE),
        }


def _material() -> bpy.types.Material:
    """Glows in the splat's colour, and fades as a Gaussian from the card's middle."""
    material = bpy.data.materials.new(_MATERIAL)
    if not material.node_tree:
        material.use_nodes = True
    tree = material.node_tree
    tree.nodes.clear()

    def node(kind: str, *inputs: bpy.types.NodeSocket | float, **settings: str) -> bpy.types.bpy_prop_collection:
        made = tree.nodes.new(f"ShaderNode{kind}")
        made.location = 200 * len(tree.nodes), 0
        for key, value in settings.items():
            setattr(made, key, value)
        for socket, given in zip(made.inputs, inputs, strict=False):
            if isinstance(given, float):
                socket.default_value = given
            else:
                tree.links.new(given, socket)
        return made.outputs

    colour, offset = node("Attribute", attribute_name=_COLOUR), node("Attribute", attribute_name=_OFFSET)["Vector"]
    square = node("VectorMath", offset, offset, operation="DOT_PRODUCT")["Value"]
    falloff = node("Math", float(np.exp(-0.5)), square, operation="POWER")[0]
    alpha = node("Math", falloff, colour["Alpha"], operation="MULTIPLY")[0]
    node(
        "OutputMaterial", node("MixShader", alpha, node("BsdfTransparent")[0], node("Emission", colour["Color"])[0])[0]
    )
    material.surface_render_method = "DITHERED"
    return material
