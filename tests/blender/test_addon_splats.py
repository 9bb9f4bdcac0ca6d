import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import facemap_core
from facemap_core.formats.splats import load_splats, save_splats
from facemap_core.mesh.gaussians import Gaussians
from facemap_core.render.camera import Camera
from facemap_core.render.splats import SplatView


@pytest.fixture
def cloud(bpy, tmp_path):
    """200 splats with colours of degree 3, imported and selected."""
    rng = np.random.default_rng(0)
    shapes = rng.uniform(-1, 1, (200, 3)), rng.normal(-2.3, 0.4, (200, 3)), rng.normal(size=(200, 4))
    splats = Gaussians.of(*shapes, rng.normal(size=200), rng.normal(0, 0.4, (200, 16, 3)))
    save_splats(splats, tmp_path / "cloud.ply")
    assert bpy.ops.facemap.import_splats(filepath=str(tmp_path / "cloud.ply")) == {"FINISHED"}
    return splats


def test_a_head_becomes_splats_in_its_place_and_exports_upright(bpy, head, tmp_path):
    assert bpy.ops.facemap.splats(count=1200, show_result=True) == {"FINISHED"}
    made = bpy.data.objects["Head_splats"]
    assert len(made.data.polygons) == 1200 and made.select_get() and head["Head"].hide_get()
    centres = np.array([polygon.center for polygon in made.data.polygons])
    box = np.array(head["Head"].bound_box)
    assert np.allclose([centres.min(axis=0), centres.max(axis=0)], [box.min(axis=0), box.max(axis=0)], atol=0.03)
    assert bpy.ops.facemap.export_splats(filepath=str(tmp_path / "head.spz")) == {"FINISHED"}
    assert facemap_core.landmarks(tmp_path / "head.spz").axes[1, 1] < -0.95
    assert bpy.ops.facemap.splats(count=300) == {"FINISHED"}
    assert len(bpy.data.objects["Head_splats_splats"].data.polygons) == 300


def test_moves_made_in_blender_are_exported_with_the_colours_turned_along(bpy, cloud, tmp_path):
    obj = bpy.data.objects["cloud"]
    obj.rotation_euler, obj.scale, obj.location = (0.3, -0.9, 2.0), (2, 2, 2), (1, 2, 3)
    bpy.ops.object.transform_apply()
    bpy.ops.facemap.export_splats(filepath=str(tmp_path / "moved.ply"))
    to_file = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
    turn = to_file @ Rotation.from_euler("xyz", (0.3, -0.9, 2.0)).as_matrix() @ to_file.T
    before = Camera.orbiting(np.zeros(3), 1.2, 48, 20, 10, distance=4)
    after = Camera(to_file @ (1, 2, 3), before.axes @ turn.T, 2.4, 48, 48, 8)
    moved = SplatView(load_splats(tmp_path / "moved.ply").table, after).image
    assert np.abs(moved - SplatView(cloud.table, before).image).mean() < 1e-4


def test_a_splat_renders_as_a_gaussian_of_its_colour(bpy, tmp_path):
    one = Gaussians.of(np.zeros((1, 3)), np.log([[0.5, 0.2, 0.01]]), np.eye(4)[:1], [1.0], [[[1.5, 0, -1.5]]])
    save_splats(one, tmp_path / "one.ply")
    bpy.ops.facemap.import_splats(filepath=str(tmp_path / "one.ply"))
    bpy.ops.object.camera_add(location=(0, -5, 0), rotation=(np.pi / 2, 0, 0))
    scene = bpy.context.scene
    scene.camera = bpy.context.object
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", 2
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 32, False
    scene.render.resolution_x = scene.render.resolution_y = 32
    scene.render.film_transparent, scene.view_settings.view_transform = True, "Standard"
    scene.render.filepath = str(tmp_path / "one.png")
    bpy.ops.render.render(write_still=True)
    pixels = np.array(Image.open(tmp_path / "one.png")) / 255
    assert np.abs(pixels[..., 3] - SplatView(one.table, Camera.orbiting(np.zeros(3), 1, 32)).image[3]).max() < 0.05
    assert pixels[16, 16, :3] == pytest.approx(one.colours[0], abs=0.02)


def test_refusals(bpy, cloud, select, refused, tmp_path):
    obj, out = bpy.data.objects["cloud"], str(tmp_path / "out.ply")
    assert "only 200 splats" in refused(bpy.ops.facemap.splats, count=201)
    assert "cannot be read" in refused(bpy.ops.facemap.import_splats, filepath=str(tmp_path / "none.ply"))
    assert "No file" in refused(bpy.ops.facemap.export_splats)
    obj.modifiers.new("Triangulate", "TRIANGULATE")
    assert "no longer one card" in refused(bpy.ops.facemap.export_splats, filepath=out)
    select()
    assert "No splats" in refused(bpy.ops.facemap.export_splats, filepath=out)
    assert "selected" in refused(bpy.ops.facemap.splats)
