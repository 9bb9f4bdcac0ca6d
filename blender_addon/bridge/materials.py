"""What the core needs of a node material, and a copy of it with the textures that the core made."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import bpy
import numpy as np

from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.material import Material, Texture

from .images import packed_image, read_image

_FLIP_V = np.array([[1.0, 0, 0], [0, -1, 1], [0, 0, 1]])


class Materials:
    """Reads each material and image once, so that what is shared in Blender is shared in the Model, and back."""

    def __init__(self) -> None:
        self._known: dict[tuple, Any] = {}

    def read(self, material: bpy.types.Material | None, uv_maps: Sequence[str]) -> Material:
        if material is None:
            return Material()
        return self._once(("read", material.session_uid, *uv_maps), lambda: self._read(material, uv_maps))

    def write(
        self, source: bpy.types.Material | None, wanted: Material, uv_maps: Sequence[str], suffix: str
    ) -> bpy.types.Material | None:
        """`source` itself, or a copy of it if `wanted` has new textures."""
        had = self.read(source, uv_maps)
        colour, normal = (
            new if new and not (old and old.image.data == new.image.data) else None
            for old, new in ((had.colour_texture, wanted.colour_texture), (had.normal_texture, wanted.normal_texture))
        )
        if not (colour or normal):
            return source

        def copy() -> int:
            made = source.copy() if source else bpy.data.materials.new("Material")
            made.name = (source.name if source else "Material") + suffix
            if bpy.app.version < (5, 0):
                made.use_nodes = True
            if colour:
                self._attach(made, colour, uv_maps, is_normal=False)
            if normal:
                self._attach(made, normal, uv_maps, is_normal=True)
            return made.session_uid

        images = [texture and (texture.image, texture.uv) for texture in (colour, normal)]
        uid = self._once(("write", source and source.session_uid, *images, *uv_maps), copy)
        return next(material for material in bpy.data.materials if material.session_uid == uid)

    def retire_replaced(self) -> None:
        """Where a copy has taken every use of its source, it takes the name too."""
        present = {material.session_uid: material for material in bpy.data.materials}
        for (kind, source, *_), copy in self._known.items():
            if kind == "write" and source in present and not present[source].users:
                name = present[source].name
                bpy.data.materials.remove(present.pop(source))
                present[copy].name = name

    def _once(self, key: tuple, make: Callable[[], Any]) -> Any:
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]

    def _read(self, material: bpy.types.Material, uv_maps: Sequence[str]) -> Material:
        if not (shader := surface_shader(material)):
            return Material(material.name, tuple(material.diffuse_color))
        socket, opacity = base_colour_socket(shader), shader.inputs.get("Alpha")
        texture = self._texture(linked_image_node(socket, False), uv_maps)
        cut_out = any(node.type == "BSDF_TRANSPARENT" for node in _upstream(_output(material).inputs["Surface"]))
        alpha = 1.0 if opacity is None or opacity.is_linked else opacity.default_value
        blended = cut_out or alpha < 1 or (opacity is not None and opacity.is_linked)
        masked = any(
            n.type == "MATH" and n.operation in ("ROUND", "GREATER_THAN", "LESS_THAN") for n in _upstream(opacity)
        )
        return Material(
            name=material.name,
            colour=(*_tint(socket), alpha),
            colour_texture=texture,
            normal_texture=self._texture(linked_image_node(_normal_socket(shader), True), uv_maps),
            alpha="MASK" if masked else "BLEND" if blended else "OPAQUE",
        )

    def _texture(self, node: bpy.types.Node | None, uv_maps: Sequence[str]) -> Texture | None:
        if not node or not uv_maps:
            return None
        if not (image := self._once(("image", node.image.session_uid), lambda: read_image(node.image))):
            return None
        uv, transform = 0, None
        for before in _upstream(node.inputs["Vector"]):
            if before.type == "UVMAP" and before.uv_map in uv_maps:
                uv = uv_maps.index(before.uv_map)
            elif before.type == "MAPPING":
                transform = uv_transform(before)
        return Texture(image, f"uv{uv}", transform)

    def _attach(self, material: bpy.types.Material, texture: Texture, uv_maps: Sequence[str], is_normal: bool) -> None:
        nodes, links, shader = material.node_tree.nodes, material.node_tree.links, surface_shader(material)
        if shader is None:
            return
        uv_map = uv_maps[int(texture.uv.removeprefix("uv"))]

        def added(kind: str, feeds: bpy.types.NodeSocket) -> bpy.types.Node:
            node = nodes.new(kind)
            node.location = feeds.node.location.x - 300, feeds.node.location.y - 300 * is_normal
            links.new(node.outputs[0], feeds)
            return node

        if is_normal:
            if "Normal" not in shader.inputs:
                return
            # The new map holds all of the old one's effect, so it starts afresh, under any bump.
            bump = next((node for node in _upstream(shader.inputs["Normal"]) if node.type == "BUMP"), shader)
            decoder = added("ShaderNodeNormalMap", bump.inputs["Normal"])
            decoder.uv_map = uv_map
            node = added("ShaderNodeTexImage", decoder.inputs["Color"])
        else:
            socket = base_colour_socket(shader)
            node = linked_image_node(socket, False) or added("ShaderNodeTexImage", socket)
        node.image = self._packed(texture.image, is_normal)
        if texture.transform is None:
            added("ShaderNodeUVMap", node.inputs["Vector"]).uv_map = uv_map

    def _packed(self, image: EncodedImage, is_data: bool) -> bpy.types.Image:
        return bpy.data.images[self._once(("packed", image), lambda: packed_image(image, is_data).name)]


def shows_vertex_colours(material: bpy.types.Material | None) -> bool:
    if not (shader := material and surface_shader(material)):
        return True
    return any(node.type in ("VERTEX_COLOR", "ATTRIBUTE") for node in _upstream(base_colour_socket(shader)))


def _upstream(socket: bpy.types.NodeSocket | None) -> Iterator[bpy.types.Node]:
    """The nodes that feed a socket, nearest first."""
    sockets, seen = [socket] if socket else [], set()
    for current in sockets:
        for link in current.links:
            if link.from_node not in seen and not link.is_muted:
                seen.add(link.from_node)
                sockets += [before for before in link.from_node.inputs if before.is_linked]
                yield link.from_node


def _output(material: bpy.types.Material) -> Any:
    uses_nodes = material.node_tree and (bpy.app.version >= (5, 0) or material.use_nodes)
    return uses_nodes and (material.node_tree.get_output_node("EEVEE") or material.node_tree.get_output_node("CYCLES"))


def surface_shader(material: bpy.types.Material) -> bpy.types.Node | None:
    """The Principled BSDF, or else the first shader or group that takes a colour."""
    output = _output(material)
    nodes = _upstream(output.inputs["Surface"]) if output else ()
    shaders = [n for n in nodes if n.type != "BSDF_TRANSPARENT" and any(i.type == "RGBA" for i in n.inputs)]
    return min(shaders, key=lambda node: node.type != "BSDF_PRINCIPLED", default=None)


def base_colour_socket(shader: bpy.types.Node) -> bpy.types.NodeSocket:
    colours = [socket for socket in shader.inputs if socket.type == "RGBA"]
    return min(colours, key=lambda socket: shader.type == "GROUP" and not linked_image_node(socket, False))


def _normal_socket(shader: bpy.types.Node) -> bpy.types.NodeSocket | None:
    decoders = (n for n in _upstream(shader.inputs.get("Normal")) if n.type == "NORMAL_MAP" and n.space == "TANGENT")
    return next((node.inputs["Color"] for node in decoders), None)


def linked_image_node(socket: bpy.types.NodeSocket | None, is_data: bool) -> bpy.types.Node | None:
    nodes = [node for node in _upstream(socket) if node.type == "TEX_IMAGE" and node.image]
    return min(nodes, key=lambda node: node.image.colorspace_settings.is_data != is_data, default=None)


def _tint(socket: bpy.types.NodeSocket) -> tuple[float, ...]:
    """The socket's own colour, or the constant that multiplies its texture."""
    if not (node := next(_upstream(socket), None)):
        return tuple(socket.default_value[:3])
    if node.type == "RGB":
        return tuple(node.outputs[0].default_value[:3])
    multiplies = getattr(node, "blend_type", "") == "MULTIPLY"
    constants = (i.default_value[:3] for i in node.inputs if multiplies and i.type == "RGBA" and not i.is_linked)
    return tuple(next(constants, (1.0, 1.0, 1.0)))


def uv_transform(mapping: bpy.types.Node) -> np.ndarray | None:
    offset, turn, scale = (mapping.inputs[name].default_value for name in ("Location", "Rotation", "Scale"))
    cos, sin = np.cos(turn[2]), np.sin(turn[2])
    matrix = np.array([[cos, -sin, offset[0]], [sin, cos, offset[1]], [0, 0, 1]]) * (scale[0], scale[1], 1)
    if mapping.vector_type == "TEXTURE":
        matrix = np.linalg.pinv(matrix)
    return None if np.allclose(matrix, np.eye(3)) else (_FLIP_V @ matrix @ _FLIP_V)[:2]
