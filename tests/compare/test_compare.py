import json
from dataclasses import replace

import numpy as np
import pytest

import facemap_core
from facemap_core import InputError, Material, Mesh, compare
from facemap_core.face.regions import ELSEWHERE, REGIONS, region_of
from facemap_core.image.codec import encode_picture
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.expressions import parse_poses, telling_poses
from facemap_core.mesh.material import Texture
from facemap_core.sample.head import sample_head

SQUARE = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)], float), np.array([(0, 1, 2), (0, 2, 3)])


@pytest.fixture(scope="module")
def head():
    return sample_head(0, texture_size=256)


@pytest.fixture(scope="module")
def face(head):
    return facemap_core.landmarks(head)


@pytest.fixture
def square(tmp_path):
    facemap_core.save(facemap_core.Model((Mesh(*SQUARE),)), tmp_path / "square.glb")
    return tmp_path / "square.glb"


def whole(source, other):
    return compare(source, other, no_face=True, size=256).errors["model 1"]["whole"]


def test_a_model_does_not_differ_from_itself(head, face):
    errors = compare(head, {"same": head}, anchors=face, size=96).errors["same"]
    assert list(errors) == ["face", *REGIONS, "elsewhere", "whole"]
    assert {value for region in errors.values() for value in region.values()} == {0}


def test_distance_is_along_the_normal_from_every_view():
    errors = whole(SQUARE, (SQUARE[0] + (0, 0, 0.01), SQUARE[1]))
    assert errors["distance"] == pytest.approx(0.01, rel=0.01)
    assert errors["normal"] == 0


def test_the_angle_between_normals_is_in_degrees():
    tilted = np.tile([np.sin(np.radians(20)), 0, np.cos(np.radians(20))], (4, 1))
    errors = whole(SQUARE, Mesh(*SQUARE, corner_data={"normal": tilted}))
    assert (errors["normal"], errors["distance"]) == (pytest.approx(20, abs=0.01), 0)


def test_a_hole_counts_as_outline():
    assert whole(SQUARE, (SQUARE[0], SQUARE[1][:1]))["outline"] == pytest.approx(50, abs=1)


def test_damage_shows_in_its_own_region(head, face):
    skin = head.meshes[0]
    bump = np.exp(-((np.linalg.norm(skin.points - face.anchors["nose_tip"], axis=1) / 0.006) ** 2))
    damaged = replace(
        head, meshes=(replace(skin, points=skin.points + bump[:, None] * (0, 0, 0.003)), *head.meshes[1:])
    )
    errors = compare(head, damaged, anchors=face, size=160).errors["model 1"]
    assert errors["nose"]["distance"] > 20 * max(errors[name]["distance"] for name in REGIONS if name != "nose")


def test_a_lost_shape_key_shows_in_its_pose_and_is_named(head, face):
    meshes = [replace(m, shape_keys=tuple(k for k in m.shape_keys if k.name != "eyeBlinkLeft")) for m in head.meshes]
    (other,) = compare(head, [meshes], anchors=face, size=160).document["others"]
    assert other["missing_keys"] == ["eyeBlinkLeft"]
    assert {pose: errors["eyes"]["colour"] > 1 for pose, errors in other["poses"].items()} == {
        "Rest": False,
        "Blink": True,
        "Smile": False,
        "Jaw open": False,
    }


