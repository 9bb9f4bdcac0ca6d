""".blend, FBX and USD on the command line and in Python, through a headless Blender."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from blender_addon.bridge.character import Character
from blender_addon.bridge.importing import open_scene
from facemap_core import InputError, load, save
from facemap_core.mesh.world import world_points
from facemap_core.sample.head import sample_head


def extent(model, pose=None):
    points = world_points(model, pose)
    return np.r_[points.min(axis=0), points.max(axis=0)]


def keys_of(model):
    """Blender's USD exporter numbers a name that several meshes use."""
    return sorted(sorted(key.name.rstrip("0123456789") for key in mesh.shape_keys) for mesh in model.meshes)


@pytest.fixture(scope="module")
def source():
    return sample_head(0, texture_size=256)


@pytest.fixture(scope="module")
def loaded(head_blend):
    return load(head_blend)


def test_a_blend_file_loads_in_the_axes_of_gltf(source, loaded):
    assert loaded.triangle_count == source.triangle_count and keys_of(loaded) == keys_of(source)
    assert np.allclose(extent(loaded), extent(source), atol=1e-5)


@pytest.mark.parametrize("suffix", [".fbx", ".usdz", ".usda", ".glb", ".gltf"])
def test_every_format_keeps_keys_bones_and_textures(bpy, source, loaded, tmp_path, suffix):
    path = tmp_path / "new földer" / f"my head{suffix}"
    save(loaded, path)
    if "gl" in suffix:
        again = load(path)
    else:
        open_scene(path)
        again = Character(obj for obj in bpy.data.objects if obj.type == "MESH").model
    assert again.triangle_count == source.triangle_count and keys_of(again) == keys_of(source)
    gape = dict.fromkeys((f"jawOpen{number}" for number in ("", 2, 3, 4)), 1)
    assert np.allclose(extent(again, gape), extent(source, gape), atol=1e-4)
    assert all(np.allclose(mesh.skin.weights.sum(axis=1), 1, atol=1e-3) for mesh in again.meshes)
    assert all(mesh.materials[0].colour_texture.image.preview.any() for mesh in again.meshes)


def test_gltf_becomes_fbx_and_reads_back(source, tmp_path):
    save(source, tmp_path / "head.FBX")
    again = load(tmp_path / "head.FBX")
    assert again.triangle_count == source.triangle_count and keys_of(again) == keys_of(source)
    assert all(mesh.skin and mesh.materials[0].colour_texture for mesh in again.meshes)
    assert np.allclose(extent(again), extent(source), atol=1e-4)


def test_the_bridges_own_attributes_stay_out_of_other_formats(loaded, tmp_path):
    marked = [replace(m, point_data={"blender:group/x": m.points[:, 0], "mine": m.points[:, 0]}) for m in loaded.meshes]
    save(replace(loaded, meshes=tuple(marked)), tmp_path / "head.ply")
    assert list(load(tmp_path / "head.ply").meshes[0].point_data) == ["mine"]


def test_a_blend_file_keeps_its_quads_its_other_objects_and_its_texture_paths(bpy, cli, tmp_path):
    bpy.ops.mesh.primitive_cube_add(location=(9, 0, 0))
    bpy.context.object.hide_render = True
    bpy.ops.mesh.primitive_monkey_add()
    image = bpy.data.images.new("skin", 4, 4)
    image.save(filepath=str(tmp_path / "skin.png"))
    image.source, image.filepath, image.use_fake_user = "FILE", str(tmp_path / "skin.png"), True
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "in.blend"))
    bpy.ops.file.make_paths_relative()
    bpy.ops.wm.save_mainfile()
    anchors = '{"eye_left": [0.6, 0.3, 0.7], "eye_right": [-0.6, 0.3, 0.7], "mouth_left": [0.2, -0.7, 0.7], '
    (tmp_path / "a.json").write_text(anchors + '"mouth_right": [-0.2, -0.7, 0.7]}')
    before = (tmp_path / "in.blend").read_bytes()
    done = cli("saliency", tmp_path / "in.blend", "-o", tmp_path / "sub/out.blend", "--anchors", tmp_path / "a.json")
    assert done.code == 0 and (tmp_path / "in.blend").read_bytes() == before
    open_scene(tmp_path / "sub/out.blend")
    assert bpy.data.meshes.keys() == ["Cube", "Suzanne"] and len(bpy.data.meshes["Suzanne"].polygons) == 500
    assert ["saliency" in data.attributes for data in bpy.data.meshes] == [False, True]
    assert bpy.data.images["skin"].filepath.startswith("//..") and bpy.data.images["skin"].size[:] == (4, 4)


def test_scripts_in_a_blend_file_never_run(bpy, tmp_path):
    bpy.ops.mesh.primitive_cube_add()
    touch = f"open({str(tmp_path / 'ran')!r}, 'w')"
    script = bpy.data.texts.new("startup.py")
    script.write(touch)
    script.use_module = True
    bpy.context.object.driver_add("location", 0).driver.expression = f"{touch} and 1"
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "in.blend"))
    (tmp_path / "ran").unlink(missing_ok=True)
    save(load(tmp_path / "in.blend"), tmp_path / "out.glb")
    assert not (tmp_path / "ran").exists()


def test_an_export_has_the_mirror_applied_and_copies_no_file_that_is_no_image(bpy, tmp_path):
    bpy.ops.mesh.primitive_cube_add()
    cube = bpy.context.object
    cube.data.transform(cube.matrix_world.Translation((2, 0, 0)))
    cube.modifiers.new("", "MIRROR")
    (tmp_path / "notes.png").write_text("private words")
    cube.active_material = material = bpy.data.materials.new("")
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    node = material.node_tree.nodes.new("ShaderNodeTexImage")
    node.image = bpy.data.images.load(str(tmp_path / "notes.png"))
    material.node_tree.links.new(node.outputs[0], material.node_tree.nodes["Principled BSDF"].inputs[0])
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "in.blend"))
    save(load(tmp_path / "in.blend"), tmp_path / "out.fbx")
    assert b"private words" not in (tmp_path / "out.fbx").read_bytes()
    open_scene(tmp_path / "out.fbx")
    assert Character(bpy.data.objects).model.triangle_count == 24


@pytest.mark.parametrize("name", ["bad.blend", "bad.fbx", "bad.usdc"])
def test_a_damaged_file_gets_one_line(cli, tmp_path, name):
    (tmp_path / name).write_bytes(b"not a model at all" * 20)
    assert cli("landmarks", tmp_path / name).refused(name)


def test_a_named_blender_is_used_with_scripts_off(cli, head_blend, tmp_path, monkeypatch):
    monkeypatch.setenv("FACEMAP3D_BLENDER", "")  # so that the flag's effect ends with the test
    assert cli("landmarks", head_blend, "--blender", tmp_path / "none").refused("no Blender at")
    if sys.platform != "win32":
        (tmp_path / "blender").write_text('#!/bin/sh\necho "$@" >&2; exit 3')
        (tmp_path / "blender").chmod(0o755)
        monkeypatch.chdir(tmp_path)
        assert cli("landmarks", head_blend, "--blender", "./blender").refused("--disable-autoexec")


def test_without_blender_the_message_says_how_to_get_one(head_blend, monkeypatch):
    monkeypatch.setitem(sys.modules, "bpy", None)
    monkeypatch.delenv("FACEMAP3D_BLENDER", raising=False)
    with pytest.raises(InputError, match=r"head\.blend: .*`blender` extra.*--blender"):
        load(head_blend)
