import numpy as np
import pytest

import facemap_core
from blender_addon.anchors import anchor_empties, anchor_positions
from blender_addon.bridge.attributes import HEAT_MAP, read_attribute
from blender_addon.bridge.character import Character
from facemap_core.face.anchors import NAMES


def places(bpy):
    bpy.context.view_layer.update()
    return np.array([bpy.data.objects[name].matrix_world.translation for name in NAMES])


def pose_head(bpy, head):
    bone = head["Head"].find_armature().pose.bones["head"]
    bone.rotation_mode, bone.rotation_euler = "XYZ", (0.3, 1.0, 0.2)


def test_find_face_shows_the_cores_anchors(bpy, head):
    expected = facemap_core.landmarks(Character(sorted(head.values(), key=lambda obj: obj.name)).model).anchors
    assert bpy.ops.facemap.landmarks() == {"FINISHED"}
    assert np.allclose(places(bpy), [(x, -z, y) for x, y, z in map(expected.get, NAMES)], atol=1e-5)
    bpy.ops.facemap.landmarks()
    assert len(anchor_empties([head["Head"]])) == 8


def test_anchors_follow_the_pose_and_are_read_at_rest(bpy, head):
    bpy.ops.facemap.landmarks()
    at_rest, read = places(bpy), anchor_positions(Character(head.values()))
    pose_head(bpy, head)
    posed = places(bpy)
    assert np.linalg.norm(posed - at_rest, axis=1).min() > 0.01
    assert anchor_positions(Character(head.values())) == read
    bpy.ops.facemap.landmarks()
    assert np.allclose(places(bpy), posed, atol=1e-5)
    seen = Character(head.values(), as_seen=True)
    found = facemap_core.landmarks(seen.model).anchors
    assert all(np.linalg.norm(found[name] - place) < 0.006 for name, place in anchor_positions(seen).items())


def test_a_moved_anchor_moves_the_map(bpy, head, select):
    bpy.ops.facemap.landmarks()
    bpy.ops.facemap.saliency(size=16)
    before = read_attribute(head["Head"].data, "saliency")
    bpy.data.objects["nose_tip"].location.z += 0.02
    select(bpy.data.objects["nose_tip"])  # as it is after a drag
    bpy.ops.facemap.saliency(size=16)
    assert np.abs(read_attribute(head["Head"].data, "saliency") - before).max() > 0.05


def test_without_a_face_anchors_are_placed_by_hand(bpy, refused):
    bpy.ops.mesh.primitive_uv_sphere_add()
    assert "Place by Hand" in refused(bpy.ops.facemap.landmarks)
    bpy.ops.facemap.place_anchors()
    assert bpy.ops.facemap.saliency(size=16) == {"FINISHED"}
    sphere = bpy.data.objects["Sphere"].data
    assert read_attribute(sphere, "position")[read_attribute(sphere, "saliency").argmax(), 1] < -0.7
    assert bpy.ops.facemap.remove_anchors() == {"FINISHED"}
    assert bpy.data.objects.keys() == ["Sphere"]


def test_saliency_stores_the_cores_values_three_ways(bpy, head):
    objects = sorted(head.values(), key=lambda obj: obj.name)
    expected = facemap_core.saliency(Character(objects).model, kind="texture").values
    for _ in range(2):
        assert bpy.ops.facemap.saliency(kind="texture", size=64) == {"FINISHED"}
    for obj, values in zip(objects, expected, strict=True):
        assert np.allclose(read_attribute(obj.data, "saliency")[:, 0], values, atol=1e-6)
        group = obj.vertex_groups["FaceMap Saliency"]
        assert [group.weight(i) for i in range(len(values))] == pytest.approx(values, abs=1e-3)
    images = [image for image in bpy.data.images if image.name.startswith("FaceMap Saliency")]
    assert [image.size[:] for image in images] == [(64, 64)] * 2  # the atlas and the lashes, once each
    assert max(max(image.pixels[:][::4]) for image in images) > 0.9


def test_clearing_the_heat_map_gives_back_the_artists_colours(bpy, head):
    colours = head["Head"].data.color_attributes
    colours.new("Mask", "BYTE_COLOR", "CORNER")
    colours.new("Blush", "BYTE_COLOR", "CORNER")
    colours.active_color_name, colours.default_color_name = "Blush", "Mask"
    bpy.ops.facemap.saliency(size=16)
    assert (colours.active_color_name, colours.default_color_name) == (HEAT_MAP, "Mask")
    bpy.ops.facemap.clear_heat_map()
    assert (colours.keys(), colours.active_color_name) == (["Mask", "Blush"], "Blush")
    assert not head["Eyes"].data.color_attributes


def test_paint_opens_a_group_and_edit_mode_assigns_the_selection(bpy, head, select):
    skin = head["Head"]
    select(skin)
    bpy.ops.facemap.paint(role="MORE")
    assert (skin.mode, skin.vertex_groups.active.name) == ("WEIGHT_PAINT", "FaceMap More")
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.facemap.paint(role="LOCK")
    bpy.ops.object.mode_set(mode="OBJECT")
    assert skin.vertex_groups["FaceMap Lock"].weight(7) == 1
