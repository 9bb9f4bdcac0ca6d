"""`decimate` on heads, through the command."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import facemap_core
from facemap_core.mesh.world import Surface
from facemap_core.render.shading import Renderer

RATIOS = (0.65, 0.16, 0.04, 0.01)


def pixels_of(model, face, pose, *names):
    """How many pixels the materials called `names` fill, in views that the decimator does not use."""
    surface = Surface.of(model, pose)
    wanted = np.array([any(name in material.name for name in names) for material in surface.materials])
    views = [
        Renderer(surface).fragments(face.camera(400, yaw, pitch, 1.1)) for yaw, pitch in ((5, 3), (-33, -6), (55, 7))
    ]
    return sum(int(wanted[surface.face_materials[view.hits[0]]].sum()) for view in views)


def test_a_chain_meets_its_budgets_and_keeps_the_rig(cli, head, head_file, tmp_path, gltf_errors):
    before = head_file.read_bytes()
    lods = cli("decimate", head_file, "-o", tmp_path / "lod.glb", "--ratio", *RATIOS, "--json").json["lods"]
    for number, (lod, ratio) in enumerate(zip(lods, RATIOS, strict=True), 1):
        model, budget = facemap_core.load(tmp_path / f"lod_LOD{number}.glb"), int(ratio * head.triangle_count)
        assert 0.98 * budget <= model.triangle_count == lod["triangles"] <= budget
        for mesh, source in zip(model.meshes, head.meshes, strict=True):
            assert [key.name for key in mesh.shape_keys] == [key.name for key in source.shape_keys]
            assert mesh.name == source.name and mesh.skin is not None
        assert gltf_errors(lod["file"]) == set()
    assert head_file.read_bytes() == before


def test_the_same_input_gives_the_same_bytes_on_any_number_of_cores(cli, head_file, tmp_path, monkeypatch):
    assert cli("decimate", head_file, "-o", tmp_path / "a.glb", "--triangles", 900).code == 0
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    command = [
        sys.executable,
        "-m",
        "facemap_core",
        "decimate",
        head_file,
        "-o",
        tmp_path / "b.glb",
        "--triangles",
        "900",
    ]
    subprocess.run(command, check=True, capture_output=True)
    assert (tmp_path / "a.glb").read_bytes() == (tmp_path / "b.glb").read_bytes()


def test_strength_moves_triangles_to_the_face(head, head_face):
    def on_face(strength):
        (lod,) = facemap_core.decimate(head, triangles=1000, strength=strength, anchors=head_face)
        return (np.linalg.norm(lod.model.meshes[0].points - head_face.centre, axis=1) < head_face.radius).sum()

    assert on_face(0) * 1.2 < on_face(1) < on_face(3)


def test_lids_close_and_teeth_and_lashes_remain(head, head_face):
    (lod,) = facemap_core.decimate(head, triangles=1600, anchors=head_face)
    blink, open_eyes = {"eyeBlinkLeft": 1, "eyeBlinkRight": 1}, pixels_of(head, head_face, {}, "Eyes")
    assert (
        pixels_of(lod.model, head_face, blink, "Eyes")
        <= 1.5 * pixels_of(head, head_face, blink, "Eyes") + 0.005 * open_eyes
    )
    for pose, name in (({}, "Eyes"), ({}, "Lashes"), ({"jawOpen": 1}, "Teeth")):
        assert 0.6 < pixels_of(lod.model, head_face, pose, name) / pixels_of(head, head_face, pose, name) < 1.4, name


def test_progress_runs_to_the_end_and_can_stop_the_work(head, head_face, tmp_path):
    seen = []
    facemap_core.decimate(head, triangles=[2000, 500], progress=lambda stage, done: seen.append(done))
    assert seen == sorted(seen) and seen[-1] == 1 and len(set(seen)) > 20

    def stop(stage, done):
        if done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        facemap_core.decimate(head, tmp_path / "lod.glb", triangles=500, anchors=head_face, progress=stop)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name",
    [
        "lee",
        "nefertiti",
        "study_head1",
        "ict_rigged",
        "avatar_a",
        "formats/lee_normal_mapped",
        "formats/avatar_scaled_binds",
    ],
)
def test_real_heads_meet_their_budgets_and_stay_valid(shared, tmp_path, gltf_errors, name):
    source = shared / "heads" / f"{name}.glb"
    allowed = gltf_errors(source)
    for lod in facemap_core.decimate(source, tmp_path / "lod.glb", ratio=RATIOS):
        assert 0.98 * lod.budget <= facemap_core.load(lod.file).triangle_count <= lod.budget
        assert gltf_errors(lod.file) <= allowed


def test_a_real_rig_keeps_its_eyes_and_teeth_covered(shared):
    source = facemap_core.load(shared / "heads" / "ict_rigged.glb")
    face, (lod,) = facemap_core.landmarks(source), facemap_core.decimate(source, ratio=0.04)
    for pose, names in (({"eyeBlink_L": 1, "eyeBlink_R": 1}, ("Sclera", "Iris")), ({}, ("Teeth",)), ({}, ("Iris",))):
        assert pixels_of(lod.model, face, pose, *names) <= 1.5 * pixels_of(source, face, pose, *names)


@pytest.mark.parametrize(("name", "budget", "worth"), [("lee", 1000, 2.0), ("ict_rigged", 2000, 3.0)])
def test_the_outside_judge_prefers_us(shared, tmp_path, name, budget, worth):
    pytest.importorskip("embreex"), pytest.importorskip("flip_evaluator")
    facemap_core.decimate(shared / "heads" / f"{name}.glb", tmp_path / "lod.glb", triangles=budget)
    score = json.loads(
        subprocess.check_output([sys.executable, "-B", shared / "tools/race.py", name, tmp_path / "lod.glb"])
    )
    assert score["worth"] >= worth and score["rest"] <= 1.35


def test_a_rig_of_bones_alone_keeps_its_teeth(head, head_face):
    bones_only = [replace(mesh, shape_keys=()) for mesh in head.meshes]
    with_poses, without = (
        facemap_core.decimate(bones_only, triangles=2000, poses=poses, anchors=head_face)[0].model.meshes[2]
        for poses in (True, False)
    )
    assert len(with_poses.triangles) > max(100, 2 * len(without.triangles))


def test_a_screen_size_cuts_a_full_body_deeply(shared):
    (lod,) = facemap_core.decimate(shared / "heads" / "avatar_a.glb", screen_size=200)
    assert lod.triangles < 10_000
