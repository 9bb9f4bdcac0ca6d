"""Every image of a node material, at full depth and with its UDIM tiles, and copies of it with other images."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import bpy

from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.material import CLAMP, MIRROR, REPEAT, Material, Role, Texture

from .images import image_path, packed_image, read_image
from .materials import uv_transform

Groups = tuple[bpy.types.Node, ...]  # the group nodes around a node, outermost first
Tiles = dict[int, EncodedImage]  # by UDIM number; an ordinary image is tile 0

_WRAPS = {"REPEAT": REPEAT, "MIRROR": MIRROR}
_DEEP_FORMATS = (".exr", ".tif", ".tiff")


class Maps:
    """Reads each image once, and remembers which Blender image each of the core's came from."""

    def __init__(self) -> None:
        self._tiles: dict[int, Tiles] = {}
        self._materials: dict[tuple, Material] = {}
        self._copies: dict[int, bpy.types.ID] = {}

    def complete(self, source: bpy.types.Material | None, known: Material, uv_maps: Sequence[str]) -> Material:
        """`known`, which has at most a colour and a normal map, with all the maps of its `source`."""
        if not (source and source.node_tree and uv_maps):
            return known
        key = (source.session_uid, *uv_maps)
        if key not in self._materials:
            self._materials[key] = self._read(source, known, uv_maps)
        return self._materials[key]

    def _read(self, source: bpy.types.Material, known: Material, uv_maps: Sequence[str]) -> Material:
        nodes = list(_nodes(source.node_tree))
        movable = not any(_feeds_a_pattern(node) for node, _ in nodes)
        textures, missing = [], []
        for node, groups in nodes:
            if node.type != "TEX_IMAGE" or not node.image or not any(socket.is_linked for socket in node.outputs):
                continue
            if not (address := _address(node, groups, uv_maps)):
                continue
            if node.image.session_uid not in self._tiles:
                self._tiles[node.image.session_uid] = _read_tiles(node.image)
            if not (tiles := self._tiles[node.image.session_uid]):
                missing.append(node.image.filepath or node.image.name)
                continue
            role, understood = _role(node)
            wrap = _WRAPS.get(node.extension, CLAMP)
            texture = Texture(tiles[min(tiles)], role=role, wrap=(wrap, wrap), tiles={} if 0 in tiles else tiles)
            texture = replace(texture, **address)
            textures.append(replace(texture, movable=texture.movable and movable and understood))
        name = Path(known.colour_texture.image.name).stem if known.colour_texture else None
        colour = next((texture for texture in textures if Path(texture.image.name).stem == name), None)
        others = tuple(texture for texture in textures if texture is not colour)
        return replace(known, colour_texture=colour, normal_texture=None, other_textures=others, missing=tuple(missing))

    def images(self) -> list[EncodedImage]:
        return [image for tiles in self._tiles.values() for image in tiles.values()]

    def rewired(self, block: bpy.types.ID, new: Mapping[EncodedImage, EncodedImage], suffix: str) -> bpy.types.ID:
        """A material or node group itself, or a copy of it if it shows an image that is in `new`."""

        def changes(node: bpy.types.Node) -> bool:
            image = node.image if node.type == "TEX_IMAGE" else None
            return bool(image and new.keys() & self._tiles.get(image.session_uid, {}).values())

        def tree(owner: bpy.types.ID) -> bpy.types.NodeTree:
            return owner.node_tree if isinstance(owner, bpy.types.Material) else owner

        if not tree(block) or not any(changes(node) for node, _ in _nodes(tree(block))):
            return block
        if block.session_uid not in self._copies:
            copy = self._copies[block.session_uid] = block.copy()
            copy.name = block.name + suffix
            for node in tree(copy).nodes:
                if changes(node):
                    node.image = self._image(node.image, new)
                elif node.type == "GROUP" and node.node_tree:
                    node.node_tree = self.rewired(node.node_tree, new, suffix)
        return self._copies[block.session_uid]

    def _image(self, old: bpy.types.Image, new: Mapping[EncodedImage, EncodedImage]) -> bpy.types.Image:
        if old.session_uid not in self._copies:
            tiles = {number: new.get(image, image) for number, image in self._tiles[old.session_uid].items()}
            made = packed_image(tiles[0]) if 0 in tiles else _packed_tiles(tiles)
            was_linear, is_linear = (_is_exr(some) for some in (self._tiles[old.session_uid], tiles))
            if old.colorspace_settings.is_data or was_linear == is_linear:
                made.colorspace_settings.name = old.colorspace_settings.name
            made.alpha_mode = old.alpha_mode
            self._copies[old.session_uid] = made
        return self._copies[old.session_uid]


def _is_exr(tiles: Tiles) -> bool:
    return tiles[min(tiles)].mime == "image/x-exr"


