"""What the parts of a glTF file that we use must look like, so that the code after it can trust them."""

from __future__ import annotations

from typing import Any

from facemap_core.base.errors import InputError
from facemap_core.mesh.types import FARTHEST

Json = dict[str, Any]

FLOAT = 5126
DTYPES = {5120: "i1", 5121: "u1", 5122: "i2", 5123: "u2", 5125: "u4", FLOAT: "f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT2": 4, "MAT3": 9, "MAT4": 16}
DRACO, INSTANCING = "KHR_draco_mesh_compression", "EXT_mesh_gpu_instancing"
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_DEEPEST = 100

# A shape is one of: int, for a count; float; str; the name of a top-level list, for an index into
# it; a set of allowed values; [shape], for a list; a tuple of shapes; or a dict of shapes, in which a key that starts
# with "!" is required, "*" stands for all others, and "*End" for all that end so.
_VEC2, _VEC3, _VEC4 = ((float,) * width for width in (2, 3, 4))
_ACCESSORS = {"*": "accessors"}
_RANGE = {"!buffer": "buffers", "byteOffset": int, "!byteLength": int, "byteStride": int}
_PART = {"!bufferView": "bufferViews", "byteOffset": int}
_MOVED = {"offset": _VEC2, "rotation": float, "scale": _VEC2, "texCoord": int}
_USE = {"texCoord": int, "scale": float, "extensions": {"KHR_texture_transform": _MOVED}}
_PRIMITIVE = {
    "!attributes": _ACCESSORS,
    "indices": "accessors",
    "material": "materials",
    "mode": set(range(7)),
    "targets": [_ACCESSORS],
    "extensions": {
        DRACO: {"!bufferView": "bufferViews", "!attributes": {"*": int}},
        "KHR_materials_variants": {"mappings": [{"!material": "materials"}]},
    },
}
_FILE = {
    "extensionsUsed": [str],
    "extensionsRequired": [str],
    "extensions": {"VRM": {"materialProperties": [{"textureProperties": {"*": int}, "floatProperties": {"*": float}}]}},
    "buffers": [{"uri": str}],
    "bufferViews": [
        _RANGE | {"extensions": dict.fromkeys(MESHOPT, _RANGE | {"!count": int, "!mode": str, "filter": str})}
    ],
    "accessors": [
        {
            "bufferView": "bufferViews",
            "byteOffset": int,
            "!componentType": set(DTYPES),
            "!count": int,
            "!type": set(WIDTHS),
            "sparse": {"!count": int, "!indices": _PART | {"!componentType": {5121, 5123, 5125}}, "!values": _PART},
        }
    ],
    "images": [{"name": str, "uri": str, "bufferView": "bufferViews"}],
    "samplers": [{"wrapS": int, "wrapT": int}],
    "textures": [{"source": "images", "sampler": "samplers", "extensions": {"*": {"source": "images"}}}],
    "materials": [
        {
            "name": str,
            "alphaMode": {"OPAQUE", "MASK", "BLEND"},
            "alphaCutoff": float,
            "normalTexture": _USE,
            "*Texture": _USE,
            "pbrMetallicRoughness": {"baseColorFactor": _VEC4, "*Texture": _USE},
            "extensions": {"*": {"diffuseFactor": _VEC4, "*Texture": _USE}},
        }
    ],
    "meshes": [{"name": str, "!primitives": [_PRIMITIVE]}],
    "nodes": [
        {
            "mesh": "meshes",
            "skin": "skins",
            "children": ["nodes"],
            "matrix": (float,) * 16,
            "translation": _VEC3,
            "rotation": _VEC4,
            "scale": _VEC3,
            "extensions": {INSTANCING: {"attributes": _ACCESSORS}},
        }
    ],
    "skins": [{"!joints": ["nodes"], "inverseBindMatrices": "accessors"}],
    "animations": [{"!samplers": [{"!input": "accessors", "!output": "accessors"}]}],
}


def plain_text(name: str) -> str:
    """The name with a question mark for each byte that was no text."""
    return name.encode(errors="replace").decode()


def check_tree(tree: Any) -> Json:
    """The tree, without the nulls, empty values and indices of -1 by which some exporters mean "none"."""
    if not str(tree["asset"]["version"]).startswith("2"):
        raise InputError("this is glTF 1; convert it to glTF 2")
    level = [tree]
    for _ in range(_DEEPEST):
        children = (child for item in level for child in (item.values() if type(item) is dict else item))
        level = [child for child in children if type(child) in (dict, list)]
    if level:
        raise InputError(f"its JSON is nested more than {_DEEPEST} deep; export it again")
    lengths = {name: len(value) for name, value in tree.items() if isinstance(value, list)}
    return _checked(tree, _FILE, lengths, "")


def _checked(value: Any, shape: Any, lengths: dict[str, int], where: str) -> Any:
    kind = type(value)
    if isinstance(shape, dict) and kind is dict:
        return _checked_object(value, shape, lengths, where)
    if kind is list and (isinstance(shape, list) or (isinstance(shape, tuple) and len(shape) == len(value))):
        return [_checked(item, shape[0], lengths, f"{where}/{number}") for number, item in enumerate(value)]
    if shape is str and kind is str:
        return value if value.isascii() else plain_text(value)
    if isinstance(shape, set) and kind in (int, float, str) and value in shape:
        return value
    if kind in (int, float) and abs(value) < FARTHEST:
        if shape is float:
            return value
        end = FARTHEST if shape is int else lengths.get(shape, 0) if isinstance(shape, str) else 0
        if 0 <= value < end and value == int(value):
            return int(value)
    raise InputError(f"the file is damaged: {where:.100} cannot be {value!r:.40}; export it again")


def _means_none(name: str, value: Any, shape: Any) -> bool:
    if isinstance(shape, str) or shape is int:
        return value in (None, -1)
    return value is None or (value in ("", [], {}) and (isinstance(shape, tuple | set) or name == "sparse"))


def _checked_object(item: Json, shape: Json, lengths: dict[str, int], where: str) -> Json:
    for name, value in list(item.items()):
        wanted = shape.get(name) or shape.get("!" + name) or shape.get("*")
        if type(value) is int and 0 <= value < (
            FARTHEST if wanted is int else type(wanted) is str and lengths.get(wanted, 0)
        ):
            continue  # most values, so worth a short cut
        if wanted is None and name.endswith("Texture") and isinstance(value, dict):
            wanted = shape.get("*Texture")
        if wanted is None or (type(wanted) is set and type(value) in (int, str) and value in wanted):
            continue
        if _means_none(name, value, wanted):
            del item[name]
        else:
            item[name] = _checked(value, wanted, lengths, f"{where}/{name}")
    for name in shape:
        if name[0] == "!" and name[1:] not in item:
            raise InputError(f"the file is damaged: {where:.100} has no {name[1:]}; export it again")
    return item
