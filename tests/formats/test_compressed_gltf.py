"""glTF as other tools compress and instance it. data/README.md says how the files were made."""

import hashlib
import subprocess
import sys

import numpy as np
import pytest
from format_files import DATA, glb, split_glb, square, with_ktx2
from scipy.spatial import KDTree

import facemap_core
from facemap_core.image.encoded import EncodedImage
from facemap_core.image.texels import decode_texels
from facemap_core.mesh.world import Surface

COMPRESSED = ("draco.glb", "meshopt_ext.glb", "meshopt_khr.glb")


def corners(model, pose=None):
    """Position, normal, UV and colour of every corner. Compressors reorder them."""
    surface = Surface.of(model, pose)
    rows = [values[surface.corners.ravel()] for values in (surface.normals, surface.uvs, surface.colours)]
    return np.column_stack([100 * surface.points[surface.triangles.ravel()], rows[0], 20 * rows[1], rows[2]])


def neck_turns(path):
    document = facemap_core.load(path).document.document
    return document.read(document.tree["animations"][0]["samplers"][0]["output"])


@pytest.mark.parametrize("name", COMPRESSED)
@pytest.mark.parametrize("pose", [{}, {"jawOpen": 1, "eyeBlinkLeft": 1}])
def test_decoding_gives_the_plain_file(name, pose):
    plain, packed = (corners(facemap_core.load(DATA / file), pose) for file in ("plain.glb", name))
    assert plain.shape == packed.shape and KDTree(packed).query(plain)[0].max() < 0.03


@pytest.mark.parametrize("name", COMPRESSED)
def test_a_lod_is_plain_valid_and_rigged(name, tmp_path, gltf_errors):
    facemap_core.decimate(DATA / name, output := tmp_path / "lod.GLB", triangles=1000)
    tree, _ = split_glb(output)
    assert gltf_errors(output) == set() and not {"draco", "meshopt", "quantization"} & set(str(tree).split("_"))
    head = max(facemap_core.load(output).meshes, key=lambda mesh: len(mesh.triangles))
    assert {key.name for key in head.shape_keys} == {"jawOpen", "eyeBlinkLeft"} and head.skin.joints.max() > 1
    np.testing.assert_allclose(neck_turns(output)[-1], neck_turns(DATA / "plain.glb")[-1], atol=1e-3)


@pytest.mark.parametrize("settings", [{"create_metadata": True}, {"preserve_order": True}])
def test_draco_with_metadata_or_in_sequence(tmp_path, settings):
    points = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]], "f4")
    data = pytest.importorskip("DracoPy").encode(points, np.array([[0, 1, 2], [1, 3, 2]]), **settings)
    tree, _ = square()
    packing = {"KHR_draco_mesh_compression": {"bufferView": 0, "attributes": {"POSITION": 0}}}
    tree["meshes"][0]["primitives"] = [{"attributes": {"POSITION": 0}, "extensions": packing}]
    tree["accessors"] = [{"componentType": 5126, "count": 4, "type": "VEC3"}]
    tree["bufferViews"] = [{"buffer": 0, "byteLength": len(data)}]
    (tmp_path / "a.glb").write_bytes(glb(tree, data))
    assert Surface.of(facemap_core.load(tmp_path / "a.glb")).areas.tolist() == pytest.approx([0.5, 0.5], abs=1e-3)


@pytest.mark.parametrize("suffix", [".obj", ".ply"])
def test_quantised_uvs_address_the_same_texels_in_other_formats(tmp_path, suffix):
    source = facemap_core.load(DATA / "meshopt_khr.glb")
    facemap_core.save(source, tmp_path / f"head{suffix}")
    uvs = [
        Surface.of(model).uvs
        for model in (facemap_core.load(DATA / "plain.glb"), facemap_core.load(tmp_path / f"head{suffix}"))
    ]
    assert KDTree(uvs[0]).query(uvs[1])[0].max() < 1e-3


