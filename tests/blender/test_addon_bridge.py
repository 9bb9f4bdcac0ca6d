from dataclasses import replace

import numpy as np
import pytest

from blender_addon.bridge.attributes import HEAT_MAP, gather, read_attribute, write_attribute
from blender_addon.bridge.character import Character
from blender_addon.bridge.images import packed_image, read_image
from facemap_core.image.codec import encode_picture
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.material import Texture
from facemap_core.mesh.world import world_points


def reversed_faces(mesh):
    """The same surface in another order, which the bridge has to build afresh."""
    faces = {name: values[::-1] for name, values in mesh.face_data.items()}
    return replace(mesh, triangles=mesh.triangles[::-1], corners=mesh.corners[::-1], face_data=faces)


def round_trip(*objects):
    character = Character(objects)
    return character.add_copies([reversed_faces(mesh) for mesh in character.model.meshes], "_copy")


def flagged_edges(data, values):
    ends = np.sort(read_attribute(data, ".edge_verts"), axis=1)
    return {(*pair, value) for pair, value in zip(ends.tolist(), np.ravel(values).tolist(), strict=True) if value}


def picture(value):
    return EncodedImage("new.png", encode_picture(np.full((4, 4, 3), value, np.uint8)))


@pytest.fixture
def monkey(bpy):
    bpy.ops.mesh.primitive_monkey_add()
    bpy.ops.object.shade_smooth()
    return bpy.context.object


def test_the_model_has_y_up_materials_and_a_skin(head):
    model = Character(head.values()).model
    meshes = {mesh.name: mesh for mesh in model.meshes}
    x, y, z = gather(head["Head"].data.vertices, "co", np.float32, 3).T
    assert np.allclose(world_points(replace(model, meshes=(meshes["Head"],))), np.c_[x, z, -y], atol=1e-6)
    assert meshes["Head"].materials[0].colour_texture.image is meshes["Eyes"].materials[0].colour_texture.image
    assert meshes["Head"].materials[0].colour_texture.image.pixels().shape == (256, 256, 4)
    assert (meshes["Head"].materials[0].alpha, meshes["Lashes"].materials[0].alpha) == ("OPAQUE", "MASK")
    assert np.allclose(meshes["Head"].skin.weights.sum(axis=1), 1, atol=1e-4)


def test_a_rebuilt_head_is_the_same_head(head):
    (copy,) = round_trip(head["Head"])
    assert not copy.data.validate()
    before, after = (Character([obj]).model.meshes[0] for obj in (head["Head"], copy))
    after = reversed_faces(after)
    assert np.array_equal(before.points, after.points) and np.array_equal(before.triangles, after.triangles)
    assert [key.name for key in before.shape_keys] == [key.name for key in after.shape_keys]
    assert all(
        np.allclose(a.offsets, b.offsets, atol=1e-7) for a, b in zip(before.shape_keys, after.shape_keys, strict=True)
    )
    assert np.array_equal(before.skin.weights, after.skin.weights)
    assert np.array_equal(before.skin.joints, after.skin.joints)
    for name, tolerance in (("uv0", 1e-6), ("normal", 0.02)):
        assert np.allclose(
            before.corner_data[name][before.corners], after.corner_data[name][after.corners], atol=tolerance
        )


@pytest.mark.parametrize("domain", ["POINT", "CORNER", "FACE"])
def test_attributes_of_every_type_come_back(bpy, monkey, domain):
    monkey.modifiers.new("", "TRIANGULATE")
    bpy.ops.object.convert(target="MESH")
    widths = {"FLOAT": 1, "INT": 1, "INT8": 1, "BOOLEAN": 1, "FLOAT2": 2, "INT32_2D": 2, "FLOAT_VECTOR": 3}
    widths |= {"FLOAT_COLOR": 4, "BYTE_COLOR": 4, "QUATERNION": 4, "FLOAT4X4": 16}
    rows = {"POINT": len(monkey.data.vertices), "CORNER": len(monkey.data.loops), "FACE": len(monkey.data.polygons)}
    for kind, width in widths.items():
        values = np.random.default_rng(0).random((rows[domain], width)) * (9 if "INT" in kind else 1)
        write_attribute(monkey.data, kind, kind, domain, values > 0.5 if kind == "BOOLEAN" else values)
    (copy,) = round_trip(*round_trip(monkey))
    for kind in widths:
        assert (copy.data.attributes[kind].data_type, copy.data.attributes[kind].domain) == (kind, domain)
        assert np.allclose(read_attribute(copy.data, kind), read_attribute(monkey.data, kind), atol=1e-6), kind


def test_scattered_edge_flags_come_back_on_the_same_edges(monkey):
    data, random = monkey.data, np.random.default_rng(1)
    data.edges.foreach_set("use_seam", random.random(len(data.edges)) < 0.1)
    write_attribute(data, "sharp_edge", "BOOLEAN", "EDGE", random.random(len(data.edges)) < 0.4)
    write_attribute(data, "crease_edge", "FLOAT", "EDGE", np.maximum(random.random(len(data.edges)) - 0.9, 0))
    (copy,) = round_trip(monkey)
    for name in ("sharp_edge", "crease_edge"):
        assert flagged_edges(copy.data, read_attribute(copy.data, name)) == flagged_edges(
            data, read_attribute(data, name)
        )
    seams = [flagged_edges(mesh, gather(mesh.edges, "use_seam", bool)) for mesh in (data, copy.data)]
    assert seams[0] == seams[1] != set()


