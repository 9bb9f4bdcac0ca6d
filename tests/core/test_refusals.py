"""Bad input gets one line and exit code 2, and nothing is written."""

import json

import numpy as np
import pytest
import trimesh

import facemap_core


@pytest.fixture
def ball(tmp_path):
    trimesh.creation.icosphere(2).export(tmp_path / "ball.obj")
    return tmp_path / "ball.obj"


def test_no_face_offers_both_ways_out(cli, ball, tmp_path):
    assert cli("decimate", ball, "-o", tmp_path / "a.obj", "--ratio", 0.5).refused("ball.obj", "--anchors", "--no-face")
    assert not (tmp_path / "a.obj").exists()
    assert cli("decimate", ball, "-o", tmp_path / "a.obj", "--ratio", 0.5, "--no-face").code == 0


@pytest.mark.parametrize("suffix", [".glb", ".gltf", ".vrm", ".obj", ".ply", ".stl"])
@pytest.mark.parametrize("content", [b"", b"hello\n", bytes(range(256)), b"[]", b'{"asset": {"version": "2.0"}}'])
def test_files_that_hold_no_model(cli, tmp_path, suffix, content):
    (source := tmp_path / f"bad{suffix}").write_bytes(content)
    assert cli("decimate", source, "-o", tmp_path / "out.glb", "--ratio", 0.5).refused(source.name, ";")


@pytest.mark.parametrize("suffix", [".glb", ".gltf", ".ply", ".stl"])
@pytest.mark.parametrize("share", [0.001, 0.5, 0.99])
def test_truncated_files(cli, ball, tmp_path, suffix, share):
    facemap_core.save(facemap_core.load(ball), source := tmp_path / f"cut{suffix}")
    source.write_bytes(source.read_bytes()[: int(share * source.stat().st_size) + 1])
    assert cli("landmarks", source).refused(source.name, "again")


def test_an_obj_cut_in_the_middle_of_a_face(cli, ball):
    ball.write_text(ball.read_text().rstrip().rpartition(" ")[0])
    assert cli("landmarks", ball).refused("ball.obj", "again")


def test_nan_positions(cli, tmp_path):
    (source := tmp_path / "nan.obj").write_text("v 0 0 0\nv 1 0 0\nv nan 1 0\nf 1 2 3\n")
    assert cli("landmarks", source).refused("nan.obj", "NaN")
    with pytest.raises(facemap_core.InputError, match="NaN"):
        facemap_core.decimate((np.full((3, 3), np.inf), [[0, 1, 2]]), ratio=1)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--triangles 0", "at least 1"),
        ("--triangles -5", "at least 1"),
        ("--triangles 1.5", "--triangles"),
        ("--triangles 9999", "only 320"),
        ("--ratio 0", "--ratio"),
        ("--ratio 50", "--ratio"),
        ("--ratio nan", "--ratio"),
        ("--ratio 0.0001", "--ratio"),
        ("--ratio 0.5 --triangles 9", "exactly one"),
        ("", "exactly one"),
        ("--ratio 0.5 --strength 9", "from 0 to 3"),
        ("--ratio 0.5 --frobnicate", "--help"),
    ],
)
def test_bad_options(cli, ball, tmp_path, flags, words):
    assert cli("decimate", ball, "-o", tmp_path / "out.obj", "--no-face", *flags.split()).refused(words)


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("ball.obj", "source"),
        ("link.obj", "source"),
        ("ball.obj/a.obj", "cannot be written"),
        ("a.txt", ".glb"),
        ("a.vrm", "VRM"),
    ],
)
def test_bad_outputs(cli, ball, tmp_path, output, words):
    before = ball.read_bytes()
    (tmp_path / "link.obj").hardlink_to(ball)
    assert cli("decimate", ball, "-o", tmp_path / output, "--ratio", 0.5, "--no-face").refused(words)
    assert ball.read_bytes() == before and len(list(tmp_path.iterdir())) == 2


def test_a_chain_with_one_impossible_budget_writes_nothing(cli, ball, tmp_path):
    assert cli("decimate", ball, "-o", tmp_path / "a.glb", "--triangles", 100, 2, "--no-face").refused("cannot reach")
    assert list(tmp_path.iterdir()) == [ball]


CORNERS = {
    "eye_left": [0.4, 0.3, 0.9],
    "eye_right": [-0.4, 0.3, 0.9],
    "mouth_left": [0.2, -0.3, 0.9],
    "mouth_right": [-0.2, -0.3, 0.9],
}


@pytest.mark.parametrize(
    ("anchors", "words"),
    [
        ("{", "not JSON"),
        ([], "no anchors"),
        ({"anchors": {"eye_left": [0, 0, 0]}}, "missing"),
        ({"anchors": CORNERS | {"ear": [0, 0, 0]}}, "'ear'"),
        ({"anchors": CORNERS | {"chin": [0, 1]}}, "three finite numbers"),
        ({"anchors": dict.fromkeys(CORNERS, (1, 1, 1))}, "one line"),
        ({"anchors": {name: [x + 99, y, z] for name, (x, y, z) in CORNERS.items()}}, "nowhere near"),
        ({"anchors": CORNERS, "version": 2}, "version 2"),
    ],
)
def test_bad_anchors(cli, ball, tmp_path, anchors, words):
    (tmp_path / "a.json").write_text(anchors if isinstance(anchors, str) else json.dumps(anchors))
    assert cli("landmarks", ball, "--anchors", tmp_path / "a.json").refused(words)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_four_anchors_typed_by_hand_are_enough(cli, ball, tmp_path, encoding):
    typed = {name.replace("_", " ").title(): point for name, point in CORNERS.items()}
    (tmp_path / "a.json").write_text(json.dumps({"anchors": typed}), encoding)
    found = cli("landmarks", ball, "--anchors", tmp_path / "a.json", "--json").json["anchors"]
    assert len(found) == 8 and found["eye_left"] == CORNERS["eye_left"] and found["chin"][1] < -0.3
