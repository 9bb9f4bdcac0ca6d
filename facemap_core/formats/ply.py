"""PLY meshes. The format holds one object with at most one texture."""

from __future__ import annotations

import re
from pathlib import Path
from typing import BinaryIO

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.formats.assets import Assets, place_image
from facemap_core.formats.ply_elements import LONGEST_HEADER, Header, read_columns
from facemap_core.image.colour import to_bytes, to_linear, to_srgb
from facemap_core.mesh.geometry import unit
from facemap_core.mesh.material import Material, Texture
from facemap_core.mesh.normals import with_normals
from facemap_core.mesh.polygons import triangulate
from facemap_core.mesh.types import Mesh, Model
from facemap_core.mesh.weld import split_vertices, unique_rows, weld
from facemap_core.mesh.world import baked, instances

_CHANNELS = ("red", "green", "blue", "alpha")
_NORMAL = ("nx", "ny", "nz")
_UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"))


def read(data: bytes, assets: Assets) -> Model:
    header = Header.of(data)
    if "face" not in header.elements or not header.elements["face"].rows:
        raise InputError("it holds no faces; give a surface mesh, not a point cloud")
    elements = read_columns(header, data)
    vertex, face = (
        {name: c.values for name, c in elements[kind].items() if c.sizes is None} for kind in ("vertex", "face")
    )
    lists = elements["face"]
    index, sizes = lists["vertex_indices" if "vertex_indices" in lists else "vertex_index"]
    index, sizes = index.astype(np.int64), np.asarray(sizes, np.int64)
    points = np.column_stack([vertex.pop(axis) for axis in "xyz"])
    corners, _ = triangulate(points[index], sizes)
    triangles, attributes = index[corners], _take_attributes(vertex)
    rows, per_corner = triangles, {}
    if "texcoord" in lists:
        per_corner["uv0"] = lists["texcoord"].values.reshape(-1, 2) * (1, -1) + (0, 1)
    if "color0" not in attributes and "red" in face:
        per_corner["color0"] = np.repeat(_take_attributes(face)["color0"], sizes, axis=0)
    if per_corner:
        first, row = unique_rows(index, *per_corner.values())
        attributes = {name: values[index[first]] for name, values in attributes.items()}
        attributes |= {name: values[first] for name, values in per_corner.items()}
        rows = row[corners]
    image = assets.image(_texture_file(data, assets))
    mesh = Mesh(
        points,
        triangles,
        rows,
        point_data=vertex,
        corner_data=attributes,
        materials=(Material(colour_texture=Texture(image) if image else None),),
        name=assets.model.stem,
    )
    return Model((with_normals(weld(mesh)),))


def find_companions(stream: BinaryIO, assets: Assets) -> None:
    _texture_file(stream.read(LONGEST_HEADER), assets)


def _texture_file(data: bytes, assets: Assets) -> Path | None:
    header = data[: Header.of(data).length].decode(errors="surrogateescape")
    named = re.search(r"(?im)^comment\s+texturefile\s+(.+)$", header)
    return assets.find(named[1]) if named else None


def _take_attributes(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Remove the columns that have a meaning, and give them as our corner attributes."""

    def take(names: tuple[str, ...]) -> np.ndarray:
        return np.column_stack([columns.pop(name) for name in names if name in columns])

    attributes = {}
    if set(_NORMAL) <= set(columns) and (normals := take(_NORMAL)).any():
        attributes["normal"] = unit(normals)
    for number, names in enumerate([names for names in _UV_NAMES if set(names) <= set(columns)]):
        attributes[f"uv{number}"] = take(names) * (1, -1) + (0, 1)
    if set(_CHANNELS[:3]) <= set(columns):
        colours = take(_CHANNELS)
        colours = colours / (1 if colours.dtype.kind == "f" else np.iinfo(colours.dtype).max)
        attributes["color0"] = np.c_[to_linear(colours[:, :3]), colours[:, 3:]]
    return attributes


def encode(model: Model, path: Path) -> dict[Path, bytes]:
    import trimesh

    parts, faces, start = [], [], 0
    for mesh, instance in instances(model):
        columns, triangles = _vertex_columns(with_normals(baked(mesh, instance)))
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
