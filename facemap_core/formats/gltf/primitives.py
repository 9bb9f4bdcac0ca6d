"""glTF primitives to and from our meshes. Each primitive is one material slot."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from facemap_core.formats.gltf.document import INDICES, VERTICES, Document
from facemap_core.formats.gltf.schema import Json
from facemap_core.mesh.geometry import unit
from facemap_core.mesh.polygons import strip_triangles
from facemap_core.mesh.types import Mesh, ShapeKey, Skin
from facemap_core.mesh.weld import split_vertices, used_rows, weld

TRIANGLES, STRIP, FAN = 4, 5, 6
_OUR_NAMES = {"NORMAL": "normal", "TANGENT": "tangent", "TEXCOORD_": "uv", "COLOR_": "color"}
_THEIR_NAMES = {ours: theirs for theirs, ours in _OUR_NAMES.items()}
_SKIN_NAMES = ("JOINTS_", "WEIGHTS_")


def holds_triangles(primitive: Json) -> bool:
    return primitive.get("mode", TRIANGLES) >= TRIANGLES and "POSITION" in primitive["attributes"]


def read_primitives(
    read: Callable[[int], np.ndarray],
    primitives: list[Json],
    key_names: list[str],
    joint_matrices: np.ndarray | None,
    **fields: Any,
) -> Mesh:
    """One welded mesh from primitives that have the same attributes. `fields` are passed on to Mesh."""
    triangles: list[np.ndarray] = []
    rows: list[np.ndarray | slice] = []
    start = 0
    for primitive in primitives:
        count = len(read(primitive["attributes"]["POSITION"]))
        index = read(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(count)
        # VRM exporters give all primitives one vertex buffer, so take only what each uses.
        used, faces = used_rows(_as_triangles(index, primitive.get("mode", TRIANGLES)), count)
        triangles.append(faces + start)
        rows.append(used if len(used) < count else slice(count))
        start += len(used)

    def gather(tables: list[Json], name: str) -> np.ndarray:
        values = np.concatenate([read(table[name])[used] for table, used in zip(tables, rows, strict=True)])
        is_label = name.startswith(("_", "JOINTS_"))
        return values if is_label else values.astype(np.float32, copy=False)

    def corner_data(tables: list[Json]) -> dict[str, np.ndarray]:
        names = [name for name in tables[0] if name != "POSITION" and not name.startswith(_SKIN_NAMES)]
        return {_renamed(name, _OUR_NAMES) or name: gather(tables, name) for name in names}

    attributes = [primitive["attributes"] for primitive in primitives]
    points = gather(attributes, "POSITION")
    keys = []
    for number, name in enumerate(key_names):
        targets = [primitive["targets"][number] for primitive in primitives]
        offsets = gather(targets, "POSITION") if "POSITION" in targets[0] else np.zeros_like(points)
        keys.append(ShapeKey(name, offsets, corner_data(targets)))
    skin = None
    if sets := sum(name.startswith("JOINTS_") for name in attributes[0]):
        joints, weights = (np.hstack([gather(attributes, f"{kind}{i}") for i in range(sets)]) for kind in _SKIN_NAMES)
        skin = Skin(np.where(weights > 0, joints, 0).astype(np.int32), weights, joint_matrices)
    slots = np.repeat(np.arange(len(primitives), dtype=np.int32), [len(faces) for faces in triangles])
    mesh = Mesh(
        points,
        np.concatenate(triangles),
        corner_data=corner_data(attributes),
        face_data={"material": slots},
        shape_keys=tuple(keys),
        skin=skin,
        **fields,
    )
    return weld(mesh)


def write_primitive(document: Document, mesh: Mesh, slot: int) -> Json:
    """Store the faces of one material slot, and give the primitive's geometry properties."""
    points, rows, triangles = split_vertices(mesh, np.flatnonzero(mesh.face_materials == slot))
    vertices = {name: values[points] for name, values in mesh.point_data.items()}
    vertices |= {name: values[rows] for name, values in mesh.corner_data.items()}
    attributes = {"POSITION": document.add_accessor(mesh.points[points], VERTICES, bounded=True)}
    for name, values in vertices.items():
        attributes[_gltf_name(name)] = document.add_accessor(_legal(name, values), VERTICES)
    if mesh.skin:
        for name, values in _skin_sets(mesh.skin.joints[points], mesh.skin.weights[points]).items():
            attributes[name] = document.add_accessor(values, VERTICES)
    primitive: Json = {"attributes": attributes, "indices": document.add_accessor(index_column(triangles), INDICES)}
    for key in mesh.shape_keys:
        moves = {"POSITION": key.offsets[points]} | {_gltf_name(n): v[rows] for n, v in key.corner_offsets.items()}
        primitive.setdefault("targets", []).append(
            {
                name: document.add_accessor(values.astype("f4"), VERTICES, bounded=name == "POSITION", sparse=True)
                for name, values in moves.items()
            }
        )
    return primitive


def index_column(triangles: np.ndarray) -> np.ndarray:
    return triangles.reshape(-1, 1).astype("u2" if triangles.max(initial=0) < 65535 else "u4")


def _as_triangles(index: np.ndarray, mode: int) -> np.ndarray:
    if mode == TRIANGLES:
        return index[: len(index) // 3 * 3].reshape(-1, 3)
    i = np.arange(len(index) - 2)
    return index[strip_triangles(len(index)) if mode == STRIP else np.c_[i + 1, i + 2, 0 * i]]


def _renamed(name: str, names: dict[str, str]) -> str | None:
    stem = name.rstrip("0123456789")
    return names[stem] + name[len(stem) :] if stem in names else None


def _gltf_name(name: str) -> str:
    if name.startswith("_") or ":" in name:  # custom, or an extension's
        return name
    return _renamed(name, _THEIR_NAMES) or "_" + re.sub(r"\W", "_", name).upper()


def _legal(name: str, values: np.ndarray) -> np.ndarray:
    """The values as the specification wants them."""
    if name in ("normal", "tangent"):
        direction = np.where(values[:, :3].any(axis=1)[:, None], unit(values[:, :3].astype(float)), (0, 0, 1))
        return np.c_[direction, np.where(values[:, 3:] < 0, -1, 1)].astype("f4")
    if name == "color0":
        return np.clip(values, 0, 1)
    return values if values.dtype.kind in "iu" and values.itemsize <= 2 else values.astype("f4")


def _skin_sets(joints: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    spare = ((0, 0), (0, -joints.shape[1] % 4))
    joints, weights = np.pad(joints, spare), np.pad(weights.astype(float), spare)
    weights[weights.sum(axis=1) <= 0, 0] = 1
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype("f4")
    joints = np.where(weights > 0, joints, 0).astype("u1" if joints.max() < 256 else "u2")
    return {
        f"{kind}{first // 4}": values[:, first : first + 4]
        for first in range(0, joints.shape[1], 4)
        for kind, values in zip(_SKIN_NAMES, (joints, weights), strict=True)
    }
