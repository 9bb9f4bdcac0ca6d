"""Time a mesh's way from Blender into the core's process and back into a new object. Needs bpy.

python -m benchmarks.blender_bridge [--triangles N]
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import bpy
import numpy as np

import blender_addon
import facemap_core
from blender_addon import jobs
from blender_addon.bridge.attributes import read_attribute
from blender_addon.bridge.character import Character
from blender_addon.selection import selected_character


def grid(triangles: int, rigged: bool, custom_normals: bool) -> bpy.types.Object:
    """Smooth quads with UVs; when `rigged`, with four bones on every vertex and ten shape keys."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.object.armature_add()
    rig = bpy.context.object
    side = int(np.ceil(np.sqrt(triangles / 2)))
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=side, y_subdivisions=side)
    obj = bpy.context.object
    obj.data.shade_smooth()
    if custom_normals:
        obj.data.normals_split_custom_set_from_vertices([(0, 0.6, 0.8)] * len(obj.data.vertices))
    if rigged:
        bpy.context.view_layer.objects.active = rig
        bpy.ops.object.mode_set(mode="EDIT")
        for _ in range(3):
            rig.data.edit_bones.new("Bone").tail = (0, 0, 1)
        bpy.ops.object.mode_set(mode="OBJECT")
        for bone in rig.data.bones:
            obj.vertex_groups.new(name=bone.name).add(range(len(obj.data.vertices)), 0.25, "REPLACE")
        for _ in range(11):
            obj.shape_key_add(from_mix=False)
        obj.modifiers.new("Rig", "ARMATURE").object = rig
    bpy.context.view_layer.update()
    return obj


def through_child(value: Any) -> Any:
    job = jobs.Job("transfer:echo", value)
    job.start()
    job.finished(wait=None)
    return job.result()


def timed(function: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*args), time.perf_counter() - start


def operator_against_core() -> None:
    blender_addon.register()
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.facemap.add_sample()
    model = selected_character(bpy.context).model
    calls = {
        "the operator": partial(bpy.ops.facemap.decimate, triangles=5000),
        "the core alone": partial(facemap_core.decimate, model, triangles=5000),
    }
    for name, call in calls.items():
        best = min(timed(call)[1] for _ in range(3))
        print(f"The sample head, {model.triangle_count:,} to 5,000 triangles, by {name}: {best:.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triangles", type=int, default=1_000_000)
    triangles = parser.parse_args().triangles
    through_child(None)
    for rigged, custom_normals in product((False, True), repeat=2):
        character, reading = timed(Character, [grid(triangles, rigged, custom_normals)])
        model, sending = timed(through_child, character.model)
        (mesh,) = model.meshes  # with its faces in another order, it has to be built afresh, as a LOD is
        mesh = replace(mesh, triangles=mesh.triangles[::-1], corners=mesh.corners[::-1])
        (copy,), writing = timed(character.add_copies, [mesh], "_copy")
        assert np.array_equal(read_attribute(copy.data, ".corner_vert").ravel(), mesh.triangles.ravel())
        print(
            f"Blender {bpy.app.version_string}, {model.triangle_count:,} triangles, {'rigged' if rigged else 'static'}"
            f"{', custom normals' * custom_normals}:"
            f" read {reading:.2f} s, to the child and back {sending:.2f} s, write {writing:.2f} s,"
            f" in all {reading + sending + writing:.2f} s",
            flush=True,
        )
    operator_against_core()


if __name__ == "__main__":
    main()
