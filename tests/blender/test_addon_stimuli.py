import facemap_core
from facemap_core.perception.manifest import Manifest

QUICK = {"levels": "6", "size": 128, "patch_files": False}


def test_the_operator_makes_what_the_core_makes_and_leaves_the_scene(bpy, head, scene_state, tmp_path):
    from blender_addon.selection import selected_character

    before = scene_state(), bpy.context.scene.render.engine
    status = bpy.ops.facemap.stimuli(directory=str(tmp_path / "a"), distortions={"jpeg", "smooth"}, **QUICK)
    assert (status, (scene_state(), bpy.context.scene.render.engine)) == ({"FINISHED"}, before)

    heads = {"Head": selected_character(bpy.context, as_seen=True).model}
    core = facemap_core.stimuli(heads, tmp_path / "b", distortions=["smooth", "jpeg"], **QUICK | {"levels": 6})
    (made,) = Manifest.read(tmp_path / "a").heads.values()
    assert len(made.stimuli) == core.written == 6
    for ours, theirs in zip(made.stimuli, core.manifest.heads["Head"].stimuli, strict=True):
        assert (tmp_path / "a" / ours.image).read_bytes() == (tmp_path / "b" / theirs.image).read_bytes()


def test_refusals_and_the_panel(bpy, head, select, refused, draw, tmp_path):
    assert {"directory", "distortions", "facemap.stimuli"} <= set(draw("FACEMAP_PT_stimuli"))
    assert "Sites has 'elbow'" in refused(bpy.ops.facemap.stimuli, directory=str(tmp_path), sites="elbow")
    assert "distortion" in refused(bpy.ops.facemap.stimuli, directory=str(tmp_path), distortions=set())
    select()
    assert "selected" in refused(bpy.ops.facemap.stimuli, directory=str(tmp_path))
    assert list(tmp_path.iterdir()) == []


def test_cycles_renders_in_a_blender_of_its_own(bpy, head, scene_state, tmp_path):
    before = scene_state()
    bpy.ops.facemap.stimuli(directory=str(tmp_path), distortions={"mip"}, renderer="cycles", samples=1, **QUICK)
    assert (len(list(tmp_path.glob("Head/*.png"))), scene_state(), bpy.context.scene.camera) == (6, before, None)
