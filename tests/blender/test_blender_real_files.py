"""Files from other tools through a headless Blender, and what a .blend, FBX or USD file cannot make it do."""

import sys
from pathlib import Path

import pytest

from blender_addon.bridge.importing import open_scene
from facemap_core import InputError, decimate, load, save

sys.path.append(str(Path(__file__).parents[1] / "formats"))
from format_files import DATA, all_bytes, noise_picture, with_ktx2

REAL = ["avatar_meshopt.glb", "avatar_scaled_binds.glb", "lee_normal_mapped.glb", "head_triangulated.obj"]
REAL += ["ict_rigged.blend", "rocketbox.fbx", "turned_bust_1cm.fbx"]


def opened(bpy, path):
    """The triangles, the most shape keys and the bones that Blender finds."""
    if path.suffix == ".obj":
        bpy.ops.wm.obj_import(filepath=str(path))
    else:
        open_scene(path)
    meshes = [obj.data for obj in bpy.context.scene.objects if obj.type == "MESH"]
    keys = max(len(data.shape_keys.key_blocks) - 1 if data.shape_keys else 0 for data in meshes)
    return sum(len(data.loop_triangles) for data in meshes), keys, sum(len(rig.bones) for rig in bpy.data.armatures)


def check_lod(bpy, source, output):
    model = load(source)
    (lod,) = decimate(model, output, ratio=0.4)
    triangles, keys, bones = opened(bpy, output)
    assert 0.38 * model.triangle_count < triangles <= lod.budget
    assert keys == max(len(mesh.shape_keys) for mesh in model.meshes)
    assert bool(bones) == any(mesh.skin for mesh in model.meshes)


@pytest.mark.parametrize("name", REAL)
def test_every_real_file_decimates_and_opens(bpy, shared, tmp_path, name):
    check_lod(bpy, shared / "heads" / "formats" / name, tmp_path / name)


@pytest.mark.parametrize("name", ["draco.glb", "meshopt_ext.glb", "meshopt_khr.glb"])
def test_a_lod_of_a_compressed_file_opens(bpy, tmp_path, name):
    check_lod(bpy, DATA / name, tmp_path / name)


def test_ktx2_reaches_blender_as_png(bpy, tmp_path):
    check_lod(bpy, with_ktx2(tmp_path / "head.glb"), tmp_path / "lod.blend")
    assert sorted(image.size[:] for image in bpy.data.images if image.packed_file) == [(64, 32), (256, 256)]


@pytest.mark.parametrize("suffix", [".USDZ", ".USDA", ".Blend"])
def test_a_file_named_in_capitals_comes_back_with_its_textures(tmp_path, caplog, suffix):
    save(load(DATA / "plain.glb"), path := tmp_path / f"tête 1{suffix}")
    assert all(mesh.materials[0].colour_texture for mesh in load(path).meshes) and not caplog.text


def textured_cube(bpy, picture):
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.active_material = material = bpy.data.materials.new("")
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    node = material.node_tree.nodes.new("ShaderNodeTexImage")
    node.image = bpy.data.images.load(str(picture))
    material.node_tree.links.new(node.outputs[0], material.node_tree.nodes["Principled BSDF"].inputs[0])
    return node.image


def write_scene(bpy, path):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".blend":
        bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True)
    elif path.suffix == ".fbx":
        bpy.ops.export_scene.fbx(filepath=str(path), path_mode="ABSOLUTE")
    else:
        bpy.ops.wm.usd_export(filepath=str(path), export_textures_mode="KEEP", convert_world_material=False)
    return path


@pytest.mark.parametrize(("suffix", "output"), [(".blend", ".fbx"), (".fbx", ".glb"), (".usda", ".usdz")])
def test_only_a_scenes_own_pictures_are_embedded(bpy, tmp_path, caplog, suffix, output):
    picture = noise_picture(tmp_path / "private" / "me.png")
    textured_cube(bpy, tmp_path / "private" / "me.png")
    model = load(write_scene(bpy, tmp_path / "in" / f"a{suffix}"))
    save(model, tmp_path / "out" / f"a{output}")
    assert picture not in all_bytes(tmp_path / "out") and "FACEMAP3D_ASSETS" in caplog.text
    assert not model.meshes[0].materials[0].textures


def test_a_blend_file_keeps_the_reference_and_packs_nothing(bpy, tmp_path):
    noise_picture(tmp_path / "private" / "me.png")
    textured_cube(bpy, tmp_path / "private" / "me.png")
    sound = bpy.data.sounds.load(str(tmp_path / "private" / "notes"))
    sound.use_fake_user = True
    hidden = (tmp_path / "private").rename(tmp_path / "elsewhere")  # or this save would pack them already
    bpy.data.use_autopack = True
    with pytest.raises(RuntimeError, match="Unable to pack"):
        write_scene(bpy, tmp_path / "in" / "a.blend")
    (hidden.rename(tmp_path / "private") / "notes").write_text("private words")
    save(load(tmp_path / "in" / "a.blend"), tmp_path / "out.blend")
    open_scene(tmp_path / "out.blend")
    assert bpy.data.images["me.png"].size[:] == (8, 8)
    assert not bpy.data.images["me.png"].packed_file and not bpy.data.sounds["notes"].packed_file


def test_a_texture_folder_beside_the_scenes_folder_is_its_own(bpy, tmp_path):
    picture = noise_picture(tmp_path / "textures" / "skin.png")
    textured_cube(bpy, tmp_path / "textures" / "skin.png")
    save(load(write_scene(bpy, tmp_path / "scenes" / "a.blend")), tmp_path / "a.glb")
    assert picture in (tmp_path / "a.glb").read_bytes()


def test_a_link_to_another_scene_needs_trust(bpy, tmp_path, monkeypatch):
    bpy.ops.mesh.primitive_cube_add()
    for name in ("other.blend", "other.usda"):
        write_scene(bpy, tmp_path / "private" / name)
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.link(directory=str(tmp_path / "private" / "other.blend" / "Object"), filename="Cube")
    write_scene(bpy, tmp_path / "in" / "a.blend")
    (tmp_path / "in" / "a.usda").write_text("#usda 1.0\n(\nsubLayers = [@../private/other.usda@]\n)\n")
    for name in ("a.blend", "a.usda"):
        with pytest.raises(InputError, match=r"links to .*other.*FACEMAP3D_ASSETS"):
            load(tmp_path / "in" / name)
    monkeypatch.setenv("FACEMAP3D_ASSETS", str(tmp_path / "private"))
    assert load(tmp_path / "in" / "a.usda").triangle_count == load(tmp_path / "in" / "a.blend").triangle_count == 12


def test_tiles_replace_no_file_beside_a_usd_output(bpy, tmp_path):
    noise_picture(tmp_path / "in" / "skin.1001.png")
    textured_cube(bpy, tmp_path / "in" / "skin.1001.png").source = "TILED"
    mine = noise_picture(tmp_path / "out" / "textures" / "skin.1001.png", seed=1)
    with pytest.raises(InputError, match="another file has the name"):
        save(load(write_scene(bpy, tmp_path / "in" / "a.blend")), tmp_path / "out" / "a.usda")
    assert all_bytes(tmp_path / "out") == mine
