import importlib.util
import json
import subprocess
import sys
import time
from dataclasses import replace
from typing import get_args

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import facemap_core
from facemap_core import InputError, Model
from facemap_core.face.anchors import Face
from facemap_core.image.codec import encode_picture
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.material import Texture
from facemap_core.mesh.world import Surface
from facemap_core.options.stimuli import Distortion
from facemap_core.perception import distortions, studio
from facemap_core.perception.block_compression import block_compressed
from facemap_core.perception.manifest import Manifest

QUICK = {"distortions": "noise", "levels": 6, "size": 128}
needs_blender = pytest.mark.skipif(not importlib.util.find_spec("bpy"), reason="needs the blender extra")


def pixels(path):
    return np.array(Image.open(path)).astype(int)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def make(small_head, anchors, tmp_path):
    def run(name="out", head=small_head, **options):
        return facemap_core.stimuli(head, tmp_path / name, **{"anchors": anchors} | QUICK | options)

    return run


@pytest.fixture(scope="module")
def head_file(small_head, tmp_path_factory):
    facemap_core.save(small_head, path := tmp_path_factory.mktemp("head") / "my head.glb")
    return path


@pytest.mark.parametrize("distortion", get_args(Distortion))
def test_higher_levels_differ_more_from_the_reference(make, distortion, tmp_path, monkeypatch):
    monkeypatch.setattr(distortions, "REFERENCE_SPLATS", 65536)
    levels = (4, 5, 6) if distortion == "splats" else (1, 3, 6)
    made = make(distortions=distortion, levels=levels, size=256, patch_files=False).manifest.heads["head"].stimuli
    errors = [np.abs(pixels(tmp_path / "out" / s.image) - pixels(tmp_path / "out" / s.reference)).mean() for s in made]
    faint, middle, strong = np.reshape(errors, (3, 3)).mean(axis=1)
    assert 0 < faint < middle < strong < 8


def test_the_views_are_framed_from_the_anchors(make, small_head, anchors, tmp_path):
    """The same pictures whatever the units and the turn, with the eyes as far apart as 65 cm and 30° make them."""
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([100 * Rotation.random(random_state=1).as_matrix(), (5, 6, 7)])
    turned = Model(tuple(replace(mesh, placements=matrix) for mesh in small_head.meshes))
    make("a", size=512, patch_files=False)
    make("b", turned, size=512, patch_files=False, anchors={n: matrix[:3] @ [*p, 1] for n, p in anchors.items()})
    seen = {}
    for view in studio.YAWS:
        first, second = (pixels(tmp_path / name / f"head/reference_{view}.png") for name in "ab")
        assert np.abs(first - second).mean() < 0.05
        assert first[0, 0].tolist() == [48] * 3
        seen[view] = facemap_core.landmarks(first.astype(np.uint8)).document()["anchors"]
    eyes = seen["front"]["eye_left"][0] - seen["front"]["eye_right"][0]
    assert eyes == pytest.approx(0.09 / 0.6 / np.tan(np.radians(15)) * 256, rel=0.06)  # they are 5 cm nearer
    assert seen["left"]["nose_tip"][0] < 200 < seen["front"]["nose_tip"][0] < 312 < seen["right"]["nose_tip"][0]


def test_patches_are_cut_from_the_views_and_know_their_place(make, small_head, anchors, read_rows, tmp_path):
    make(size=512)
    folder, surface, face = tmp_path / "out", Surface.of(small_head), Face.from_anchors(anchors)
    rows = read_rows(folder / "head/patches.csv")
    assert len(rows) > 120
    for row in rows[::7]:
        left, top = int(row["left"]), int(row["top"])
        assert left % 32 == top % 32 == 0
        for column, name in (("file", "noise_6_whole"), ("reference", "reference")):
            view = pixels(folder / f"head/{name}_{row['view']}.png")
            assert np.array_equal(pixels(folder / row[column]), view[top : top + 64, left : left + 64])
        weights, triangle = [float(row[f"weight_{corner}"]) for corner in "abc"], int(row["triangle"])
        point = weights @ surface.points[surface.triangles[triangle]]
        assert point == pytest.approx([float(row[axis]) for axis in "xyz"], abs=1e-5)
        assert weights @ surface.uvs[surface.corners[triangle]] == pytest.approx(
            [float(row[a]) for a in "uv"], abs=1e-4
        )
        pixel = studio.cameras(512)[row["view"]].project(studio.to_studio(point[None], face))[0, :2]
        assert pixel == pytest.approx((left + 32.5, top + 32.5), abs=0.05)
    assert len({row["site"] for row in rows}) > 12


