import io
import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import facemap_core
from facemap_core import Material, Mesh, Model
from facemap_core.face.anchors import NAMES, TYPICAL, Face
from facemap_core.image.codec import EncodedImage, encode_picture
from facemap_core.importance.chart import SIZE, Chart, chart_places
from facemap_core.importance.learned import SHIPPED, SaliencyModel
from facemap_core.importance.spread import FLOOR
from facemap_core.mesh.geometry import point_normals
from facemap_core.mesh.world import Surface
from facemap_core.render.raster import rasterise_uvs
from facemap_core.sample.head import sample_head


@cache
def skin(tone=0.35):
    return sample_head(0, tone=tone, rigged=False).meshes[0]


@pytest.fixture(scope="module")
def face():
    return facemap_core.landmarks(sample_head(0, texture_size=256, rigged=False))


@pytest.fixture(scope="module")
def files(tmp_path_factory, face):
    folder = tmp_path_factory.mktemp("learned")
    facemap_core.save(Model((skin(),)), folder / "head.glb")
    (folder / "anchors.json").write_text(json.dumps(face.document()))
    return folder / "head.glb", "--anchors", folder / "anchors.json"


def learned(source, face, **options):
    return facemap_core.saliency(source, anchors=face, saliency_map="learned", **options).values[0]


def test_a_spheres_chart_has_its_curvature_with_either_winding():
    import trimesh

    ball = trimesh.creation.icosphere(4, radius=0.8)
    face = Face({name: np.array(TYPICAL[name]) for name in NAMES})
    for triangles in (ball.faces, ball.faces[:, ::-1]):
        chart = Chart.of(Surface.of(Model((Mesh(ball.vertices + np.array([0, -0.3, -0.5]), triangles),))), face)
        curvature, lightness, covered = chart.features[:, 100:-100, 100:-100]
        assert np.median(4 * np.sinh(2 * curvature)) == pytest.approx(1 / 0.8, rel=0.02)
        assert covered.all() and not lightness.any()


def test_the_chart_shows_the_texture_where_the_anchors_say(face):
    chart = Chart.of(Surface.of(Model((skin(),))), face)
    brow, cheek = chart_places(face.to_world(np.array([(0.35, 0.21, 0.15), (0.45, -0.35, 0.1)])), face)[0] * SIZE

    def darkest(place):
        x, y = place.astype(int)
        return chart.features[1, y - 8 : y + 8, x - 8 : x + 8].min()

    assert brow[0] > SIZE / 2 and brow[1] < cheek[1]
    assert darkest(brow) < darkest(cheek) - 0.15


def test_the_map_ignores_placement_units_and_uv_layout(face):
    mesh, turn = skin(), Rotation.from_rotvec([1, 2, 0.5]).as_matrix() * 100
    (material,) = mesh.materials
    flipped = EncodedImage("flipped.png", encode_picture(material.colour_texture.image.pixels().transpose(1, 0, 2)))
    other = replace(
        mesh,
        points=mesh.points @ turn.T + 7,
        corner_data={"uv0": mesh.corner_data["uv0"][:, ::-1]},
        materials=(material.with_textures(lambda texture: replace(texture, image=flipped)),),
    )
    moved = Face({name: turn @ point + 7 for name, point in face.anchors.items()})
    assert np.abs(learned(other, moved) - learned(mesh, face)).max() < 0.02


def test_a_bare_mesh_gets_a_map_near_the_interpolated_one(face):
    arrays = skin().points, skin().triangles
    values, plain = learned(arrays, face), facemap_core.saliency(arrays, anchors=face).values[0]
    assert (values.min(), values.max()) == pytest.approx((FLOOR, plain.max()))
    assert np.corrcoef(values, plain)[0, 1] > 0.97


def test_wrinkles_warm_their_own_cheek_on_a_bare_mesh(face):
    mesh = sample_head(1, texture_size=256, rigged=False).meshes[0]
    local = face.to_local(mesh.points)
    left, right = (np.linalg.norm(local - (x, -0.5, 0.05), axis=1) < 0.25 for x in (0.5, -0.5))
    folds = 0.0008 * left * np.sin(local[:, 1] * 45)
    wrinkled = mesh.points + folds[:, None] * point_normals(mesh.points, mesh.triangles)
    after, before = (learned((points, mesh.triangles), face, kind="geometry") for points in (wrinkled, mesh.points))
    assert (after / before)[left].mean() > 1.01 * (after / before)[right].mean()
    assert np.abs(after - before).max() > 0.02