@pytest.mark.parametrize(("name", "digest"), [("etc1s", "713961d9aecbc6db"), ("uastc", "9e20e8fb9763553d")])
def test_ktx2_decodes_to_what_basisu_unpacks(name, digest):
    texels = decode_texels(EncodedImage(name, (DATA / f"{name}.ktx2").read_bytes()))
    assert hashlib.sha256(texels.tobytes()).hexdigest().startswith(digest)


def test_ktx2_stays_in_gltf_and_becomes_png_elsewhere(tmp_path, gltf_errors):
    source = with_ktx2(tmp_path / "head.glb")
    facemap_core.decimate(source, tmp_path / "lod.glb", triangles=1000)
    assert (DATA / "etc1s.ktx2").read_bytes() in (tmp_path / "lod.glb").read_bytes()
    assert gltf_errors(tmp_path / "lod.glb") <= gltf_errors(source)
    facemap_core.save(facemap_core.load(source), tmp_path / "obj" / "head.obj")
    assert sorted(path.suffix for path in (tmp_path / "obj").iterdir()) == [".mtl", ".obj", ".png", ".png"]


def test_ktx2_is_seen_and_can_be_made_smaller(tmp_path, gltf_errors):
    source = with_ktx2(tmp_path / "head.glb")
    seen, plain = (
        facemap_core.load(file).meshes[0].materials[0].colour_texture for file in (source, DATA / "plain.glb")
    )
    assert np.abs(seen.image.preview.astype(int) - plain.image.preview).mean() < 3
    facemap_core.texture(source, tmp_path / "small.glb", max_bytes=10_000)
    assert gltf_errors(tmp_path / "small.glb") == set() and b"basisu" not in (tmp_path / "small.glb").read_bytes()


def test_gpu_instances_are_placed_and_counted_like_nodes(tmp_path, gltf_errors):
    nodes, instanced = (facemap_core.load(DATA / name) for name in ("nodes.glb", "instanced.glb"))
    assert nodes.triangle_count == instanced.triangle_count == 6 * 80
    assert KDTree(Surface.of(instanced).points).query(Surface.of(nodes).points)[0].max() < 2e-3
    for model in (nodes, instanced):
        facemap_core.decimate(model, tmp_path / "lod.glb", triangles=240, no_face=True)
        assert facemap_core.load(tmp_path / "lod.glb").triangle_count == 240
        assert gltf_errors(tmp_path / "lod.glb") == set()


@pytest.mark.parametrize(("mode", "facing"), [(5, [1, 1]), (6, [1, -1]), (4, [1])])
def test_strips_and_fans_without_indices_or_normals(tmp_path, gltf_errors, mode, facing):
    tree, blob = square()
    tree["meshes"][0]["primitives"][0] |= {"mode": mode, "indices": -1, "material": None}  # as old exporters wrote
    (tmp_path / "a.glb").write_bytes(glb(tree, blob))
    facemap_core.save(facemap_core.load(tmp_path / "a.glb"), tmp_path / "b.glb")
    (mesh,) = facemap_core.load(tmp_path / "b.glb").meshes
    a, b, c = mesh.points[mesh.triangles.T]
    assert np.cross(b - a, c - a)[:, 2].tolist() == facing and gltf_errors(tmp_path / "b.glb") == set()


@pytest.mark.parametrize(
    ("name", "module"), [("draco.glb", "DracoPy"), ("meshopt_ext.glb", "meshopt"), ("turned.heic", "pi_heif")]
)
def test_a_missing_codec_is_named(cli, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert cli("landmarks", DATA / name).refused(name, "package", module.replace("_", "-"))


def test_without_its_codec_ktx2_passes_through_with_a_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "opengl_basisu", None)
    facemap_core.decimate(with_ktx2(tmp_path / "head.glb"), tmp_path / "lod.glb", triangles=1000)
    assert (DATA / "etc1s.ktx2").read_bytes() in (tmp_path / "lod.glb").read_bytes() and "opengl-basisu" in caplog.text


def test_a_plain_file_loads_no_codec():
    script = "import sys, facemap_core; facemap_core.landmarks(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, DATA / "plain.glb"], text=True).split()
    assert not {"DracoPy", "meshopt", "opengl_basisu", "pi_heif", "OpenEXR", "gsply"} & set(loaded)