def test_a_site_changes_only_its_surroundings_and_fades_out(make, anchors, tmp_path):
    make(distortions="jpeg", sites=["Nose Tip", "whole"], size=512, patch_files=False)
    reference, local, whole = (
        pixels(tmp_path / f"out/head/{name}_front.png") for name in ("reference", "jpeg_6_nose_tip", "jpeg_6_whole")
    )
    tip = studio.to_studio(np.array([anchors["nose_tip"]]), Face.from_anchors(anchors))
    x, y, _ = studio.cameras(512)["front"].project(tip)[0]
    away = np.hypot(*(np.indices((512, 512)) - np.reshape([y, x], (2, 1, 1))))
    assert np.array_equal(local[away > 40], reference[away > 40])
    assert np.array_equal(local[away < 8], whole[away < 8])
    ring = (away > 18) & (away < 26)
    assert 0.05 < np.abs(local - reference)[ring].sum() / np.abs(whole - reference)[ring].sum() < 0.9


def test_every_site_shows_in_every_view(site_stimuli):
    strongest = [s for s in Manifest.read(site_stimuli).heads["head"].stimuli if s.level == 6]
    assert len(strongest) == 19 * 3
    assert all((pixels(site_stimuli / s.image) != pixels(site_stimuli / s.reference)).any() for s in strongest)


