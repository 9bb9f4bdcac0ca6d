"""The core's Mesh as a Blender mesh, in the image of the one that it came from."""

from __future__ import annotations

import re
import struct

import bmesh
import bpy
import numpy as np

from facemap_core.mesh.types import Mesh, take_points

from .attributes import HEAT_MAP, PRIVATE, flip_v, read_attribute, triangle_loops, type_for, uv_names, write_attribute
from .edges import write_edges
from .groups import write_groups
from .materials import Materials
from .mirror import closed_at_mirrors
from .read import slot_materials, travelling_names

_MANY_CORNERS = 300_000  # past this, normals that follow a deformation are slow to encode


def write_mesh(obj: bpy.types.Object, original: Mesh, mesh: Mesh) -> tuple[bpy.types.Mesh, bool]:
    """A copy of the object's mesh, which was read as `original`, holding `mesh`; and whether its faces are new.

    Being a copy, it has the source's materials, custom properties and shape keys, with their drivers and animation.
    """
    source, data = obj.data, obj.data.copy()
    data.use_fake_user = False
    kept = _kept_faces(source, original, mesh)
    if kept:
        corner_rows, face_rows = kept
        if HEAT_MAP in data.attributes:
            data.attributes.remove(data.attributes[HEAT_MAP])
    else:
        mesh = _without_twin_faces(closed_at_mirrors(obj, original, mesh))
        corner_rows, face_rows = mesh.corners.ravel(), np.arange(len(mesh.triangles))
        _replace_geometry(data, obj, mesh)
    _write_attributes(data, obj, mesh, corner_rows, face_rows)
    if "normal" in mesh.corner_data:
        normals = mesh.corner_data["normal"].take(corner_rows, axis=0)
        if not kept or not np.array_equal(normals, original.corner_data.get("normal", ())):
            _write_normals(data, normals, obj, baked_for="tangent" in mesh.corner_data)
    data.update()
    return data, not kept


def write_materials(obj: bpy.types.Object, mesh: Mesh, materials: Materials, suffix: str) -> None:
    """Give the object copies of the materials for which `mesh` has new textures."""
    for slot, (source, wanted) in enumerate(zip(slot_materials(obj), mesh.materials, strict=False)):
        if (material := materials.write(source, wanted, uv_names(obj.data), suffix)) != source:
            if not obj.material_slots:
                obj.data.materials.append(None)
            obj.material_slots[slot].material = material


def _kept_faces(source: bpy.types.Mesh, original: Mesh, mesh: Mesh) -> tuple[np.ndarray, np.ndarray] | None:
    """If only attributes have changed, quads and n-gons can stay: then each corner's row and each face's triangle."""
    if not (np.array_equal(mesh.points, original.points) and np.array_equal(mesh.triangles, original.triangles)):
        return None
    if mesh.skin and original.skin and not np.array_equal(mesh.skin.weights, original.skin.weights):
        return None
    loops, faces = triangle_loops(source)
    corner_rows, face_rows = np.zeros(len(source.loops), np.int32), np.zeros(len(source.polygons), np.int32)
    corner_rows[loops], face_rows[faces] = mesh.corners, np.arange(len(faces))
    split = corner_rows[loops] != mesh.corners
    ours, theirs = corner_rows[loops[split]], mesh.corners[split]
    whole = all(np.array_equal(values[ours], values[theirs]) for values in mesh.corner_data.values())
    return (corner_rows, face_rows) if whole else None


def _without_twin_faces(mesh: Mesh) -> Mesh:
    """Blender deletes the second of two faces on the same vertices, as on a two-sided card. It gets its own vertex."""
    a, b, c = mesh.triangles.T.astype(np.int64)
    low, high, count = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c), len(mesh.points)
    keys = (low * count + high) * count + (a + b + c - low - high)
    order = np.argsort(keys, kind="stable")
    if not len(twins := order[1:][np.diff(keys[order]) == 0]):
        return mesh
    rows, triangles = np.r_[np.arange(count), a[twins]], mesh.triangles.copy()
    triangles[twins, 0] = count + np.arange(len(twins))
    return take_points(mesh, rows, triangles)


