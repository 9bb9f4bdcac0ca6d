"""Decimation, with a result that Blender can take without importing the decimator."""

from __future__ import annotations

from typing import Any

import facemap_core
from facemap_core.mesh.types import Model


def run(model: Model, **arguments: Any) -> list[Model]:
    return [Model(lod.model.meshes) for lod in facemap_core.decimate(model, **arguments)]
