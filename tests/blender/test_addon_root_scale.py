"""glTF whose unit is a scale on the root bone keeps its size in the formats that Blender writes."""

import base64
import json

import numpy as np
import pytest

from facemap_core import load, save
from facemap_core.mesh.world import world_points


@pytest.fixture
def centimetres(tmp_path):
    """A triangle of 100 units on a bone of scale 0.01, which stands 1 m up and walks 2 m along X."""
    arrays = [
        (np.float32([[0, 0, 0], [100, 0, 0], [0, 100, 0]]), "VEC3"),
        (np.zeros((3, 4), np.uint8), "VEC4"),
        (np.float32([[1, 0, 0, 0]] * 3), "VEC4"),
        (np.float32([[0.5], [1]]), "SCALAR"),
        (np.float32([[0, 1, 0], [2, 1, 0]]), "VEC3"),
        (np.full((2, 3), 0.01, np.float32), "VEC3"),
    ]
    channels = [{"sampler": i, "target": {"node": 0, "path": path}} for i, path in enumerate(("translation", "scale"))]
    tree = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0, 1]}],
        "nodes": [{"name": "Hips", "translation": [0, 1, 0], "scale": [0.01] * 3}, {"mesh": 0, "skin": 0}],
        "skins": [{"joints": [0]}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "JOINTS_0": 1, "WEIGHTS_0": 2}}]}],
        "animations": [{"channels": channels, "samplers": [{"input": 3, "output": 4}, {"input": 3, "output": 5}]}],
        "buffers": [
            {"byteLength": a.nbytes, "uri": "data:application/octet-stream;base64," + base64.b64encode(a).decode()}
            for a, _ in arrays
        ],
        "bufferViews": [{"buffer": i, "byteLength": a.nbytes} for i, (a, _) in enumerate(arrays)],
        "accessors": [
            {"bufferView": i, "componentType": 5121 if a.itemsize == 1 else 5126, "count": len(a), "type": kind}
            | {"min": a.min(axis=0).tolist(), "max": a.max(axis=0).tolist()}
            for i, (a, kind) in enumerate(arrays)
        ],
    }
    (tmp_path / "rig.gltf").write_text(json.dumps(tree))
    return load(tmp_path / "rig.gltf")


@pytest.mark.parametrize("suffix", [".fbx", ".blend"])
def test_the_model_keeps_its_size_and_place(bpy, centimetres, tmp_path, suffix):
    save(centimetres, tmp_path / f"out{suffix}")
    points = world_points(load(tmp_path / f"out{suffix}"))
    assert np.allclose([points.min(axis=0), points.max(axis=0)], [[0, 1, 0], [1, 2, 0]], atol=1e-4)


def test_its_animation_plays_as_before(bpy, centimetres, tmp_path):
    save(centimetres, tmp_path / "out.blend")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"))
    bpy.context.scene.frame_set(bpy.context.scene.render.fps)
    (mesh,) = (obj for obj in bpy.data.objects if obj.type == "MESH")
    shown = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get())
    points = np.array([shown.matrix_world @ vertex.co for vertex in shown.data.vertices])
    assert np.allclose([points.min(axis=0), points.max(axis=0)], [[2, 0, 1], [3, 0, 2]], atol=1e-4)
