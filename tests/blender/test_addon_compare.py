import json
import re


def data_of(report):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', report.read_text("utf-8"))[1])


def copy_of(bpy, obj, name):
    copy = obj.copy()
    copy.name, copy.data = name, obj.data.copy()
    bpy.context.scene.collection.objects.link(copy)
    return copy


def test_a_character_is_compared_with_its_lods_in_its_poses(bpy, head, scene_state, tmp_path):
    for name, obj in head.items():
        copy_of(bpy, obj, f"{name}_LOD1")
        if name != "Eyes":
            copy_of(bpy, obj, f"{name}_LOD2").hide_set(True)
    before = scene_state()
    assert bpy.ops.facemap.compare(filepath=str(tmp_path / "report"), size=96) == {"FINISHED"}
    assert scene_state() == before
    data = data_of(tmp_path / "report.html")
    assert list(data["poses"]) == ["Rest", "Blink", "Smile", "Jaw open"]
    assert {lod["name"]: lod["regions"]["eyes"]["colour"] > 1 for lod in data["others"]} == {
        "LOD1": False,
        "LOD2": True,
    }


def test_selected_to_active_as_seen_counts_modifiers(bpy, head, select, tmp_path):
    other = copy_of(bpy, head["Head"], "Thinned")
    other.shape_key_clear()
    other.modifiers.new("Decimate", "DECIMATE").ratio = 0.1
    select(head["Head"], other)
    bpy.ops.facemap.compare(against="SELECTED", as_seen=True, no_face=True, filepath=str(tmp_path), size=64)
    data = data_of(tmp_path / "compare.html")
    assert (data["source"]["name"], data["others"][0]["name"]) == ("Head", "Thinned")
    assert data["others"][0]["count"] < 0.11 * data["source"]["count"]


def test_it_says_what_is_missing(bpy, head, select, refused, draw):
    assert "Make LODs" in refused(bpy.ops.facemap.compare)
    select(head["Head"])
    assert "two meshes" in refused(bpy.ops.facemap.compare, against="SELECTED")
    assert "facemap.compare" in draw("FACEMAP_PT_compare")
