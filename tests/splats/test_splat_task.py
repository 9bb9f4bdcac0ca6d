import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation
from splat_scenes import random_splats

import facemap_core
from facemap_core import InputError, Mesh
from facemap_core.formats.splats import load_splats, save_splats
from facemap_core.gaussians.appearance import Appearance
from facemap_core.gaussians.clusters import cluster
from facemap_core.gaussians.rasterisers import CpuRasteriser, rasteriser
from facemap_core.gaussians.refine import Effort, refine
from facemap_core.gaussians.views import Stage
from facemap_core.importance.learned import SaliencyModel
from facemap_core.mesh.gaussians import HALF_TURN, Gaussians
from facemap_core.mesh.world import Surface
from facemap_core.render.camera import Camera
from facemap_core.render.splats import SplatView, over_background
from facemap_core.sample.head import sample_head


@pytest.fixture(scope="module")
def head():
    return sample_head(0, texture_size=512)


@pytest.fixture(scope="module")
def face(head):
    return facemap_core.landmarks(head)


@pytest.fixture(scope="module")
def capture(head, face, tmp_path_factory):
    """A file of 8,000 splats, and its face."""
    path = tmp_path_factory.mktemp("splats") / "capture.ply"
    return facemap_core.splats(head, path, count=8000, anchors=face, light="studio")


@pytest.fixture(scope="module")
def small(head, face):
    """1,000 splats in the head's own coordinates, by allocation."""
    kinds = ("saliency", "uniform", "spectral")
    return {kind: facemap_core.splats(head, count=1000, anchors=face, allocation=kind, flip=True) for kind in kinds}


def error(splats, truth, view):
    return np.abs(over_background(SplatView(splats.table, view).image) - over_background(truth)).mean()


def eye_error(splats, head, face):
    view = Camera.orbiting(face.origin, 0.55 * face.size, 200, 7, 3, face.axes)
    view = replace(view, height=32, half_height=view.half_height * 32 / 200)
    return error(splats, Appearance(Surface.of(head)).image(view), view)


def ball(radius=1.0):
    sphere = trimesh.creation.icosphere(3, radius)
    return np.array(sphere.vertices), np.array(sphere.faces)


@pytest.mark.parametrize("count", [1, 2, 77, 499, 500])
@pytest.mark.parametrize("spread", [0, 1])
def test_clusters_are_exactly_as_many_as_asked(count, spread):
    points = spread * np.random.default_rng(0).random((500, 3))
    groups = cluster(points, points[:, :1], np.full(500, 50.0), np.ones(500), count)
    assert np.array_equal(np.unique(groups), np.arange(count))


def test_saliency_puts_splats_on_the_face_and_sharpens_the_eyes(small, head, face):
    assert {len(result.splats) for result in small.values()} == {1000}
    assert small["saliency"].on_face > 2 * small["uniform"].on_face
    assert small["spectral"].on_face != small["uniform"].on_face
    assert eye_error(small["saliency"].splats, head, face) < 0.85 * eye_error(small["uniform"].splats, head, face)


def test_refining_lowers_the_error_and_shows_pupils_at_1000(small, head, face):
    refined = facemap_core.splats(head, count=1000, anchors=face, flip=True, refine=True, steps=150, device="cpu")
    assert (len(refined.splats), refined.refined_on) == (1000, "cpu")
    assert eye_error(refined.splats, head, face) < 0.95 * eye_error(small["saliency"].splats, head, face)
    look = Appearance(Surface.of(head))
    for side in (-0.35, 0.35):
        view = Camera.orbiting(face.to_world(np.array([side, 0.01, 0.09])), 0.12 * face.size, 48, axes=face.axes)
        truth, ours = (
            image[:3, 16:32].mean(axis=0) for image in (look.image(view), SplatView(refined.splats.table, view).image)
        )
        pupil, white = truth < 0.08, truth > 0.78
        assert min(pupil.sum(), white.sum()) > 10
        assert ours[pupil].mean() < 0.25 and ours[white].mean() > 0.65


def test_splats_cover_a_surface_in_its_colour_and_skip_what_is_hidden():
    meshes = [
        Mesh(*ball(radius), corner_data={"color0": np.tile(colour, (642, 1))})
        for radius, colour in ((1.0, (0.2, 0.6, 0.05)), (0.5, (1.0, 0.0, 0.0)))
    ]
    made = facemap_core.splats(meshes, count=600, no_face=True).splats
    assert np.linalg.norm(made.positions, axis=1) == pytest.approx(1, abs=0.15)
    image = SplatView(made.table, Camera.orbiting(np.zeros(3), 0.6, 64, 31, 17)).image
    assert image[3].min() > 0.97
    assert image[:3].mean(axis=(1, 2)) == pytest.approx([0.485, 0.798, 0.248], abs=0.02)


