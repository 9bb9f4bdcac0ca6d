"""The node group that changes a colour map's melanin and blood while it is drawn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import bpy

_TAG = "facemap_skin"
_VERSION = 1
SLIDERS = ("Melanin", "Blood")


def slider_nodes(material: bpy.types.Material | None) -> Iterator[bpy.types.Node]:
    for node in material.node_tree.nodes if material and material.node_tree else ():
        if node.type == "GROUP" and node.node_tree and _TAG in node.node_tree:
            yield node


def slider_group(maps: Sequence[bpy.types.Image], reach: float, span: float, extension: str) -> bpy.types.NodeTree:
    """Multiplies its colour by e to the sum of `maps`, weighted as `Albedo.slider_maps` describes."""
    group = bpy.data.node_groups.new("FaceMap Skin", "ShaderNodeTree")
    group[_TAG] = _VERSION
    socket = group.interface.new_socket
    socket("Color", in_out="OUTPUT", socket_type="NodeSocketColor")
    socket("Color", socket_type="NodeSocketColor")
    for name, effect in zip(SLIDERS, ("a tan", "a flush"), strict=True):
        slider = socket(name, description=f"1 doubles it, for {effect}; -1 halves it", socket_type="NodeSocketFloat")
        slider.min_value, slider.max_value = -reach, reach
    mask = socket("Mask", description="Where the sliders act", socket_type="NodeSocketFloat")
    mask.default_value, mask.min_value, mask.max_value = 1, 0, 1
    socket("Vector", socket_type="NodeSocketVector").hide_value = True

    def node(kind: str, *inputs: object, **settings: object) -> bpy.types.Node:
        made = group.nodes.new(kind)
        made.location = 280 * (len(group.nodes) // 4), -260 * (len(group.nodes) % 4)
        for name, value in settings.items():
            setattr(made, name, value)
        for target, value in zip(made.inputs, inputs, strict=False):
            if isinstance(value, bpy.types.NodeSocket):
                group.links.new(value, target)
            else:
                target.default_value = value
        return made

    def number(operation: str, *inputs: object) -> bpy.types.NodeSocket:
        return node("ShaderNodeMath", *inputs, operation=operation).outputs[0]

    def vector(operation: str, *inputs: object) -> bpy.types.NodeSocket:
        return node("ShaderNodeVectorMath", *inputs, operation=operation).outputs[0]

    given = node("NodeGroupInput").outputs
    m, b = (number("SUBTRACT", number("POWER", 2 ** (1 / 3), given[name]), 1) for name in SLIDERS)
    weights = (m, b, *(number("MULTIPLY", *pair) for pair in ((m, m), (b, b), (m, b))))
    total: object = (0, 0, 0)
    for image, weight in zip(maps, weights, strict=True):
        stored = node("ShaderNodeTexImage", given["Vector"], image=image, extension=extension).outputs["Color"]
        total = vector("MULTIPLY_ADD", vector("SUBTRACT", stored, (32768 / 65535,) * 3), weight, total)
    logs = node("ShaderNodeSeparateXYZ", vector("MULTIPLY", total, number("MULTIPLY", given["Mask"], span))).outputs
    gain = node("ShaderNodeCombineXYZ", *(number("EXPONENT", log) for log in logs)).outputs[0]
    node(
        "NodeGroupOutput",
        vector("MINIMUM", vector("MULTIPLY", given["Color"], gain), vector("MAXIMUM", given["Color"], (1, 1, 1))),
    )
    return group


def insert_sliders(material: bpy.types.Material, image: bpy.types.Node, group: bpy.types.NodeTree) -> bpy.types.Node:
    """Put `group` between the image node and everything that its colour feeds."""
    nodes, links = material.node_tree.nodes, material.node_tree.links
    sliders = nodes.new("ShaderNodeGroup")
    sliders.node_tree, sliders.location = group, (image.location.x + 280, image.location.y + 220)
    for target in [link.to_socket for link in image.outputs["Color"].links]:
        links.new(sliders.outputs["Color"], target)
    links.new(image.outputs["Color"], sliders.inputs["Color"])
    if image.inputs["Vector"].is_linked:
        links.new(image.inputs["Vector"].links[0].from_socket, sliders.inputs["Vector"])
    else:
        coordinates = nodes.new("ShaderNodeUVMap")
        coordinates[_TAG], coordinates.location = _VERSION, (image.location.x, image.location.y + 160)
        links.new(coordinates.outputs["UV"], sliders.inputs["Vector"])
    return sliders


def follow(sliders: bpy.types.Node, leader: bpy.types.Material) -> None:
    """Drive these sliders by another material's, so that a head and its body keep one tone."""
    for name in SLIDERS:
        driver = sliders.inputs[name].driver_add("default_value").driver
        driver.type, target = "SUM", driver.variables.new().targets[0]
        target.id_type, target.id = "MATERIAL", leader
        target.data_path = f"node_tree.{next(slider_nodes(leader)).inputs[name].path_from_id('default_value')}"


def follows(sliders: bpy.types.Node) -> bool:
    animation = sliders.id_data.animation_data
    return bool(animation and animation.drivers.find(sliders.inputs[SLIDERS[0]].path_from_id("default_value")))


def remove_sliders(material: bpy.types.Material) -> None:
    """Leave the material as it was before, and delete the group and its maps once nothing uses them."""
    tree = material.node_tree
    for sliders in list(slider_nodes(material)):
        group, targets = sliders.node_tree, [link.to_socket for link in sliders.outputs["Color"].links]
        for source in [link.from_socket for link in sliders.inputs["Color"].links]:
            for target in targets:
                tree.links.new(source, target)
        for name in SLIDERS:
            sliders.inputs[name].driver_remove("default_value")
        tree.nodes.remove(sliders)
        if not group.users:
            maps = {node.image for node in group.nodes if node.type == "TEX_IMAGE" and node.image}
            bpy.data.node_groups.remove(group)
            bpy.data.batch_remove([image for image in maps if not image.users])
    for spare in [node for node in tree.nodes if _TAG in node and not node.outputs[0].is_linked]:
        tree.nodes.remove(spare)
