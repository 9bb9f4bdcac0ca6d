"""Wavefront OBJ.

trimesh is not used here: it drops every texture but the colour one, and loses which object has which material.
"""

from __future__ import annotations

import io
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path
from typing import BinaryIO

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.limits import check_instance_count
from facemap_core.formats.assets import Assets
from facemap_core.formats.mtl import MtlEntry, find_maps, read_library
from facemap_core.formats.text import decoded, number_table
from facemap_core.image.colour import to_linear, to_srgb
from facemap_core.mesh.geometry import unit
from facemap_core.mesh.material import Material
from facemap_core.mesh.normals import with_normals
from facemap_core.mesh.polygons import triangulate
from facemap_core.mesh.types import Mesh, Model, check_triangle_count
from facemap_core.mesh.weld import split_vertices, unique_rows, used_rows, weld
from facemap_core.mesh.world import baked, instances, with_plain_uvs

_WINDOWS_NAN = re.compile(r"(?i)-?(1\.#[a-z]+\d*|nan\(\w*\))")


@dataclass(frozen=True)
class ObjSource:
    """A Model's `document`: the full MTL statements behind each material."""

    entries: dict[Material, MtlEntry]


@dataclass
class _Object:
    corners: list[str] = field(default_factory=list)  # such as "7/2/5"
    faces: list[tuple[int, ...]] = field(default_factory=list)  # corners, material, and the v, vt and vn so far


def read(data: bytes, assets: Assets) -> Model:
    text = decoded(data)
    check_triangle_count(text.count("\nf "))
    text = re.sub(r"\\\r?\n", " ", text) if "\\" in text else text
    v: list[str] = []
    vt: list[str] = []
    vn: list[str] = []
    tables = {"v": v, "vt": vt, "vn": vn}
    objects: dict[str, _Object] = defaultdict(_Object)
    # Some exporters name their objects with "g"; where there is an "o", a "g" is only a part of one.
    naming = "o" if re.search(r"(?m)^[ \t]*o[ \t]", text) else "g"
    library_names: list[str] = []
    slots = {"": 0}
    current, slot = objects[assets.model.stem], 0
    for line in text.splitlines():
        keyword, rest = (*line.split(None, 1), "", "")[:2]
        if keyword in tables:
            tables[keyword].append(rest)
        elif keyword == "f":
            corners = rest.partition("#")[0].split()
            current.corners += corners
            current.faces.append((len(corners), slot, len(v), len(vt), len(vn)))
        elif keyword == naming:
            current = objects[rest.strip()]
        elif keyword == "usemtl":
            slot = slots.setdefault(rest.strip(), len(slots))
        elif keyword == "mtllib":
            library_names.append(rest)
    check_instance_count(len(objects) + len(slots))
    library: dict[str, MtlEntry] = {}
    for found in (paths := _libraries(library_names, assets)):
        library |= read_library(found, assets)
    entries = {(entry := library.get(name, MtlEntry())).material(name): entry for name in slots}
    if library_names and not paths:
        entries = {replace(material, missing=(library_names[0].strip(),)): entry for material, entry in entries.items()}
    arrays = _numbers(v, 3, optional=3), _attributes(vt, 2), _attributes(vn, 3)
    if arrays[0].shape[1] == 6 and arrays[0][:, 3:].max() > 2:
        arrays[0][:, 3:] /= 255
    materials = list(entries)
    meshes = [_mesh(name, item, arrays, materials) for name, item in objects.items() if item.faces]
    return Model(tuple(meshes), ObjSource(entries))


def find_companions(stream: BinaryIO, assets: Assets) -> None:
    for found in _libraries(re.findall(r"mtllib[ \t]([^\r\n]+)", decoded(stream.read())), assets):
        find_maps(found, assets)


def _libraries(statements: list[str], assets: Assets) -> list[Path]:
    """Each statement has one name that holds spaces, or several. An OBJ and its MTL are often renamed together."""
    found = []
    for names in dict.fromkeys(statement.strip() for statement in statements):
        found += [whole] if (whole := assets.find(names)) else list(filter(None, map(assets.find, names.split())))
    if statements and not found and (namesake := assets.find(f"{assets.model.stem}.mtl")):
        return [namesake]
    return list(dict.fromkeys(found))


def _numbers(lines: list[str], width: int, optional: int = 0) -> np.ndarray:
    """The first `width` numbers of each line, and the `optional` next ones if every line has them."""
    if not lines:
        return np.zeros((0, width), np.float32)
    if optional and all(len(line.partition("#")[0].split()) >= width + optional for line in lines):
        width += optional
    return number_table(lines, width)


def _attributes(lines: list[str], width: int) -> np.ndarray:
    """UVs or normals. A v may be left out, and Windows spells NaN, which degenerate faces get, in its own ways."""
    try:
        return _numbers(lines, width)
    except InputError:
        return _numbers([_WINDOWS_NAN.sub("0", line).partition("#")[0] + " 0" * (width == 2) for line in lines], width)