def _nodes(tree: bpy.types.NodeTree, groups: Groups = ()) -> Iterator[tuple[bpy.types.Node, Groups]]:
    for node in tree.nodes:
        yield node, groups
        if node.type == "GROUP" and node.node_tree:
            yield from _nodes(node.node_tree, (*groups, node))


def _consumers(socket: bpy.types.NodeSocket, through: tuple[str, ...] = ("REROUTE",)) -> Iterator[bpy.types.NodeSocket]:
    for link in socket.links:
        if link.to_node.type in through:
            for output in link.to_node.outputs:
                yield from _consumers(output, through)
        else:
            yield link.to_socket


def _feeds_a_pattern(node: bpy.types.Node) -> bool:
    """Whether UVs go into anything but an image: a procedural pattern or a direction would move with them."""
    if node.type == "TANGENT":
        return node.direction_type == "UV_MAP" and node.outputs[0].is_linked
    if node.type not in ("UVMAP", "TEX_COORD"):
        return False
    return any(socket.node.type != "TEX_IMAGE" for socket in _consumers(node.outputs["UV"], ("REROUTE", "MAPPING")))


def _address(node: bpy.types.Node, groups: Groups, uv_maps: Sequence[str]) -> dict | None:
    """The fields of a Texture that say where an image node looks; None if it does not look at UVs."""
    fields: dict = {"uv": "uv0", "movable": node.projection == "FLAT"}
    socket = node.inputs["Vector"]
    while socket.is_linked:
        link = socket.links[0]
        before = link.from_node
        if before.type == "REROUTE":
            socket = before.inputs[0]
        elif before.type == "GROUP_INPUT":
            socket, groups = groups[-1].inputs[list(before.outputs).index(link.from_socket)], groups[:-1]
        elif before.type == "MAPPING" and "transform" not in fields:
            fields["transform"], socket = uv_transform(before), before.inputs["Vector"]
            fields["movable"] &= not any(other.is_linked for other in before.inputs[1:])
        elif before.type == "UVMAP":
            return fields | {"uv": f"uv{uv_maps.index(before.uv_map) if before.uv_map in uv_maps else 0}"}
        elif before.type == "TEX_COORD":
            return fields if link.from_socket.name == "UV" else None
        else:
            return fields | {"movable": False}
    return fields


def _role(node: bpy.types.Node) -> tuple[Role, bool]:
    """What an image holds, and whether a normal map reaches its decoder unchanged, so that it can be corrected."""

    def decodes(socket: bpy.types.NodeSocket) -> bool:
        if socket.node.type == "GROUP":
            return "normal" in socket.name.lower()
        return socket.node.type == "NORMAL_MAP" and socket.name == "Color" and socket.node.space == "TANGENT"

    if any(map(decodes, _consumers(node.outputs["Color"]))):
        return "normal", True
    altering = ("REROUTE", "MIX", "MIX_RGB", "CURVE_RGB", "SEPARATE_COLOR", "COMBINE_COLOR", "INVERT", "MATH")
    understood = not any(map(decodes, _consumers(node.outputs["Color"], altering)))
    return "data" if node.image.colorspace_settings.is_data else "colour", understood


def _read_tiles(image: bpy.types.Image) -> Tiles:
    """Empty when a file is missing."""
    path, stem = image_path(image), bpy.path.clean_name(Path(image.name).stem)
    if image.source == "TILED":
        packed = {file.tile_number: file.packed_file.data for file in image.packed_files}
        pattern = bpy.path.abspath(image.filepath, library=image.library)
        files = {tile.number: Path(pattern.replace("<UDIM>", str(tile.number))) for tile in image.tiles}
        if not all(number in packed or file.is_file() for number, file in files.items()):
            return {}
        return {n: EncodedImage(stem + path.suffix, packed.get(n) or file.read_bytes()) for n, file in files.items()}
    is_deep = path.suffix.lower() in _DEEP_FORMATS and image.source == "FILE" and not image.is_dirty
    if is_deep and (image.packed_file or path.is_file()):
        return {0: EncodedImage(stem + path.suffix, image.packed_file.data if image.packed_file else path.read_bytes())}
    return {0: found} if (found := read_image(image)) else {}


def _packed_tiles(tiles: Tiles) -> bpy.types.Image:
    name = Path(tiles[min(tiles)].name)
    with tempfile.TemporaryDirectory() as folder:
        for number, tile in tiles.items():
            Path(folder, f"{name.stem}.{number}{name.suffix}").write_bytes(tile.data)
        made = bpy.data.images.load(f"{folder}/{name.stem}.{min(tiles)}{name.suffix}")
        made.source = "TILED"
        for number in tiles.keys() - {tile.number for tile in made.tiles}:
            made.tiles.new(number)
        for spare in [tile for tile in made.tiles if tile.number not in tiles]:
            made.tiles.remove(spare)
        made.pack()
    made.name, made.filepath_raw = name.name, f"//textures/{name.stem}.<UDIM>{name.suffix}"
    return made