def test_a_seed_repeats(make, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        make(name, distortions=["noise", "basis"], seed=seed, patch_files=False)
    a, b, c = (contents(tmp_path / name) for name in "abc")
    assert a == b
    assert all(a[path] != c[path] for path in a if "_6_" in path.name)


def test_block_compression_keeps_to_etc1s():
    picture = cv2.GaussianBlur(np.random.default_rng(0).integers(40, 200, (66, 70, 3), np.uint8), (0, 0), 1)
    result = block_compressed(picture, 16, 16, 0).astype(int)
    blocks = result[:64, :64].reshape(16, 4, 16, 4, 3).swapaxes(1, 2).reshape(-1, 16, 3)
    assert max(len(np.unique(block, axis=0)) for block in blocks) <= 4
    assert not np.ptp(blocks - blocks[..., :1], axis=1).any()  # one hue in a block
    assert np.abs(block_compressed(picture, 512, 512, 0).astype(int) - picture).mean() < np.abs(result - picture).mean()


def test_a_killed_batch_resumes_to_the_same_files(cli, head_file, tmp_path):
    arguments = ["stimuli", str(head_file), "--distortions", "noise", "jpeg", "smooth", "--size", "192", "-o"]
    with subprocess.Popen([sys.executable, "-m", "facemap_core", *arguments, tmp_path / "killed"]) as process:
        while process.poll() is None and len(list(tmp_path.glob("killed/*/*_whole_*.png"))) < 3:
            time.sleep(0.005)
        process.kill()
    resumed = cli(*arguments, tmp_path / "killed", "--json").json
    assert (resumed["heads"], resumed["kept"] + resumed["written"]) == (["my_head"], 54)
    assert min(resumed["kept"], resumed["written"]) >= 3
    assert cli(*arguments, tmp_path / "whole").code == 0
    assert contents(tmp_path / "killed") == contents(tmp_path / "whole")


def test_a_folder_grows_but_never_mixes(make, small_head, anchors, tmp_path):
    make()
    assert len(make(distortions="mip").manifest.heads["head"].stimuli) == 6
    before = contents(tmp_path / "out")
    moved = {name: np.add(point, 0.01) for name, point in anchors.items()}
    for change, words in [
        ({"size": 256}, "size 128"),
        ({"head": Model(small_head.meshes[:1])}, "another head"),
        ({"anchors": moved}, "other anchors"),
    ]:
        with pytest.raises(InputError, match=words):
            make(**change)
    assert contents(tmp_path / "out") == before

    (tmp_path / "mine/head").mkdir(parents=True)
    (tmp_path / "mine/head/reference_front.png").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        make("mine")


def test_a_head_without_a_texture(make, small_head, monkeypatch):
    monkeypatch.setattr("facemap_core.pipelines.stimuli.PAPER", ("smooth", "jpeg"))
    arrays = small_head.meshes[0].points, small_head.meshes[0].triangles
    result = make(head=arrays, distortions=())
    assert (result.written, result.notes) == (3, ("head has no colour texture, so it got no jpeg",))
    with pytest.raises(InputError, match="no colour texture for mip"):
        make(head=arrays, distortions="mip")


def test_bad_input_gets_one_line(cli, head_file, anchors, tmp_path):
    (tmp_path / "anchors.json").write_text(json.dumps(anchors))
    Image.new("RGB", (8, 4)).save(tmp_path / "flat.png")
    for arguments, words in [
        ([tmp_path / "absent.glb"], "absent.glb"),
        (["--sites", "elbow"], "nose_tip"),
        (["--levels", 7], "1 to 6"),
        (["--hdri", tmp_path / "flat.png"], ".hdr"),
        ([head_file, "--anchors", tmp_path / "anchors.json"], "one head"),
    ]:
        assert cli("stimuli", head_file, *arguments, "-o", tmp_path / "out").refused(words)
    assert not (tmp_path / "out").exists()


@needs_blender
def test_cycles_sees_what_the_fast_renderer_sees(make, tmp_path):
    """Under a panorama whose sides differ in colour, so that any mix-up of axes, or a filmic transform, would show."""
    sky = np.full((32, 64, 3), 0.3, np.float32)
    sky[:, 26:38, 0] = sky[4:14, 8:24, 1] = sky[:, :6, 2] = 3
    cv2.imwrite(str(tmp_path / "sky.hdr"), sky)
    for renderer in ("fast", "cycles"):
        make(renderer, renderer=renderer, samples=8, distortions="jpeg", hdri=tmp_path / "sky.hdr")
    for name in ("reference_front", "reference_left", "jpeg_6_whole_right"):
        fast, cycles = (pixels(tmp_path / f"{renderer}/head/{name}.png") for renderer in ("fast", "cycles"))
        head = (fast != 48).any(axis=2)
        assert np.median(np.abs(fast - cycles)[head]) < 6
        assert np.median(cycles[:8]) == 48


@needs_blender
def test_normal_maps_tilt_the_same_way_in_cycles(make, small_head, tmp_path):
    skin, heads = small_head.meshes[0], {}
    for name, normal in {"flat": (128, 128, 255), "right": (150, 128, 253), "up": (128, 150, 253)}.items():
        texture = Texture(EncodedImage("normal.png", encode_picture(np.full((4, 4, 3), normal, np.uint8))))
        heads[name] = replace(skin, materials=(replace(skin.materials[0], normal_texture=texture),))
    changes = {}
    for renderer in ("fast", "cycles"):
        for name, head in heads.items():
            make(renderer, {name: head}, renderer=renderer, samples=8, patch_files=False)
        flat, *tilted = (pixels(tmp_path / renderer / name / "reference_front.png") for name in heads)
        changes[renderer] = [(picture - flat).ravel() for picture in tilted]
    for fast, cycles in zip(*changes.values(), strict=True):
        assert np.corrcoef(fast, cycles)[0, 1] > 0.5


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for Blender is a shell script")
@pytest.mark.parametrize("script", ["echo 'Error: no GPU'", "exec sleep 600"])
def test_a_blender_that_fails_or_is_stopped_leaves_nothing(make, script, tmp_path, monkeypatch):
    def stop_while_rendering(stage, done):
        if "sleep" in script and stage.startswith("Rendering"):
            raise InputError("no GPU, or stopped")

    (tmp_path / "blender").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "blender").chmod(0o700)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("FACEMAP3D_BLENDER", str(tmp_path / "blender"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    with pytest.raises(InputError, match="no GPU"):
        make(renderer="cycles", levels=(1, 2, 3), progress=stop_while_rendering)
    assert [*(tmp_path / "scratch").iterdir(), *tmp_path.rglob("*.png")] == []