def test_freckles_warm_their_own_cheek(face):
    mesh = skin()
    (material,) = mesh.materials
    pixels = material.colour_texture.image.pixels()
    left, right = (np.linalg.norm(face.to_local(mesh.points) - (x, -0.5, 0.05), axis=1) < 0.2 for x in (0.5, -0.5))
    cheek = rasterise_uvs(mesh.corner_data["uv0"], mesh.corners[left[mesh.triangles].any(axis=1)], 1024, 1024).covered
    spots = np.kron(np.random.default_rng(0).random((256, 256)) < 0.2, np.ones((4, 4), bool))
    pixels[cheek & spots, :3] = pixels[cheek & spots, :3] * 0.65
    image = EncodedImage("freckled.png", encode_picture(pixels))
    freckled = replace(mesh, materials=(material.with_textures(lambda texture: replace(texture, image=image)),))
    rise = learned(freckled, face, kind="texture") / learned(mesh, face, kind="texture")
    assert rise[left].mean() > 1.08 * rise[right].mean()


def test_dark_and_light_skin_get_nearly_the_same_map(face):
    light, dark = learned(skin(0), face), learned(skin(1), face)
    assert dark.mean() == pytest.approx(light.mean(), rel=0.08)
    assert np.corrcoef(light, dark)[0, 1] > 0.98


def test_a_head_that_the_chart_misses_keeps_the_interpolated_map():
    face = Face({name: np.array(TYPICAL[name]) for name in NAMES})
    card = Mesh([(0, 0, 0.2), (9, 0, 0), (0, 9, 0)], [(0, 1, 2)], materials=(Material(),))
    assert learned(card, face) == pytest.approx(facemap_core.saliency(card, anchors=face).values[0])


def test_the_command_needs_no_torch_and_agrees_with_python(files, face, tmp_path):
    script = "import sys; sys.modules.update(torch=None, onnx=None); from facemap_core.cli.main import run; run()"
    command = [sys.executable, "-c", script, "saliency", *files, "-o", tmp_path / "map.ply", "--map", "learned"]
    subprocess.run(command, check=True)
    written = facemap_core.load(tmp_path / "map.ply").meshes[0].point_data["saliency"]
    assert np.unique(written.round(4))[[0, -1]] == pytest.approx([FLOOR, learned(files[0], face).max()], abs=1e-4)
    assert written.mean() == pytest.approx(learned(files[0], face).mean(), rel=0.05)


def test_the_shipped_model_is_small_and_beat_the_interpolated_map_on_unseen_identities():
    record = SaliencyModel.read().training
    held_out, bare = (record["validation"][name] for name in ("held_out", "held_out_bare"))
    *_, earlier, _, last = record["held_out_rmse_by_epoch"].values()
    assert SHIPPED.stat().st_size <= 16e6
    assert held_out["learned"]["rmse"] < 0.8 * held_out["interpolated"]["rmse"]
    assert bare["learned"]["rmse"] < bare["interpolated"]["rmse"]
    assert last == pytest.approx(earlier, rel=0.03)  # the training had settled


def archive(card, network=b"no network"):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as files:
        files.writestr("model.json", json.dumps(card))
        files.writestr("network.onnx", network)
    return stream.getvalue()


def card(**sites):
    return {"version": 1, "scores": dict.fromkeys(("geometry", "texture", "overall"), sites)}


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: b"", "empty"),
        (lambda: b"weights", "no saliency model"),
        (lambda: SHIPPED.read_bytes()[:100_000], "damaged"),
        (lambda: archive([1]), "damaged"),
        (lambda: archive({"version": 2}), "version 2"),
        (lambda: archive(card(elbow=1)), "damaged"),
        (lambda: archive(card(eye=float("nan"))), "damaged"),
        (lambda: archive(card(eye=1), bytes(65 * 2**20)), "64 MiB"),
        (lambda: archive(card(eye=1)), "does not give a saliency map"),
    ],
)
def test_a_bad_model_is_refused_in_one_line(cli, files, tmp_path, make, words):
    (tmp_path / "bad.zip").write_bytes(make())
    assert cli("saliency", *files, "-o", tmp_path / "map.ply", "--model", tmp_path / "bad.zip").refused(
        "bad.zip", words
    )
    assert not (tmp_path / "map.ply").exists()


def test_contradictions_are_refused(cli, files, tmp_path):
    common = files[0], "-o", tmp_path / "out.glb", "--model", SHIPPED
    assert cli("saliency", *common, "--map", "interpolated").refused("--model", "--map")
    assert cli("decimate", *common, "--ratio", 0.5, "--no-face").refused("--model", "--no-face")
