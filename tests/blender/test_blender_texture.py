import cv2
import numpy as np
import pytest

from facemap_core.image.exr import decode_exr, encode_exr


def images_of(obj):
    return [n.image for slot in obj.material_slots for n in slot.material.node_tree.nodes if n.type == "TEX_IMAGE"]


def uvs_of(obj):
    return np.array([corner.uv[:] for corner in obj.data.uv_layers[0].data])


@pytest.fixture
def plane(bpy):
    """A grid of quads with a material, and a function that plugs an image file into one of its inputs."""
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=8, y_subdivisions=8)
    obj, material = bpy.context.object, bpy.data.materials.new("Skin")
    material.use_nodes = True
    obj.data.materials.append(material)

    def plug(path, socket):
        node = material.node_tree.nodes.new("ShaderNodeTexImage")
        node.image = bpy.data.images.load(str(path))
        material.node_tree.links.new(node.outputs[0], material.node_tree.nodes["Principled BSDF"].inputs[socket])
        return node

    return obj, plug


def picture(path, dtype=np.uint8):
    cv2.imwrite(str(path), np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (64, 64, 3), dtype))
    return path


def test_size_makes_a_rigged_copy_and_leaves_the_source(bpy, head):
    uvs, (old, *_) = uvs_of(head["Head"]), images_of(head["Head"])
    assert bpy.ops.facemap.texture(size=64) == {"FINISHED"}
    copy = bpy.data.objects["Head_64"]
    assert [tuple(image.size) for image in images_of(copy)] == [(64, 64)] * len(images_of(head["Head"]))
    assert copy.find_armature() and len(copy.data.shape_keys.key_blocks) == len(head["Head"].data.shape_keys.key_blocks)
    assert np.abs(uvs_of(copy) - uvs).max() > 0.02
    assert np.array_equal(uvs_of(head["Head"]), uvs) and images_of(head["Head"])[0] == old and old.size[0] == 256


def test_the_other_modes(bpy, head):
    bpy.ops.facemap.texture(max_bytes=12000)
    copies = [obj for obj in bpy.data.objects if obj.name.endswith("_small")]
    assert 11000 < sum(image.packed_file.size for image in {i for obj in copies for i in images_of(obj)}) <= 12000
    bpy.ops.facemap.texture(quadtree=True, draw_leaves=True)
    assert bpy.data.images["FaceMap Quadtree"].size[0] == images_of(bpy.data.objects["Head_quadtree"])[0].size[0] == 256


def test_every_map_is_rebaked_at_its_depth_and_quads_stay(bpy, plane, tmp_path):
    obj, plug = plane
    (tmp_path / "glow.exr").write_bytes(encode_exr(np.full((64, 64, 3), 7.5, np.float32)))
    plug(picture(tmp_path / "colour.png"), "Base Color")
    plug(picture(tmp_path / "rough.png", np.uint16), "Roughness").image.colorspace_settings.is_data = True
    plug(tmp_path / "glow.exr", "Emission Color")
    bpy.ops.facemap.texture(size=32, no_face=True)
    copy = bpy.data.objects[obj.name + "_32"]
    colour, rough, glow = images_of(copy)
    assert [image.size[0] for image in (colour, rough, glow)] == [32] * 3 and len(copy.data.polygons) == 64
    assert rough.is_float and rough.colorspace_settings.is_data and not colour.colorspace_settings.is_data
    assert decode_exr(glow.packed_file.data) == pytest.approx(7.5) and glow.pixels[0] == pytest.approx(7.5)


def test_udim_tiles_stay_tiles(bpy, plane, tmp_path):
    obj, plug = plane
    for corner in obj.data.uv_layers[0].data:
        corner.uv.x *= 2
    picture(tmp_path / "skin.1002.png")
    image = plug(picture(tmp_path / "skin.1001.png"), "Base Color").image
    image.source = "TILED"
    if len(image.tiles) < 2:
        image.tiles.new(1002)
    bpy.ops.facemap.texture(size=32, no_face=True)
    copy = bpy.data.objects[obj.name + "_32"]
    (new,) = images_of(copy)
    tiles = {file.tile_number: cv2.imdecode(np.frombuffer(file.packed_file.data, "u1"), 1) for file in new.packed_files}
    assert new.source == "TILED" and {n: tile.shape[0] for n, tile in tiles.items()} == {1001: 32, 1002: 32}
    assert np.array_equal(*(np.floor(uvs_of(one).reshape(-1, 4, 2).mean(axis=1)) for one in (obj, copy)))


def test_uvs_that_drive_a_pattern_stay(bpy, plane, tmp_path):
    obj, plug = plane
    tree = plug(picture(tmp_path / "colour.png"), "Base Color").id_data
    tree.links.new(tree.nodes.new("ShaderNodeTexCoord").outputs["UV"], tree.nodes.new("ShaderNodeTexNoise").inputs[0])
    bpy.ops.facemap.texture(size=32, no_face=True)
    copy = bpy.data.objects[obj.name + "_32"]
    assert images_of(copy)[0].size[0] == 32 and uvs_of(copy) == pytest.approx(uvs_of(obj))


def test_refusals(bpy, plane, refused, tmp_path):
    _, plug = plane
    assert "exactly one" in refused(bpy.ops.facemap.texture)
    assert "no image textures" in refused(bpy.ops.facemap.texture, size=32)
    plug(picture(tmp_path / "colour.png"), "Base Color")
    assert "at least" in refused(bpy.ops.facemap.texture, max_bytes=10, no_face=True)
    (tmp_path / "colour.png").unlink()
    assert "colour.png is missing" in refused(bpy.ops.facemap.texture, size=32)


def test_the_panel_shows_and_runs_its_mode(bpy, plane, draw, tmp_path):
    obj, plug = plane
    plug(picture(tmp_path / "colour.png"), "Base Color")
    settings = bpy.context.scene.facemap.texture
    assert "size" in draw("FACEMAP_PT_texture") and "leaves" not in draw("FACEMAP_PT_texture")
    settings.mode = "quadtree"
    assert "leaves" in draw("FACEMAP_PT_texture")
    assert bpy.ops.facemap.texture(mode="quadtree", size=1024, no_face=True, show_result=True) == {"FINISHED"}
    assert bpy.context.object.name == obj.name + "_quadtree" and obj.hide_get()
