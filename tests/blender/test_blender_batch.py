"""Chains of steps on the formats that go through Blender."""

import pytest

from facemap_core import batch, load
from facemap_core.image.texels import image_size


@pytest.mark.parametrize("suffix", ["blend", "fbx"])
def test_a_blend_file_with_outside_textures_goes_through_a_chain(bpy, head, tmp_path, suffix):
    source = tmp_path / "art" / "cast" / "hero.blend"
    keys = len(head["Head"].data.shape_keys.key_blocks) - 1
    source.parent.mkdir(parents=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(source))
    bpy.ops.file.unpack_all(method="WRITE_LOCAL")
    bpy.ops.wm.save_mainfile()
    steps = [{"task": "decimate", "triangles": 3000, "save_as": suffix}, {"task": "texture", "size": 64}]
    steps.append({"task": "skin edit", "tan": 2})
    (asset,) = batch({"inputs": str(tmp_path / "art"), "output": str(tmp_path / "out"), "steps": steps}).assets
    assert asset.status == "done", asset.errors
    result = load(tmp_path / f"out/texture/cast/hero/hero.{suffix}")
    face = next(mesh for mesh in result.meshes if mesh.name == "Head")
    assert 2940 <= result.triangle_count <= 3000 and len(face.shape_keys) == keys
    before = face.materials[0].colour_texture.image
    tanned = next(
        mesh for mesh in load(tmp_path / f"out/skin_edit/cast/hero/hero.{suffix}").meshes if mesh.name == "Head"
    )
    assert image_size(before) == (64, 64)
    assert tanned.materials[0].colour_texture.image.preview[..., :3].mean() < 0.9 * before.preview[..., :3].mean()
