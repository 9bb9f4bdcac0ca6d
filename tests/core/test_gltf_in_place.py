"""A glTF file built by hand, with everything awkward in it, is edited in place."""

import json
import struct

import numpy as np
import pytest
from core_shapes import at_corners, sheet
from PIL import Image

import facemap_core
from facemap_core.mesh.world import Surface

KINDS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}
UNTOUCHED = ("nodes", "skins", "materials", "animations", "scenes", "textures", "extensions", "extensionsUsed", "asset")


@pytest.fixture
def awkward(tmp_path):
    blob, views, accessors = bytearray(), [], []

    def view(data, **more):
        views.append({"buffer": 0, "byteOffset": len(blob), "byteLength": len(data), **more})
        blob.extend(data + bytes(-len(data) % 4))
        return len(views) - 1

    def accessor(rows, dtype, bounded=False, **more):
        rows = np.asarray(rows).astype(dtype).reshape(len(rows), -1)
        width, padded = rows.shape[1], rows.shape[1] == 3 and rows.itemsize == 2
        at = view(np.pad(rows, ((0, 0), (0, 1))).tobytes(), byteStride=8) if padded else view(rows.tobytes())
        more |= {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()} if bounded else {}
        kind = {1: "SCALAR", 16: "MAT4"}.get(width, f"VEC{width}")
        accessors.append({"bufferView": at, "componentType": KINDS[dtype], "count": len(rows), "type": kind, **more})
        return len(accessors) - 1

    points, triangles = sheet(20)
    left = np.round(points[:, :1] * 255)
    attributes = {
        "POSITION": accessor(np.round(points * 10000), "int16", bounded=True),
        "TEXCOORD_0": accessor(np.round(points[:, :2] * 65535), "uint16", normalized=True),
        "JOINTS_0": accessor(np.tile([0, 1, 0, 0], (len(points), 1)) * (left < 255), "uint8"),
        "WEIGHTS_0": accessor(np.c_[left, 255 - left, 0 * left, 0 * left], "uint8", normalized=True),
    }
    moved = np.flatnonzero(points[:, 1] > 0.7)
    lifts = np.c_[0 * moved, 0 * moved, (points[moved, 1] - 0.7) * 10000].astype("f4")
    where = {"bufferView": view(moved.astype("u2").tobytes()), "componentType": 5123}
    sparse = {"count": len(moved), "indices": where, "values": {"bufferView": view(lifts.tobytes())}}
    bounds = {"min": [0, 0, 0], "max": lifts.max(axis=0).tolist()}
    accessors.append({"componentType": 5126, "count": len(points), "type": "VEC3", "sparse": sparse, **bounds})
    common = {"attributes": attributes, "targets": [{"POSITION": len(accessors) - 1}]}
    primitives = [
        {**common, "indices": accessor(half.ravel(), "uint16"), "material": 0, "extras": {"half": number}}
        for number, half in enumerate(np.split(triangles, 2))
    ]
    primitives.append({**common, "indices": accessor([0, 1], "uint8"), "mode": 1})
    Image.new("RGB", (8, 8), "red").save(tmp_path / "my skin.webp")
    tree = {
        "asset": {"version": "2.0", "copyright": "Zoë"},
        "extensionsUsed": ["KHR_mesh_quantization", "EXT_texture_webp", "VRM", "ACME_notes"],
        "extensionsRequired": ["KHR_mesh_quantization", "EXT_texture_webp"],
        "extensions": {
            "VRM": {"meta": {"title": "A"}},
            "ACME_notes": {"view": view(b"keep"), "accessor": accessor([7], "float32")},
        },
        "scenes": [{"nodes": [0, 1]}],
        "nodes": [{"mesh": 0, "skin": 0}, {"children": [2]}, {"translation": [0, 0, 0.1]}],
        "skins": [{"joints": [1, 2], "inverseBindMatrices": accessor([np.diag([1e-4] * 3 + [1])] * 2, "float32")}],
        "meshes": [{"primitives": primitives, "weights": [0], "extras": {"targetNames": ["lift"]}}],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
        "textures": [{"extensions": {"EXT_texture_webp": {"source": 0}}}],
        "images": [{"uri": "my%20skin.webp"}],
        "animations": [
            {
                "channels": [{"sampler": 0, "target": {"node": 0, "path": "weights"}}],
                "samplers": [{"input": accessor([0, 1], "float32", True), "output": accessor([0.25, 0.5], "float32")}],
            }
        ],
    }
    tree |= {"accessors": accessors, "bufferViews": views, "buffers": [{"uri": "data.bin", "byteLength": len(blob)}]}
    (tmp_path / "data.bin").write_bytes(blob)
    (tmp_path / "awkward.gltf").write_text(json.dumps(tree))
    return tmp_path / "awkward.gltf", tree


