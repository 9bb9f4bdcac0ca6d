import pytest


def ours(bpy, kind):
    return [name for name in dir(bpy.types) if name.startswith(f"FACEMAP_{kind}_")]


@pytest.mark.parametrize("selected", [False, True])
def test_every_panel_draws(bpy, head, select, draw, selected):
    select(*(head.values() if selected else ()))
    drawn = {item for name in ours(bpy, "PT") for item in draw(name)}
    assert {"facemap.landmarks", "facemap.saliency", "facemap.decimate", "facemap.make_lods"} <= drawn
    assert ("facemap.add_sample" in drawn) != selected


def test_everything_has_a_tooltip_without_command_line_flags(bpy):
    for name in dir(bpy.ops.facemap):
        operator = getattr(bpy.ops.facemap, name).get_rna_type()
        texts = {p.identifier: p.description for p in operator.properties if p.identifier != "rna_type"}
        for what, text in (texts | {"the operator": operator.description}).items():
            assert len(text) > 10 and "--" not in text, f"{name}: {what}"


def test_the_sample_head_arrives_rigged_and_selected(bpy):
    assert bpy.ops.facemap.add_sample() == {"FINISHED"}
    skin = bpy.data.objects["Head"]
    assert skin.select_get() and skin.find_armature() and "jawOpen" in skin.data.shape_keys.key_blocks
