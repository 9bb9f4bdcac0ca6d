"""PLY meshes. The format holds one object, and we write at most one texture."""

from __future__ import annotations

import re
from pathlib import Path
from typing import BinaryIO

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.formats.assets import Assets, place_image
from facemap_core.formats.ply_elements import LONGEST_HEADER, Column, Header, read_columns
from facemap_core.image.colour import to_bytes, to_linear, to_srgb
from facemap_core.mesh.geometry import unit
from facemap_core.mesh.material import Material, Texture
from facemap_core.mesh.normals import with_normals
from facemap_core.mesh.polygons import strip_triangles, triangulate
from facemap_core.mesh.types import Mesh, Model, check_triangle_count
from facemap_core.mesh.weld import split_vertices, unique_rows, weld
from facemap_core.mesh.world import baked, instances, with_plain_uvs

_CHANNELS = ("red", "green", "blue", "alpha")
_COLOUR_NAMES = (_CHANNELS, tuple("rgba"), ("diffuse_red", "diffuse_green", "diffuse_blue"))
_NORMAL = ("nx", "ny", "nz")
_UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"))


def read(data: bytes, assets: Assets) -> Model:
    header = Header.of(data)
    if not header.has_faces:
        raise InputError("it holds no faces; give a surface mesh, not a point cloud")
    check_triangle_count(header.rows("face"))
    elements = read_columns(header, data)
    lists = elements["face"] if header.rows("face") else _faces_of_strips(elements["tristrips"])
    vertex, face = (
        {name: c.values for name, c in one.items() if c.sizes is None} for one in (elements["vertex"], lists)
    )
    index, sizes = _vertex_lists(lists)
    points = np.column_stack([vertex.pop(axis) for axis in "xyz"]).astype(np.float32)
    if index.min(initial=0) < 0 or index.max(initial=0) >= len(points):
        raise InputError("a face uses a vertex that the file does not have; export it again")
    corners, polygon = triangulate(points[index], sizes)
    triangles, attributes = index[corners], _take_attributes(vertex)
    rows, per_corner = triangles, {}
    if "texcoord" in lists and len(lists["texcoord"].values):
        per_corner["uv0"] = lists["texcoord"].values.reshape(-1, 2) * (1, -1) + (0, 1)
    if "color0" not in attributes and "red" in face:
        per_corner["color0"] = np.repeat(_take_attributes(face)["color0"], sizes, axis=0)
    if any(len(values) != len(index) for values in per_corner.values()):
        raise InputError("some of its faces lack UVs; export it again")
    if per_corner:
        first, row = unique_rows(index, *per_corner.values())
        attributes = {name: values[index[first]] for name, values in attributes.items()}
        attributes |= {name: values[first] for name, values in per_corner.items()}
        rows = row[corners]
    materials = tuple(_material(name, assets) for name in _texture_names(data)) or (Material(),)
    slots = face.get("texnumber", np.zeros(len(sizes)))[polygon].clip(0, len(materials) - 1).astype(np.int32)
    mesh = Mesh(
        points,
        triangles,
        rows,
        point_data=vertex,
        corner_data=attributes,
        face_data={"material": slots} if len(materials) > 1 else {},
        materials=materials,
        name=assets.model.stem,
    )
    return Model((with_normals(weld(mesh)),) if len(triangles) else ())


def find_companions(stream: BinaryIO, assets: Assets) -> None:
    for name in _texture_names(stream.read(LONGEST_HEADER)):
        assets.find(name)


def _texture_names(data: bytes) -> list[str]:
    header = data[: Header.of(data).length].decode(errors="surrogateescape")
    return re.findall(r"(?i)comment[ \t]+texturefile[ \t]+([^\r\n]+)", header)


def _material(name: str, assets: Assets) -> Material:
    image = assets.image(assets.find(name))
    return Material(colour_texture=Texture(image)) if image else Material(missing=(name,))


def _vertex_lists(columns: dict[str, Column]) -> tuple[np.ndarray, np.ndarray]:
    index, sizes = columns["vertex_indices" if "vertex_indices" in columns else "vertex_index"]
    return index.astype(np.int64), np.asarray(sizes, np.int64)