def _references(corners: list[str]) -> np.ndarray:
    """(N, 3) position, UV and normal numbers as written; 0 where there is none."""
    slashes = set(map(str.count, corners, repeat("/")))
    if len(slashes) > 1:
        corners = [corner + "/" * (2 - corner.count("/")) for corner in corners]
    width = min(slashes.pop(), 2) + 1 if len(slashes) == 1 else 3
    text = " ".join([*corners, ""]).replace("//", "/0/").replace("/ ", "/0 ").replace("/", " ")
    return np.pad(np.loadtxt([text], np.int64).reshape(len(corners), width), ((0, 0), (0, 3 - width)))


def _mesh(name: str, item: _Object, arrays: tuple[np.ndarray, ...], materials: list[Material]) -> Mesh:
    faces = np.array(item.faces)
    if faces[-1, 0] < 3:
        raise InputError("the file is cut short in the middle of a face; export or copy it again")
    written = _references(item.corners)
    index = np.where(written < 0, written + np.repeat(faces[:, 2:], faces[:, 0], axis=0), written - 1)
    if (index[:, 0] < 0).any() or (index < -1).any() or (index[:, 0] >= len(arrays[0])).any():
        raise InputError("a face uses a vertex that the file does not have; export it again")
    vertices, uvs, normals = arrays
    corners, polygon = triangulate(vertices[index[:, 0], :3], faces[:, 0])
    first, row = unique_rows(index)
    rows, data = index[first], {}
    if len(uvs) and (rows[:, 1] >= 0).any():
        data["uv0"] = uvs[rows[:, 1]] * (1, -1) + (0, 1)
    if len(normals) and (rows[:, 2] >= 0).all():
        data["normal"] = unit(np.nan_to_num(normals[rows[:, 2]], posinf=0, neginf=0))
    if vertices.shape[1] == 6:
        data["color0"] = to_linear(vertices[rows[:, 0], 3:].clip(0, 2))
    low, high = index[:, 0].min(), index[:, 0].max()  # an object is mostly one run of the file's vertices
    used, triangles = used_rows(index[corners, 0] - low, high - low + 1)
    kept, slots = used_rows(faces[polygon, 1], len(materials))
    mesh = Mesh(
        vertices[used + low, :3],
        triangles,
        row[corners],
        corner_data=data,
        face_data={"material": slots},
        materials=tuple(materials[slot] for slot in kept),
        name=name,
    )
    return with_normals(weld(mesh)) if len(triangles) else mesh


def encode(model: Model, path: Path) -> dict[Path, bytes]:
    meshes = [baked(mesh, instance) for mesh, instance in instances(model)]
    known = model.document.entries if isinstance(model.document, ObjSource) else {}
    meshes = meshes if known else list(map(with_plain_uvs, meshes))
    materials = list(dict.fromkeys(material for mesh in meshes for material in mesh.materials))
    names = dict(zip(materials, _distinct([material.name or "material" for material in materials]), strict=True))
    library = path.with_name(re.sub(r"\s", "_", path.stem) + ".mtl")
    outputs: dict[Path, bytes] = {}
    lines = []
    for material, name in names.items():
        entry = known.get(material) or MtlEntry.describing(material)
        lines += [f"newmtl {name}", *entry.lines(path.parent, outputs), ""]
    text = io.StringIO()
    text.write(f"mtllib {library.name}\n")
    counts = np.ones(3, int)
    for mesh, name in zip(meshes, _distinct([mesh.name or "object" for mesh in meshes]), strict=True):
        text.write(f"o {name}\n")
        counts += _write_mesh(text, mesh, counts, [names[material] for material in mesh.materials])
    texts = {library: "\n".join(lines), path: text.getvalue()}
    return outputs | {file: content.encode("utf-8", "surrogateescape") for file, content in texts.items()}


def _write_mesh(text: io.StringIO, mesh: Mesh, first: np.ndarray, material_names: list[str]) -> list[int]:
    """Write one object whose v, vt and vn start at `first`, and give how many of each it has."""

    def write(pattern: str, table: np.ndarray) -> None:
        text.write((pattern + "\n") * len(table) % tuple(table.ravel().tolist()))

    points, rows, triangles = split_vertices(mesh)
    data = {name: values[rows] for name, values in mesh.corner_data.items()}
    vertices = mesh.points[points]
    if "color0" in data:
        vertices = np.c_[vertices, to_srgb(data["color0"][:, :3])]
    tables = {"v": vertices, "vt": data.get("uv0"), "vn": data.get("normal")}
    columns, counts = [], [0, 0, 0]
    for kind, (keyword, table) in enumerate(tables.items()):
        if table is not None:
            kept, number = unique_rows(table, points) if keyword == "v" else unique_rows(table)
            write(
                keyword + " %.9g" * table.shape[1], table[kept] * (1, -1) + (0, 1) if keyword == "vt" else table[kept]
            )
            columns.append(number[triangles] + first[kind])
            counts[kind] = len(kept)
    corner = "/".join("%d" if count else "" for count in counts).rstrip("/")
    for slot in np.unique(mesh.face_materials):
        text.write(f"usemtl {material_names[slot]}\n")
        write("f" + f" {corner}" * 3, np.stack(columns, axis=-1)[mesh.face_materials == slot])
    return counts


def _distinct(names: list[str]) -> list[str]:
    """The names on one line each, with a number after any that is taken."""
    result: dict[str, None] = {}
    for number, name in enumerate(" ".join(name.split()).rstrip("\\") for name in names):
        result[f"{name}.{number:03}" if name in result else name] = None
    return list(result)