@pytest.mark.parametrize("suffix", [".glb", ".vrm", ".gltf"])
def test_only_the_geometry_changes(awkward, tmp_path, suffix):
    source, before = awkward
    facemap_core.decimate(source, output := tmp_path / "out" / f"lod{suffix}", triangles=120, no_face=True)
    data = output.read_bytes()
    if suffix == ".gltf":
        after, blob = json.loads(data), output.with_suffix(".bin").read_bytes()
    else:
        (length,) = struct.unpack_from("<I", data, 12)
        after, blob = json.loads(data[20 : 20 + length]), data[28 + length :]

    def view(index):
        return blob[after["bufferViews"][index]["byteOffset"] :][: after["bufferViews"][index]["byteLength"]]

    assert {key: after[key] for key in UNTOUCHED} == {key: before[key] for key in UNTOUCHED}
    notes, keys = after["extensions"]["ACME_notes"], after["animations"][0]["samplers"][0]["output"]
    assert view(notes["view"]) == b"keep"
    assert view(after["accessors"][notes["accessor"]]["bufferView"]) == struct.pack("<f", 7)
    assert view(after["accessors"][keys]["bufferView"]) == struct.pack("<2f", 0.25, 0.5)
    primitives = after["meshes"][0]["primitives"]
    assert primitives[1]["extras"] == {"half": 1} and primitives[2] == before["meshes"][0]["primitives"][2]

    model = facemap_core.load(output)
    (mesh,) = model.meshes
    assert 118 <= model.triangle_count <= 120
    assert mesh.materials[0].colour_texture.image.data == (tmp_path / "my skin.webp").read_bytes()
    np.testing.assert_allclose(at_corners(mesh, "uv0"), mesh.points[mesh.triangles][..., :2] / 10000, atol=0.02)
    rest, posed = Surface.of(model).points, Surface.of(model, {"lift": 1}).points
    np.testing.assert_allclose(posed[:, 2] - rest[:, 2], np.maximum(rest[:, 1] - 0.7, 0), atol=0.02)
    assert np.ptp(rest[:, 0]) == pytest.approx(1, abs=0.01) and rest[rest[:, 0] < 0.01, 2] == pytest.approx(
        0.1, abs=0.015
    )


@pytest.mark.parametrize("suffix", [".glb", ".gltf"])
def test_the_validator_finds_nothing_new(awkward, tmp_path, gltf_errors, suffix):
    facemap_core.decimate(awkward[0], tmp_path / f"lod{suffix}", triangles=120, no_face=True)
    assert gltf_errors(tmp_path / f"lod{suffix}") <= gltf_errors(awkward[0])


def test_a_model_cannot_make_us_copy_other_files(awkward, tmp_path):
    source, tree = awkward
    (tmp_path / "notes.txt").write_text("private words")
    source.write_text(json.dumps(tree | {"images": [{"uri": "notes.txt"}]}))
    facemap_core.save(facemap_core.load(source), tmp_path / "copy.glb")
    assert b"private words" not in (tmp_path / "copy.glb").read_bytes()
    (tmp_path / "inner").mkdir()
    tree["buffers"][0]["uri"] = "../data.bin"
    (tmp_path / "inner" / "a.gltf").write_text(json.dumps(tree))
    with pytest.raises(facemap_core.InputError, match="not in its folder"):
        facemap_core.load(tmp_path / "inner" / "a.gltf")
