"""STL. It holds positions only, so its meshes are flat shaded."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.limits import check_instance_count
from facemap_core.formats.assets import Assets
from facemap_core.formats.text import decoded, number_table
from facemap_core.mesh.types import Mesh, Model, check_triangle_count
from facemap_core.mesh.weld import weld
from facemap_core.mesh.world import baked, instances

_RECORD = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_VERTEX = re.compile(r"(?i)vertex[ \t]+([-+.\dni][^\r\n]*)")


def read(data: bytes, assets: Assets) -> Model:
    count = int.from_bytes(data[80:84], "little")
    # Some exporters pad the end. In a text file, these four bytes would count more triangles than the limit.
    if len(data) >= 84 + count * _RECORD.itemsize and count:
        check_triangle_count(count)
        solids = [(assets.model.stem, np.frombuffer(data, _RECORD, count, 84)["corners"].reshape(-1, 3))]
    else:
        solids = _text_solids(decoded(data), assets.model.stem)
    return Model(tuple(weld(Mesh(p, np.arange(len(p)).reshape(-1, 3), name=name)) for name, p in solids))


def _text_solids(text: str, stem: str) -> list[tuple[str, np.ndarray]]:
    *bodies, rest = re.split(r"(?i)end[ \t]?solid", text)
    if not bodies or _VERTEX.search(rest):
        raise InputError("the file is cut short; export or copy it again")
    check_instance_count(len(bodies))
    solids = []
    for body in bodies:
        named = re.search(r"(?i)(?<!\S)solid[ \t]+([^\r\n]*)", body) if len(bodies) > 1 else None
        if lines := _VERTEX.findall(body):
            check_triangle_count(len(lines) // 3)
            solids.append((named[1].strip() if named else stem, number_table(lines, 3)))
    return solids


def encode(model: Model, path: Path) -> dict[Path, bytes]:
    import trimesh

    meshes = [baked(mesh, instance) for mesh, instance in instances(model)]
    soup = np.concatenate([mesh.points[mesh.triangles.ravel()] for mesh in meshes])
    merged = trimesh.Trimesh(soup, np.arange(len(soup)).reshape(-1, 3), process=False)
    return {path: trimesh.exchange.stl.export_stl(merged)}