def test_regions_hold_their_parts(head, face):
    anchors = {"eye_left": "eyes", "nose_tip": "nose", "mouth_right": "mouth", "chin": "chin", "forehead": "forehead"}
    assert {name: REGIONS[region_of(face.anchors[name][None], face)[0]] for name in anchors} == anchors
    assert set(region_of(head.meshes[4].points, face)) == {REGIONS.index("eyes")}
    skin = head.meshes[0].points
    assert set(region_of(skin[(skin[:, 2] < 0.02) | (skin[:, 1] < 0.02)], face)) == {ELSEWHERE}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Blink", "Blink_L", "Blink_R"], ["Blink"]),
        (["eyeBlink.L", "eyeBlink.R"], ["eyeBlink.L", "eyeBlink.R"]),
        (["Fcl_EYE_Close_R", "Fcl_EYE_Close_L", "Fcl_EYE_Close"], ["Fcl_EYE_Close_R", "Fcl_EYE_Close_L"]),
        (["AK_09_EyeBlinkLeft", "AK_10_EyeBlinkRight", "AU_45_Blink"], ["AK_09_EyeBlinkLeft", "AK_10_EyeBlinkRight"]),
        (["teeth.t_MouthOpen", "face.MouthOpen"], ["teeth.t_MouthOpen", "face.MouthOpen"]),
        (["key0", "key1"], ["key0"]),
    ],
)
def test_poses_come_from_the_names_of_keys(names, expected):
    assert list(next(iter(telling_poses(names).values()))) == expected


def test_poses_as_people_type_them():
    poses = parse_poses(["JAWOPEN = .5, a=b", "x+y"], ["jawOpen", "a=b", "x+y"])
    assert list(poses.values()) == [{"jawOpen": 0.5, "a=b": 1}, {"x+y": 1}]
    with pytest.raises(InputError, match=r"no shape key 'jaw'.*jawOpen"):
        parse_poses(["jaw"], ["jawOpen"])


def test_the_command_with_anchors_and_a_pose(cli, head, face, tmp_path):
    files = [tmp_path / folder / "head.glb" for folder in "ab"]
    for file in files:
        facemap_core.save(head, file)
    (tmp_path / "anchors.json").write_text(json.dumps(face.document()))
    flags = ["--anchors", tmp_path / "anchors.json", "--pose", "jawopen=0.5", "--size", 64, "--json"]
    document = cli("compare", *files, "-o", tmp_path / "report.html", *flags).json
    assert document["poses"] == {"Rest": {}, "jawopen=0.5": {"jawOpen": 0.5}}
    assert [document["source"]["name"], document["others"][0]["name"]] == ["a/head.glb", "b/head.glb"]
    assert (tmp_path / "report.html").read_text("utf-8").startswith("<!doctype html>")


def test_bad_input_gets_one_line_and_no_report(cli, square, tmp_path):
    report = tmp_path / "report.html"
    facemap_core.save(facemap_core.Model((Mesh(SQUARE[0] * 100, SQUARE[1]),)), tmp_path / "centimetres.glb")
    assert cli("compare", square, square, "-o", report).refused("square.glb", "--anchors", "use --no-face")
    assert cli("compare", square, tmp_path / "centimetres.glb", "-o", report).refused("centimetres.glb", "units")
    assert cli("compare", square, tmp_path / "none.glb", "-o", report).refused("none.glb", "cannot be read")
    assert cli("compare", square, square, "-o", square).refused(".html")
    assert cli("compare", square, square, "-o", report, "--pose", "smile").refused("no shape key")
    assert cli("compare", square, *[square] * 17, "-o", report).refused("1 to 16")
    assert not report.exists()


def test_the_same_input_gives_the_same_page():
    red = Mesh(*SQUARE, materials=(Material(colour=(1, 0, 0, 1)),))
    assert len({compare(SQUARE, red, no_face=True, size=64).html for _ in range(2)}) == 1


def test_a_normal_map_shades_like_the_normals_that_it_stands_for():
    tilt = np.array([0.36, 0.48, 0.8])
    pixels = np.tile(np.rint(127.5 * (tilt + 1)).astype(np.uint8), (4, 4, 1))
    material = Material(normal_texture=Texture(EncodedImage("normals.png", encode_picture(pixels))))
    mapped = Mesh(*SQUARE, corner_data={"uv0": SQUARE[0][:, :2] * (0.5, -0.5) + 0.5}, materials=(material,))
    assert whole(mapped, Mesh(*SQUARE, corner_data={"normal": np.tile(tilt, (4, 1))}))["normal"] < 0.5
