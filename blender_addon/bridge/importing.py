"""Blender's own importers, set so that a character arrives whole."""

from __future__ import annotations

from pathlib import Path

import bpy


def import_gltf(path: Path) -> None:
    bpy.ops.import_scene.gltf(filepath=str(path), merge_vertices=True, disable_bone_shape=True, loglevel=30)