def test_a_mesh_with_no_real_colours_is_lit(head):
    grey = Mesh(*ball(), corner_data={"color0": np.full((642, 3), 0.5)})
    eye = replace(head.meshes[1], points=head.meshes[1].points + np.float32([0, 0, 3]))
    for meshes in ([grey], [Mesh(*ball()), eye]):
        made = facemap_core.splats(meshes, count=300, no_face=True).splats
        assert made.colours[np.abs(np.linalg.norm(made.positions, axis=1) - 1) < 0.1].std() > 0.05


def test_the_learned_map_moves_the_splats_of_a_mesh(small, head, face, monkeypatch):
    gains = np.zeros((5, 256, 256), np.float32)
    gains[..., 128:] = 1  # the subject's left
    monkeypatch.setattr(SaliencyModel, "log_gains", lambda model, chart: gains)
    learned = facemap_core.splats(head, count=1000, anchors=face, flip=True, saliency_map="learned")
    plain, moved = ((face.to_local(made.splats.positions)[:, 0] > 0).mean() for made in (small["saliency"], learned))
    assert plain < 0.55 and moved > 0.6


def test_a_model_comes_out_with_y_down_and_its_face_is_found_again(capture, face, cli):
    found = cli("landmarks", capture.file, "--json").json
    assert found["frame"]["up"][1] < -0.95
    for name, point in found["anchors"].items():
        assert np.linalg.norm(point - face.anchors[name] * HALF_TURN) < 0.12 * face.size, name
        assert np.allclose(capture.face.anchors[name], face.anchors[name] * HALF_TURN)


def test_the_face_is_found_in_a_turned_capture_inside_a_room(capture):
    turn, own, size = Rotation.from_euler("xyz", (50, 140, -70), degrees=True), capture.splats, capture.face.size
    rotations = (turn * Rotation.from_quat(own.rotations[:, [1, 2, 3, 0]])).as_quat()[:, [3, 0, 1, 2]]
    turned = Gaussians.of(turn.apply(own.positions), own.log_scales, rotations, own.logits, own.harmonics)
    room = random_splats(2500)
    room.positions[:] /= np.linalg.norm(room.positions, axis=1, keepdims=True)
    room = room.moved(30 * size, turned.sphere[0] + 5 * size)
    found = facemap_core.landmarks(Gaussians(np.vstack([turned.table, room.table])))
    assert np.linalg.norm(found.anchors["nose_tip"] - turn.apply(capture.face.anchors["nose_tip"])) < 0.12 * size


def test_reducing_beats_keeping_the_most_solid_splats(capture, cli, tmp_path):
    document = cli("splats", capture.file, "-o", tmp_path / "small.ply", "--count", 1500, "--json").json
    reduced, source, view = load_splats(tmp_path / "small.ply"), capture.splats, capture.face.camera(400, 17, 6)
    assert document["count"] == len(reduced) == 1500
    pruned = Gaussians(source.table[np.argsort(-source.opacities * np.exp(source.log_scales).prod(axis=1))[:3000]])
    truth = SplatView(source.table, view).image
    assert error(reduced, truth, view) < min(0.01, 0.5 * error(pruned, truth, view))


def test_reducing_keeps_colour_that_changes_with_the_view():
    source = random_splats(3000, 2)
    source.harmonics[:] = 0
    source.harmonics[:, 3] = (0.8, 0, -0.8)  # blue from one side, red from the other
    reduced = facemap_core.splats(source, count=200, no_face=True).splats
    assert reduced.degree == 2
    for yaw in (90, 270):
        view = Camera.orbiting(np.zeros(3), 0.7, 32, yaw, distance=4)
        ours, theirs = (SplatView(splats.table, view).image.mean(axis=(1, 2)) for splats in (reduced, source))
        assert abs(theirs[0] - theirs[2]) > 0.6
        assert ours == pytest.approx(theirs, abs=0.03)


def test_a_slight_reduction_changes_almost_nothing_and_none_converts(capture):
    source, view = capture.splats, capture.face.camera(400, 17, 6)
    assert np.array_equal(facemap_core.splats(source, count=8000, no_face=True).splats.table, source.table)
    slight = facemap_core.splats(source, count=7800, anchors=capture.face).splats
    assert error(slight, SplatView(source.table, view).image, view) < 0.001


def test_saliency_of_splats(capture, cli, tmp_path):
    assert cli("saliency", capture.file, "-o", tmp_path / "map.ply", "--picture", tmp_path / "map.png").code == 0
    assert np.array_equal(load_splats(tmp_path / "map.ply").table, capture.splats.table)
    values = trimesh.load(tmp_path / "map.ply").metadata["_ply_raw"]["vertex"]["data"]["saliency"]
    local = capture.face.to_local(capture.splats.positions)
    assert values[np.linalg.norm(local - (0, -0.75, 0.3), axis=1) < 0.15].min() > 0.7
    assert values[local[:, 2] < -1.4].max() < 0.25
    assert np.array(Image.open(tmp_path / "map.png"))[:400].std() > 20
    assert cli("saliency", capture.file, "-o", tmp_path / "uv.png").refused(".ply")
    assert cli("saliency", capture.file, "-o", tmp_path / "map.compressed.ply").refused("no room for saliency")