def _replace_geometry(data: bpy.types.Mesh, obj: bpy.types.Object, mesh: Mesh) -> None:
    points = mesh.points
    # Only a BMesh resizes shape keys and keeps the names of vertex groups. With no faces in it, it is quick.
    bare, vertices = data.copy(), bmesh.new()
    try:
        bare.clear_geometry()
        bare.vertices.add(min(len(points), len(data.vertices)))  # its shape keys still have the old length
        vertices.from_mesh(bare)
        for _ in range(len(points) - len(bare.vertices)):
            vertices.verts.new()
        write_groups(vertices, obj.vertex_groups.keys(), mesh)
        vertices.to_mesh(data)
    finally:
        vertices.free()
        bpy.data.meshes.remove(bare)
    write_attribute(data, "position", "FLOAT_VECTOR", "POINT", points)
    data.loops.add(mesh.triangles.size)
    data.polygons.add(len(mesh.triangles))
    data.polygons.foreach_set("loop_start", np.arange(0, mesh.triangles.size, 3, dtype=np.int32))
    write_attribute(data, ".corner_vert", "INT", "CORNER", mesh.triangles)
    data.update(calc_edges=True)
    write_edges(data, obj.data, mesh)
    offsets = {key.name: key.offsets for key in mesh.shape_keys}
    for key in data.shape_keys.key_blocks if data.shape_keys else ():
        key.points.foreach_set("co", np.asarray(points + offsets.get(key.name, 0), np.float32).ravel())


def _write_attributes(
    data: bpy.types.Mesh, obj: bpy.types.Object, mesh: Mesh, corner_rows: np.ndarray, face_rows: np.ndarray
) -> None:
    source = obj.data
    arrays = {name: (values, "POINT") for name, values in mesh.point_data.items()}
    arrays |= {name: (values.take(face_rows, axis=0), "FACE") for name, values in mesh.face_data.items()}
    for name, values in mesh.corner_data.items():
        if name not in ("normal", "tangent"):  # Blender works out its own tangents
            values = values.take(corner_rows, axis=0)
            arrays[name] = flip_v(values) if _is_uv(name) else values, "CORNER"
    if "material" in arrays:
        write_attribute(data, "material_index", "INT", "FACE", arrays.pop("material")[0])
    for name, travelling in travelling_names(obj, source).items():
        if travelling in arrays:
            (values, domain), old = arrays.pop(travelling), source.attributes[name]
            if domain != old.domain:  # point colours travel on the corners
                at_corners, values = values, np.zeros((len(data.vertices), values.shape[1]), values.dtype)
                values[read_attribute(data, ".corner_vert")[:, 0]] = at_corners
            write_attribute(data, name, old.data_type, old.domain, values)
    for name, (values, domain) in arrays.items():
        if not name.startswith(PRIVATE) and (data_type := type_for(values)):
            write_attribute(data, "UVMap" if name == "uv0" else name, data_type, domain, values)
    _choose_layers(data, source)


def _is_uv(name: str) -> bool:
    return bool(re.fullmatch(r"uv\d+", name))


def _choose_layers(data: bpy.types.Mesh, source: bpy.types.Mesh) -> None:
    """The same UV map and colours are edited and rendered as in the source."""
    if data.uv_layers:
        rendered = next(iter(uv_names(source)), "")
        data.uv_layers.active = data.uv_layers.get(getattr(source.uv_layers.active, "name", "")) or data.uv_layers[0]
        (data.uv_layers.get(rendered) or data.uv_layers[0]).active_render = True
    if names := data.color_attributes.keys():
        for role in ("active_color_name", "default_color_name"):
            name = getattr(source.color_attributes, role)
            setattr(data.color_attributes, role, name if name in names else names[0])


def _write_normals(data: bpy.types.Mesh, normals: np.ndarray, obj: bpy.types.Object, baked_for: bool) -> None:
    if len(normals) > _MANY_CORNERS:
        if not (obj.data.has_custom_normals or baked_for):
            return  # on so dense a mesh, Blender's own are as good
        if bpy.app.version >= (4, 5) and not (obj.data.shape_keys or obj.modifiers):
            write_attribute(data, "custom_normal", "FLOAT_VECTOR", "CORNER", normals)
            return
    # Blender 5 reads tuples five times faster than it reads the rows of an array.
    data.normals_split_custom_set(list(struct.iter_unpack("3f", normals.astype(np.float32).tobytes())))