def _faces_of_strips(columns: dict[str, Column]) -> dict[str, Column]:
    """A strip ends with its row, or at a -1. Triangles that repeat a vertex only join strips."""
    index, sizes = _vertex_lists(columns)
    index = np.insert(np.where(index == 2**32 - 1, -1, index), np.cumsum(sizes) - sizes, -1)
    check_triangle_count(len(index) - 3 * int((index < 0).sum()))
    faces = index[strip_triangles(len(index))]
    ends = np.maximum.accumulate(np.where(index < 0, np.arange(len(index)), 0))[: len(faces)]
    faces[ends % 2 == 0] = faces[ends % 2 == 0, ::-1]  # these strips start on an odd place
    faces = faces[(faces >= 0).all(axis=1) & (faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    return {"vertex_indices": Column(faces.ravel(), np.full(len(faces), 3))}


def _take_attributes(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Remove the columns that have a meaning, and give them as our corner attributes."""

    def take(names: tuple[str, ...]) -> np.ndarray:
        return np.column_stack([columns.pop(name) for name in names if name in columns])

    attributes = {}
    if set(_NORMAL) <= set(columns) and (normals := take(_NORMAL)).any():
        attributes["normal"] = unit(normals)
    for number, names in enumerate([names for names in _UV_NAMES if set(names) <= set(columns)]):
        attributes[f"uv{number}"] = take(names) * (1, -1) + (0, 1)
    if channels := next((names for names in _COLOUR_NAMES if set(names[:3]) <= set(columns)), None):
        colours = np.nan_to_num(take(channels))
        # Some exporters keep the levels of a byte in a wider type.
        top = colours.max(initial=0)
        scale = 1 if colours.dtype.kind == "f" and top <= 2 else 65535 if top > 255 or colours.dtype == "u2" else 255
        colours = (colours / scale).clip(0, 2)
        attributes["color0"] = np.c_[to_linear(colours[:, :3]), colours[:, 3:]]
    return attributes


def encode(model: Model, path: Path) -> dict[Path, bytes]:
    import trimesh

    parts, faces, start = [], [], 0
    for mesh, instance in instances(model):
        columns, triangles = _vertex_columns(with_normals(with_plain_uvs(baked(mesh, instance))))
        parts.append(columns)
        faces.append(triangles + start)
        start += len(columns["x"])
    samples = {name: values for part in parts for name, values in part.items()}
    columns = {
        name: np.concatenate([p.get(name, np.full(len(p["x"]), 255 * (name in _CHANNELS), like.dtype)) for p in parts])
        for name, like in samples.items()
    }
    points = np.column_stack([columns.pop(axis) for axis in "xyz"])
    merged = trimesh.Trimesh(points, np.concatenate(faces), vertex_attributes=columns, process=False)
    data = trimesh.exchange.ply.export_ply(merged, vertex_normal=False)
    outputs: dict[Path, bytes] = {}
    images = {m.colour_texture and m.colour_texture.image for mesh in model.meshes for m in mesh.materials}
    if len(images) == 1 and (image := images.pop()):
        comment = f"comment TextureFile {place_image(path.parent, image, outputs)}\n"
        data = data.replace(b"element vertex", comment.encode() + b"element vertex", 1)
    return outputs | {path: data}


def _vertex_columns(mesh: Mesh) -> tuple[dict[str, np.ndarray], np.ndarray]:
    points, rows, triangles = split_vertices(mesh)
    data = {name: values[rows] for name, values in mesh.corner_data.items()}
    columns = dict(zip(("x", "y", "z", *_NORMAL), np.c_[mesh.points[points], data["normal"]].T, strict=True))
    if "uv0" in data:
        columns |= {"s": data["uv0"][:, 0], "t": 1 - data["uv0"][:, 1]}
    if "color0" in data:
        colours = to_bytes(np.c_[to_srgb(data["color0"][:, :3]), data["color0"][:, 3:]])
        columns |= dict(zip(_CHANNELS, colours.T, strict=False))
    for name, values in mesh.point_data.items():
        for k, column in enumerate(values[points].T):
            label = re.sub(r"\W", "_", name) + (f"_{k}" if values.shape[1] > 1 else "")
            columns[label] = column.astype("i4") if column.dtype.kind == "b" or column.itemsize == 8 else column
    return columns, triangles
