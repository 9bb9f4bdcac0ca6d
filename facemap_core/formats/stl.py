"""STL, through trimesh. It holds positions only, so its meshes are flat shaded."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np
import trimesh

from facemap_core.base.errors import InputError
from facemap_core.formats.assets import Assets
from facemap_core.mesh.types import Mesh, Model
from facemap_core.mesh.weld import weld
from facemap_core.mesh.world import baked, instances


def read(data: bytes, assets: Assets) -> Model:
    stream = io.BytesIO(data)
    try:
        loaded = trimesh.exchange.stl.load_stl_binary(stream)
    except trimesh.exchange.stl.HeaderError:
        if b"endsolid" not in data[-1000:].lower():
            raise InputError("the file is cut short; export or copy it again") from None
        loaded = trimesh.exchange.stl.load_stl_ascii(io.BytesIO(data.decode("ascii", "ignore").encode()))
    solids = loaded.get("geometry", {assets.model.stem: loaded})
    meshes = [weld(Mesh(solid["vertices"], solid["faces"], name=name)) for name, solid in solids.items()]
    return Model(tuple(meshes))


def encode(model: Model, path: Path) -> dict[Path, bytes]:
    meshes = [baked(mesh, instance) for mesh, instance in instances(model)]
    soup = np.concatenate([mesh.points[mesh.triangles.ravel()] for mesh in meshes])
    merged = trimesh.Trimesh(soup, np.arange(len(soup)).reshape(-1, 3), process=False)
    return {path: trimesh.exchange.stl.export_stl(merged)}
