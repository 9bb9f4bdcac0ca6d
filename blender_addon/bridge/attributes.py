"""Blender's attributes as arrays, and the names that they travel under."""

from __future__ import annotations

from typing import Any

import bpy
import numpy as np

PRIVATE = "blender:"  # starts the name of every attribute that means something only to the bridge
HEAT_MAP = "FaceMap Heat"  # a colour attribute for the viewport alone, which is never read

# Data type -> the property that holds it, its numpy type and its width.
_TYPES: dict[str, tuple[str, type, int]] = {
    "FLOAT": ("value", np.float32, 1),
    "FLOAT2": ("vector", np.float32, 2),
    "FLOAT_VECTOR": ("vector", np.float32, 3),
    "FLOAT_COLOR": ("color", np.float32, 4),
    "BYTE_COLOR": ("color", np.float32, 4),
    "QUATERNION": ("value", np.float32, 4),
    "FLOAT4X4": ("value", np.float32, 16),
    "INT": ("value", np.int32, 1),
    "INT8": ("value", np.int32, 1),
    "INT16_2D": ("value", np.int32, 2),
    "INT32_2D": ("value", np.int32, 2),
    "BOOLEAN": ("value", np.bool_, 1),
}
_HANDLED_APART = ("position", "material_index", "custom_normal", HEAT_MAP)


def gather(collection: Any, name: str, dtype: type, width: int = 1) -> np.ndarray:
    """One property of every item, (N, width). Blender copies at full speed only into its own number type."""
    values: np.ndarray = np.empty((len(collection), width), dtype)
    collection.foreach_get(name, values.ravel())
    return values


def read_attribute(data: bpy.types.Mesh, name: str) -> np.ndarray:
    attribute = data.attributes[name]
    return gather(attribute.data, *_TYPES[attribute.data_type])


def write_attribute(data: bpy.types.Mesh, name: str, data_type: str, domain: str, values: np.ndarray) -> None:
    """Fill an attribute, making it first if it is missing or of another kind."""
    attribute = data.attributes.get(name)
    if attribute and (attribute.data_type, attribute.domain) != (data_type, domain):
        data.attributes.remove(attribute)
        attribute = None
    field, dtype, _ = _TYPES[data_type]
    attribute = attribute or data.attributes.new(name, data_type, domain)
    attribute.data.foreach_set(field, np.ascontiguousarray(values, dtype).ravel())


def type_for(values: np.ndarray) -> str | None:
    """The data type that holds a (rows, width) array, if there is one."""
    kind = np.dtype(np.int32 if values.dtype.kind == "u" else values.dtype).kind
    fitting = (n for n, (_, dtype, width) in _TYPES.items() if (np.dtype(dtype).kind, width) == (kind, values.shape[1]))
    return next(fitting, None)


def own_attributes(data: bpy.types.Mesh) -> list[tuple[str, str, str]]:
    """The name, data type and domain of each attribute that is neither topology nor selection."""
    groups = (a for a in data.attributes if not a.name.startswith(".") and a.name not in _HANDLED_APART)
    return [(a.name, a.data_type, a.domain) for a in groups if a.data_type in _TYPES]


def uv_names(data: bpy.types.Mesh) -> list[str]:
    """The UV maps that travel as "uv0", "uv1"...: the one that renders use comes first."""
    return [layer.name for layer in sorted(data.uv_layers, key=lambda layer: not layer.active_render)]


def flip_v(uvs: np.ndarray) -> np.ndarray:
    """Between Blender's UV origin, the bottom left, and the core's."""
    flipped = np.array(uvs, np.float32)
    flipped[:, 1] = 1 - flipped[:, 1]
    return flipped


def triangle_loops(data: bpy.types.Mesh) -> tuple[np.ndarray, np.ndarray]:
    """Each triangle's three face corners, and its face, as Blender itself cuts them."""
    if len(data.loops) == 3 * len(data.polygons):
        return np.arange(len(data.loops), dtype=np.int32).reshape(-1, 3), np.arange(len(data.polygons))
    loops = gather(data.loop_triangles, "loops", np.uint32, 3).view(np.int32)
    return loops, gather(data.loop_triangle_polygons, "value", np.int32)[:, 0]
