import json
import math

import numpy as np
import pytest

from facemap_core import contrast


def stored(bpy, when="now"):
    return bpy.context.scene["facemap_contrast"][when].to_dict()


@pytest.fixture
def sun(bpy, head):
    """A light on the head, a camera before it, and the quickest render."""
    scene = bpy.context.scene
    light = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
    scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    for obj in (light, scene.camera):
        obj.rotation_euler = (math.pi / 2, 0, 0)
        scene.collection.objects.link(obj)
    top = max(corner[2] for corner in head["Head"].bound_box)
    light.data.energy, scene.camera.location = 3, (0, -0.65, top - 0.12)
    scene.render.engine, scene.render.resolution_x, scene.render.resolution_y = "CYCLES", 240, 240
    scene.cycles.samples, scene.cycles.max_bounces, scene.cycles.use_denoising = 1, 0, False
    return light


def test_the_last_render_is_measured_through_the_view_transform(bpy, sun, draw, tmp_path):
    from blender_addon.features import contrast as feature

    scene = bpy.context.scene
    output = scene.render.image_settings
    bpy.context.window_manager.facemap_measure_renders = True
    bpy.ops.render.render()
    assert bpy.app.timers.is_registered(feature._measure_render)
    bpy.app.timers.unregister(feature._measure_render)
    render = bpy.data.images["Render Result"]
    render.save_render(str(tmp_path / "seen.png"))
    output.file_format, output.color_depth = "OPEN_EXR", "32"
    render.save_render(str(tmp_path / "light.exr"))

    assert bpy.ops.facemap.contrast() == {"FINISHED"}
    assert (output.file_format, output.color_depth) == ("OPEN_EXR", "32")
    first, (seen,) = stored(bpy), contrast(tmp_path / "seen.png")
    assert first == pytest.approx({"overall": seen.overall, "eye": seen.eye}, rel=0.03)
    for name in ("light.exr", "seen.png"):
        bpy.ops.facemap.contrast(image=bpy.data.images.load(str(tmp_path / name)).name)
        assert stored(bpy) == pytest.approx(first, rel=0.03)

    scene.view_settings.view_transform = "Standard"
    bpy.ops.facemap.contrast()
    moved = stored(bpy)["eye"] - stored(bpy, "before")["eye"]
    assert abs(moved) > 0.01
    assert {"absent", f"{moved:+.3f}", f"{stored(bpy)['overall']:.3f}"} <= set(draw("FACEMAP_PT_contrast"))


def test_the_selected_head_is_rendered_as_lit_and_posed(bpy, head, sun, scene_state, refused, tmp_path):
    bpy.ops.render.render()
    bpy.data.images["Render Result"].save_render(str(tmp_path / "before.bmp"))
    before, camera = scene_state(), bpy.context.scene.camera
    assert bpy.ops.facemap.contrast(source="HEAD", filepath=str(tmp_path / "head.json")) == {"FINISHED"}
    assert scene_state() == before and bpy.context.scene.camera == camera
    bpy.data.images["Render Result"].save_render(str(tmp_path / "after.bmp"))
    assert len({bpy.data.images.load(str(tmp_path / name)).pixels[:] for name in ("before.bmp", "after.bmp")}) == 1
    front = stored(bpy)
    assert front["eye"] > 0.15 and front["micro"] > 0
    assert json.loads((tmp_path / "head.json").read_text())["faces"][0]["eye"] == front["eye"]

    sun.rotation_euler.z = math.radians(70)
    for side in ("Left", "Right"):
        head["Head"].data.shape_keys.key_blocks[f"eyeBlink{side}"].value = 1
    bpy.ops.facemap.contrast(source="HEAD")
    assert "eye" not in stored(bpy) and stored(bpy)["overall"] > 2 * front["overall"]
    head["Head"].hide_render = True
    assert "disabled in renders" in refused(bpy.ops.facemap.contrast, source="HEAD")


def test_it_says_what_is_missing_and_leaves_unsaved_paint_unsaved(bpy, refused):
    assert "render first" in refused(bpy.ops.facemap.contrast)
    assert "selected" in refused(bpy.ops.facemap.contrast, source="HEAD")
    assert "no image called" in refused(bpy.ops.facemap.contrast, source="IMAGE", image="Nothing")
    wall = bpy.data.images.new("Wall", 16, 16, float_buffer=True)
    wall.pixels.foreach_set(np.ones(16 * 16 * 4, np.float32))
    assert "No face was found in 'Wall'" in refused(bpy.ops.facemap.contrast, image="Wall")
    assert wall.is_dirty
