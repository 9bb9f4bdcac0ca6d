import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import facemap_core
from facemap_core import Mesh, NoFaceError
from facemap_core.image.codec import encode_picture
from facemap_core.mesh.world import Surface, baked, instances
from facemap_core.render.shading import Renderer


def thrown(model, seed):
    """The model's meshes at a random rotation, scale and place, and the matrix that put them there."""
    random, matrix = np.random.default_rng(seed), np.eye(4)
    size = 10 ** random.uniform(-2, 3)
    matrix[:3, :3], matrix[:3, 3] = (
        Rotation.from_quat(random.normal(size=4)).as_matrix() * size,
        random.normal(size=3) * size,
    )
    return [replace(baked(mesh, i), placements=matrix) for mesh, i in instances(model)], matrix


def error(found, matrix, truth):
    """The mean distance from the true anchors, in outer-eye distances."""
    back = {name: (np.linalg.inv(matrix) @ [*point, 1])[:3] for name, point in found.anchors.items()}
    size = np.linalg.norm(np.subtract(truth["eye_left"], truth["eye_right"]))
    return np.mean([np.linalg.norm(back[name] - point) for name, point in truth.items()]) / size


def test_the_anchors_lie_where_the_mesh_has_its_features(head, head_face):
    anchors, skin, eyes = head_face.anchors, head.meshes[0].points, head.meshes[1].points
    assert np.linalg.norm(anchors["nose_tip"] - skin[skin[:, 2].argmax()]) < 0.008
    assert anchors["eye_left"][:2] == pytest.approx([eyes[:, 0].max(), eyes[:, 1].mean()], abs=0.006)
    assert (np.diag(head_face.axes) > 0.97).all()


@pytest.mark.parametrize("seed", range(6))
def test_any_rotation_and_scale_textured_or_not(head, head_face, seed):
    meshes, matrix = thrown(head, seed)
    if seed % 2:
        meshes = [Mesh(mesh.points, mesh.triangles, placements=matrix) for mesh in meshes[:2]]
    assert error(facemap_core.landmarks(meshes), matrix, head_face.anchors) < 0.05


def test_a_mask_is_not_mistaken_for_its_hollow_side(head, head_face):
    skin = head.meshes[0]
    front = (np.linalg.norm(skin.points - head_face.centre, axis=1) < 1.3 * head_face.radius)[skin.triangles].all(
        axis=1
    )
    face = facemap_core.landmarks((skin.points * (-1, 1, -1), skin.triangles[front]))
    assert face.axes[2, 2] < -0.9


def test_the_document_reads_back(cli, head_file, tmp_path):
    first = cli("landmarks", head_file, "--json")
    (tmp_path / "anchors.json").write_text(first.out)
    assert cli("landmarks", head_file, "--anchors", tmp_path / "anchors.json", "--json").json == first.json
    assert len(first.json["anchors"]) == 8 and set(first.json["frame"]) == {"origin", "left", "up", "forward", "size"}


def test_a_picture_gives_pixels(cli, head, head_face, tmp_path):
    camera = head_face.camera(500, zoom_out=2.5)
    (tmp_path / "face.PNG").write_bytes(encode_picture(Renderer(Surface.of(head)).picture(camera)))
    found = cli("landmarks", tmp_path / "face.PNG", "--json").json["anchors"]
    for name, point in head_face.anchors.items():
        assert found[name] == pytest.approx(camera.project(point[None])[0, :2], abs=7), name


def test_every_real_head_is_found_at_any_rotation(shared):
    files = [*(shared / "heads").glob("*.glb"), *(shared / "heads" / "avatars").glob("*.glb")]
    assert len(files) >= 10
    for seed, file in enumerate(sorted(files)):
        model = facemap_core.load(file)
        meshes, matrix = thrown(model, seed)
        assert error(facemap_core.landmarks(meshes), matrix, facemap_core.landmarks(model).anchors) < 0.04, file.name


@pytest.mark.parametrize("seed", range(3))
def test_anchors_against_the_true_ones(shared, seed):
    truth = json.loads((shared / "heads" / "ict_rigged_anchors.json").read_text())
    meshes, matrix = thrown(facemap_core.load(shared / "heads" / "ict_rigged.glb"), seed)
    assert error(facemap_core.landmarks(meshes), matrix, truth) <= 0.04


@pytest.mark.parametrize("name", ["boot", "spot", "torus"])
def test_other_things_are_not_faces(shared, name):
    with pytest.raises(NoFaceError):
        facemap_core.landmarks(shared / "not-heads" / f"{name}.obj")


def test_a_large_floor_does_not_hide_the_head(head, head_face):
    floor = Mesh([[-40, 0, -40], [40, 0, -40], [0, 0, 40]], [[0, 2, 1]])
    assert error(facemap_core.landmarks([*head.meshes, floor]), np.eye(4), head_face.anchors) < 0.03