def test_a_crease_on_every_edge_pins_nothing(monkey):
    write_attribute(monkey.data, "crease_edge", "FLOAT", "EDGE", np.full(len(monkey.data.edges), 0.5))
    assert set(Character([monkey]).model.meshes[0].corner_data) == {"normal", "uv0"}
    assert (read_attribute(round_trip(monkey)[0].data, "crease_edge") == 0.5).all()


def test_both_sides_of_a_card_survive_blenders_validation(bpy):
    bpy.ops.mesh.primitive_circle_add(vertices=3, fill_type="NGON")
    character = Character([bpy.context.object])
    sides = [[0, 1, 2], [2, 1, 0]]
    card = replace(character.model.meshes[0], triangles=sides, corners=sides, face_data={})
    (copy,) = character.add_copies([card], "_card")
    assert not copy.data.validate() and sorted(face.normal.z for face in copy.data.polygons) == pytest.approx([-1, 1])


def test_quads_stay_when_only_uvs_change(monkey):
    character = Character([monkey])
    (mesh,) = character.model.meshes
    moved = replace(mesh, corner_data=mesh.corner_data | {"uv0": mesh.corner_data["uv0"] + (0.25, 0.5)})
    (copy,) = character.add_copies([moved], "_moved")
    assert len(copy.data.polygons) == len(monkey.data.polygons) and not copy.data.has_custom_normals
    assert np.allclose(read_attribute(copy.data, "UVMap") - read_attribute(monkey.data, "UVMap"), (0.25, -0.5))


def test_the_rendered_uv_map_is_uv0_and_layers_keep_their_order(monkey):
    layers = monkey.data.uv_layers
    layers.new(name="Second").active_render = True
    layers.new(name="Third")
    layers.active = layers["Third"]
    write_attribute(monkey.data, "Second", "FLOAT2", "CORNER", np.full((len(monkey.data.loops), 2), 0.25))
    assert (Character([monkey]).model.meshes[0].corner_data["uv0"] == (0.25, 0.75)).all()
    layers = round_trip(monkey)[0].data.uv_layers
    assert layers.keys() == ["UVMap", "Second", "Third"]
    assert layers.active.name == "Third" and layers["Second"].active_render


def test_colours_tint_the_model_only_where_a_material_shows_them(head, monkey):
    for obj in (head["Head"], monkey):
        obj.data.color_attributes.new("Paint", "FLOAT_COLOR", "POINT")
        obj.data.color_attributes.new(HEAT_MAP, "FLOAT_COLOR", "POINT")
        obj.data.color_attributes.default_color_name = "Paint"
    assert ["color0" in mesh.corner_data for mesh in Character([head["Head"], monkey]).model.meshes] == [False, True]
    assert [copy.data.color_attributes.keys() for copy in round_trip(head["Head"], monkey)] == [["Paint"]] * 2


def test_new_textures_go_into_a_copy_of_the_material(head):
    character = Character([head["Head"], head["Eyes"]])
    skin, eyes = character.model.meshes
    painted = replace(skin.materials[0], colour_texture=Texture(picture(9)), normal_texture=Texture(picture(128)))
    copies = character.add_copies([replace(skin, materials=(painted,)), eyes], "_new")
    assert [copy.active_material.name for copy in copies] == ["Head_new", "Eyes"]
    material = Character(copies[:1]).model.meshes[0].materials[0]
    assert [t.image.pixels()[0, 0, 0] for t in (material.colour_texture, material.normal_texture)] == [9, 128]
    assert Character([head["Head"]]).model.meshes[0].materials[0].normal_texture is None


def test_images_are_read_as_the_artist_sees_them(bpy, tmp_path):
    painted = packed_image(picture(9))
    painted.pixels[:4] = 1, 0, 0, 1  # Blender's first row is the bottom one
    assert read_image(painted).pixels()[[-1, 0], 0].tolist() == [[255, 0, 0, 255], [9, 9, 9, 255]]
    assert painted.is_dirty
    deep = bpy.data.images.new("deep", 2, 2, float_buffer=True)
    deep.pixels[:] = (0.214, 0.214, 0.214, 1) * 4
    assert read_image(deep).pixels()[0, 0, 0] == pytest.approx(127, abs=1)
    (tmp_path / "gone.png").write_bytes(picture(1).data)
    missing = bpy.data.images.load(str(tmp_path / "gone.png"))
    (tmp_path / "gone.png").unlink()
    assert read_image(missing) is None


def test_as_seen_applies_modifiers(monkey):
    monkey.modifiers.new("", "SUBSURF").levels = 1
    assert Character([monkey]).model.triangle_count == 968
    assert Character([monkey], as_seen=True).model.triangle_count == 3936