def test_compare_matches_the_way_up_and_the_light(head, face, capture, small):
    result = facemap_core.compare(head, {"many": capture.file}, anchors=face, size=256)
    assert (result.document["others"][0]["count"], result.document["others"][0]["unit"]) == (8000, "splats")
    assert result.errors["many"]["face"]["colour"] < 3
    errors = facemap_core.compare(head, small, anchors=face, size=256).errors
    assert errors["saliency"]["eyes"]["colour"] < errors["uniform"]["eyes"]["colour"]
    same = facemap_core.compare(capture.file, {"same": capture.splats.flipped()}, size=128).errors
    assert same["same"]["whole"]["colour"] < 0.05


def test_mistakes_get_one_line(capture, cli, tmp_path):
    out, before = tmp_path / "out.ply", capture.file.read_bytes()
    assert cli("splats", capture.file, "-o", capture.file, "--count", 9).refused("never overwritten")
    assert capture.file.read_bytes() == before
    assert cli("splats", capture.file, "-o", tmp_path / "out.glb").refused(".ply, .spz")
    assert cli("splats", capture.file, "-o", out, "--count", 0).refused("--count")
    assert cli("splats", capture.file, "-o", out, "--steps", 9).refused("--refine")
    save_splats(random_splats(50), tmp_path / "blob.ply")
    assert cli("splats", tmp_path / "blob.ply", "-o", out, "--count", 9).refused("blob.ply", "no face", "--no-face")
    if rasteriser("auto").name == "cpu":
        assert cli("splats", capture.file, "-o", out, "--count", 9, "--refine", "--device", "cuda").refused("GPU")
    with pytest.raises(InputError, match="past the limit"):
        facemap_core.splats(ball(), count=2_000_000)
    with pytest.raises(InputError, match="no area"):
        facemap_core.splats((np.outer([0, 1, 2], [1, 0, 0]), [[0, 1, 2]]), count=5, no_face=True)
    assert not out.exists()


def test_the_training_loop_gives_the_same_on_torch_tensors():
    torch = pytest.importorskip("torch")

    class OnTensors(CpuRasteriser):
        upload, download = staticmethod(torch.from_numpy), staticmethod(torch.Tensor.numpy)

        def gradient(self, table, cameras, blur, pulls):
            views = [SplatView(table.numpy(), camera, blur=blur) for camera in cameras]
            pulled = pulls(slice(None), torch.from_numpy(np.array([view.image for view in views]))).numpy()
            return torch.from_numpy(sum(view.gradient(pull) for view, pull in zip(views, pulled, strict=True)))

    source = random_splats(200, 1)
    start = Gaussians(source.table[:100])
    task = start, np.ones(100), source, Stage(*source.sphere), Effort(steps=4, pairs=2, views=4, size=32, shown_at=32)
    on_arrays, on_tensors = (refine(*task, backend).table for backend in (CpuRasteriser, OnTensors))
    assert np.abs(on_arrays - start.table).mean() > 0.005
    assert np.abs(on_arrays - on_tensors).mean() < 1e-4


def test_a_gsplat_that_fails_to_compile_leaves_auto_on_the_cpu(tmp_path, monkeypatch):
    torch = pytest.importorskip("torch")
    from facemap_core.gaussians import cuda

    (tmp_path / "gsplat.py").write_text("raise RuntimeError('Error building extension:\\nunsupported GNU version')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", "")
    for name in [name for name in sys.modules if name.startswith("gsplat")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(cuda, "obstacle", cuda.obstacle.__wrapped__)
    assert rasteriser("auto").name == "cpu"
    with pytest.raises(InputError, match="extension: unsupported GNU version; --device cuda needs"):
        rasteriser("cuda")


def test_refining_on_the_cpu_needs_no_torch(tmp_path):
    save_splats(random_splats(50), tmp_path / "blob.ply")
    call = "facemap_core.splats(sys.argv[1], count=1, no_face=True, refine=True, steps=3, device='cpu')"
    script = f"import sys, facemap_core; {call}; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, tmp_path / "blob.ply"], check=True)


def test_real_captures(shared):
    result = facemap_core.splats(shared / "splats/head_20k.ply", count=2000)
    source, view = load_splats(shared / "splats/head_20k.ply"), result.face.camera(400, 17, 6)
    assert 0.08 < result.face.size < 0.11 and result.face.axes[2, 2] > 0.95
    assert error(result.splats, SplatView(source.table, view).image, view) < 0.008
    assert facemap_core.splats(shared / "splats/robot_sh2.ply", count=3000, no_face=True).splats.degree == 2
