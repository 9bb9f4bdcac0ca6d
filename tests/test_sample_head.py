import numpy as np
import pytest

import facemap_core
from facemap_core.mesh.geometry import area_vectors
from facemap_core.mesh.world import Surface
from facemap_core.render.camera import Camera
from facemap_core.render.shading import Renderer
from facemap_core.sample.head import sample_head
from facemap_core.sample.quads import catmull_clark

FRONT = Camera.orbiting(np.array([0, 0.12, 0.05]), 0.09, 400)


@pytest.fixture(scope="module")
def head():
    return sample_head()


def pixels_of(model, name, **pose):
    surface = Surface.of(model, pose)
    shown = surface.face_materials[Renderer(surface).fragments(FRONT).hits[0]]
    return int(np.sum(shown == [material.name for material in surface.materials].index(name)))


def test_each_level_has_four_times_the_triangles(head):
    assert 30_000 < head.triangle_count < 50_000
    assert 4 * sample_head(0, rigged=False, texture_size=64).triangle_count == head.triangle_count


def test_the_face_is_found_where_it_is(head):
    face = facemap_core.landmarks(head)
    points = head.meshes[0].points
    assert np.linalg.norm(face.anchors["nose_tip"] - points[points[:, 2].argmax()]) < 0.005
    np.testing.assert_allclose(face.axes, np.eye(3), atol=0.15)


def test_a_blink_hides_the_eyes(head):
    assert pixels_of(head, "Eyes", eyeBlinkLeft=1, eyeBlinkRight=1) < 0.02 * pixels_of(head, "Eyes")


def test_teeth_show_only_when_the_jaw_opens_and_the_lower_ones_follow_it(head):
    assert pixels_of(head, "Teeth") < 0.05 * pixels_of(head, "Teeth", jawOpen=1)
    teeth = head.meshes[2]
    drop = next(key.offsets for key in teeth.shape_keys if key.name == "jawOpen")[:, 1]
    on_jaw = teeth.skin.weights[:, 2] > 0.99
    assert on_jaw.mean() == 0.5
    assert drop[on_jaw].max() < -0.005
    assert not drop[~on_jaw].any()


def test_skin_uvs_do_not_fold(head):
    skin = head.meshes[0]
    uvs = np.pad(skin.corner_data["uv0"], ((0, 0), (0, 1)))
    signed = area_vectors(uvs, skin.corners)[:, 2]
    assert abs(signed.sum()) > 0.999 * np.abs(signed).sum() > 0.55


def test_the_rig_survives_saving(head, tmp_path, gltf_errors):
    facemap_core.save(head, tmp_path / "head.glb")
    loaded = facemap_core.load(tmp_path / "head.glb")
    tree = loaded.document.document.tree
    assert [tree["nodes"][joint]["name"] for joint in tree["skins"][0]["joints"]] == [
        "neck",
        "head",
        "jaw",
        "eye.L",
        "eye.R",
    ]
    assert len({key.name for mesh in loaded.meshes for key in mesh.shape_keys}) == 52
    for mesh in loaded.meshes:
        np.testing.assert_allclose(mesh.skin.matrices, np.tile(np.eye(4), (5, 1, 1)), atol=1e-6)
    assert gltf_errors(tmp_path / "head.glb") == set()


def test_tone_darkens_the_skin():
    light, dark = (sample_head(0, tone=tone, texture_size=64, rigged=False) for tone in (0, 1))
    means = [
        model.meshes[0].materials[0].colour_texture.image.pixels()[24:44, 24:40, :3].mean() for model in (light, dark)
    ]
    assert means[0] > 2 * means[1]


def test_subdividing_a_cube_gives_the_textbook_points():
    cube = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)
    faces = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
    finer = np.sort(np.abs(catmull_clark(faces, 8)[0] @ cube), axis=1)
    np.testing.assert_allclose(finer, [[5 / 9] * 3] * 8 + [[0, 0.75, 0.75]] * 12 + [[0, 0, 1]] * 6, atol=1e-6)
