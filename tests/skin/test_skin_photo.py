import csv
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageFilter
from scipy.io import savemat
from skin_pictures import atlas, head, photograph

from facemap_core import load, skin
from facemap_core.chromophores.light import find_level
from facemap_core.chromophores.shading import SURFACE, Lighting, fit_shading, harmonics, shade
from facemap_core.chromophores.tone import from_lab, to_lab
from facemap_core.chromophores.unwrap import Unwrapped
from facemap_core.face.picture import find_faces
from facemap_core.image.colour import to_linear, to_srgb
from facemap_core.pipelines.skin_photos import fitted_face

MIDDLE, DARK = 1 / 3, 1.0
TRUE = {
    MIDDLE: to_lab(to_linear(np.array([214, 160, 126]) / 255)),
    DARK: to_lab(to_linear(np.array([78, 52, 42]) / 255)),
}


def saved(folder, name, pixels):
    Image.fromarray(pixels).save(folder / name)
    return folder / name


@pytest.mark.parametrize(("tone", "exposure"), [(MIDDLE, 0.3), (DARK, 1.7)])
def test_dim_light_is_not_taken_for_dark_skin_nor_bright_light_for_pale(tone, exposure):
    result = skin.correct(photograph(tone, exposure))
    before, after = (abs(score.lab[0] - TRUE[tone][0]) for score in (result.before, result.after))
    assert "sclera" in result.reference.cues
    assert after < 0.5 * before
    assert after < 8
    assert np.count_nonzero(result.shift) == 2


def test_a_shadow_over_the_eyes_is_not_taken_for_pale_skin():
    picture = photograph(DARK)
    eyes = find_faces(picture)[0].points[33, 1]
    shadow = np.interp(np.arange(400), (eyes + 15, eyes + 35), (0.5, 1))[:, None, None]
    plain, shaded = (skin.correct(to_srgb(to_linear(picture / 255) * light)).after for light in (1, shadow))
    assert abs(shaded.lab[0] - plain.lab[0]) < 4


def test_a_narrowed_eye_counts_for_less():
    face = fitted_face(photograph(DARK))
    shading = shade(face.maps.normals, fit_shading(face.maps))

    def light(opening, brightness):
        eyes = [replace(eye, opening=opening, white=eye.white * brightness) for eye in face.eyes]
        return np.log(find_level(replace(face, eyes=eyes), shading).measured[1])

    assert abs(light(0.16, 0.5) - light(0.27, 1)) < 0.5 * abs(light(0.27, 0.5) - light(0.27, 1))


@pytest.mark.parametrize("free", ["two", "five"])
@pytest.mark.parametrize("colour", [(200, 135, 90), (240, 202, 182)], ids=["vivid", "without melanin"])
def test_match_reaches_the_lightness_and_hue_of_a_photograph_from_paint(colour, free):
    paint = np.random.default_rng(0).normal(colour, 2, (64, 64, 3)).astype(np.uint8)
    details = skin.match(paint, photograph(DARK), free=free).details
    (found, a, b), (wanted, c, d) = (details[name]["lab"] for name in ("after", "reference"))
    assert abs(found - wanted) < 2.5
    assert abs(np.degrees(np.arctan2(b, a) - np.arctan2(d, c))) < 8


def test_five_free_chromophores_fit_closer():
    two, five = (skin.correct(photograph(MIDDLE, 0.3), free=free) for free in ("two", "five"))
    assert five.after.delta_e < two.after.delta_e < two.before.delta_e


def test_closed_eyes_change_nothing_unless_forced():
    picture = photograph(exposure=0.4, blink=1.0)
    result = skin.correct(picture)
    assert "eyes" in result.reason
    assert np.array_equal(result.albedo, result.reference.coarse)
    source = atlas(head(MIDDLE))
    kept, forced = (skin.match(source, picture, force=force) for force in (False, True))
    assert "eyes" in kept.reason
    assert np.array_equal(kept.albedo, source)
    assert forced.albedo.mean() < source.mean() - 5


def test_a_glint_in_dark_eyes_is_not_taken_for_their_whites():
    picture = photograph(DARK).copy()
    for corners in find_faces(picture)[0].points[[[33, 133], [362, 263]], :2]:
        x, y = corners.mean(axis=0).round().astype(int)
        eye = picture[y - 8 : y + 8, x - 16 : x + 17]
        eye[:] = np.where(eye[..., 2:] > 70, 45, eye // 3)
        eye[8:10, 4:-4] = 130
    assert "no white" in skin.correct(picture).reason


def test_match_gives_a_character_the_photographed_tone():
    result = skin.match(head(MIDDLE), photograph(DARK))
    assert result.details["after"]["group"] == "dark"
    assert abs(skin.edit(result.model).details["before"]["lab"][0] - TRUE[DARK][0]) < 5


def test_the_dichromatic_model_removes_a_highlight():
    y, x = np.mgrid[-1:1:64j, -1:1:64j]
    albedo, shading = np.array([0.2, 0.1, 0.06]), (1 + 0.3 * x[..., None]) * (1.0, 0.9, 0.7)
    photo = (albedo + 0.025 + 0.2 * np.exp(-(x**2 + y**2) / 0.02)[..., None]) * shading
    everywhere = np.ones((64, 64), bool)
    found = Lighting.of(Unwrapped(photo, photo, everywhere, everywhere), shading).remove(photo)
    assert np.abs(found - albedo).max() < 0.005


def test_the_command_writes_a_face(cli, tmp_path):
    photo = saved(tmp_path, "photo.png", photograph(MIDDLE, 0.4))
    document = cli("skin", "correct", photo, "-o", tmp_path / "out", "--json").json
    assert document["changed"]
    assert np.shape(document["light"]) == (9, 3)
    assert Image.open(tmp_path / "out/comparison.png").size == (768, 256)
    (face,) = load(tmp_path / "out/face.glb").meshes
    assert face.materials[0].colour_texture
    assert np.median(face.corner_data["normal"][:, 2]) > 0.5
    assert "ITA" in cli("skin", "correct", photo).out


def test_a_deca_albedo_that_is_too_light_is_corrected(cli, tmp_path):
    photo = saved(tmp_path, "photo.png", photograph(DARK))
    maps = fitted_face(photo).maps
    light = np.outer([0.55, 0.05, 0.05, 0.15, 0, 0.01, 0, 0.02, 0], (1, 0.97, 0.95))
    albedo = np.tile((0.62, 0.45, 0.36), (256, 256, 1))
    shaded = albedo * (harmonics(maps.normals) @ light)
    arrays = {"albedo": albedo, "uv_texture": shaded, "uv_detail_normals": maps.normals}
    arrays["uv_texture_gt"] = np.where(maps.skin[..., None], to_srgb(maps.photo), shaded)
    (tmp_path / "deca/photo").mkdir(parents=True)
    savemat(tmp_path / "deca/photo/photo.mat", {name: np.moveaxis(a, 2, 0).astype("f4") for name, a in arrays.items()})
    result = skin.correct(photo, tmp_path / "out", deca=tmp_path / "deca")
    assert result.reference.light == pytest.approx(light, abs=1e-3)
    assert result.before.delta_l > 15
    assert abs(result.after.lab[0] - TRUE[DARK][0]) < 5
    source = skin.correct(photo, deca=tmp_path / "deca", cues=False)
    assert source.after.delta_e < source.before.delta_e

    savemat(tmp_path / "bare.mat", {"verts": np.zeros((5, 3))})
    assert cli("skin", "correct", photo, "--deca", tmp_path / "bare.mat").refused("bare.mat", "--useTex")
    assert cli("skin", "correct", photo, "--deca", photo).refused("MATLAB")


def test_audit(cli, tmp_path):
    pytest.importorskip("matplotlib")
    for name, picture in {
        "=a.png": photograph(MIDDLE, 0.4),
        "b.JPG": photograph(MIDDLE),
        "c.png": photograph(DARK, 1.7),
    }.items():
        saved(tmp_path, name, picture)
    saved(tmp_path, "wall.png", np.full((64, 64, 3), 128, np.uint8))
    document = cli("skin", "audit", tmp_path, "-o", tmp_path / "out", "--json").json
    assert "no face" in document["skipped"][str(tmp_path / "wall.png")]
    whole = document["groups"]["all"]
    assert whole["faces"] == 3
    assert document["groups"]["dark"]["before"]["too_light"] == 1
    assert abs(whole["after"]["slope"] - 1) < abs(whole["before"]["slope"] - 1)
    assert len(list(csv.DictReader((tmp_path / "out/audit.csv").read_text("utf-8-sig").splitlines()))) == 3
    assert Image.open(tmp_path / "out/audit.png").width > 800
    assert "dark" in cli("skin", "audit", tmp_path / "c.png").out


def test_refusals(cli, tmp_path):
    assert cli("skin", "audit", tmp_path).refused("no pictures")
    pictures = {
        "no face": np.full((64, 64, 3), 128, np.uint8),
        "grey": photograph(MIDDLE)[..., 1],
        "clipped": photograph(MIDDLE, 2.2),
    }
    for cause, pixels in pictures.items():
        assert cli("skin", "correct", saved(tmp_path, "p.png", pixels), "-o", tmp_path / "out").refused("p.png", cause)
    assert not (tmp_path / "out").exists()


def test_one_person_photographed_twice_has_one_tone(shared):
    light, again, dark = (
        skin.correct(shared / f"portraits/london/{n}.jpg").after for n in ("003_03", "003_08", "042_03")
    )
    assert abs(light.ita - again.ita) < 8
    assert dark.group == "dark"
    assert light.ita > 28


# The London Set's own ethnicities, and the L* of such groups in Lu, Xiao, Li and Pointer (2026), table 2.
@pytest.mark.parametrize(
    ("people", "measured"),
    [
        ("025 042 043 044 061 062 082", 39.6),
        ("006 037 038 064", 52.7),
        ("005 024 030", 59.8),
        ("001 003 004 021", 61.2),
    ],
)
def test_real_faces_come_out_as_light_as_skin_is_measured_to_be(shared, people, measured):
    tones = [skin.correct(shared / f"portraits/london/{number}_03.jpg").after.lab for number in people.split()]
    assert to_lab(from_lab(np.array(tones)) + SURFACE)[:, 0].mean() == pytest.approx(measured, abs=5)


def test_a_highlight_on_dark_skin_leaves_no_grey_spot(shared):
    result = skin.correct(shared / "portraits/london/043_03.jpg")
    maps = result.reference.maps
    shining = maps.skin & (result.reference.lighting.specular[..., 0] > 0.3 * maps.photo[..., 0])
    assert np.percentile(to_lab(result.albedo[shining])[:, 2], 2) > 0.4 * result.after.lab[2]


def test_blurred_eyes_do_not_lighten_dark_skin(shared):
    picture = Image.open(shared / "portraits/london/042_03.jpg")
    sharp, soft = (skin.correct(np.asarray(one)) for one in (picture, picture.filter(ImageFilter.GaussianBlur(4))))
    assert not soft.reason
    assert abs(soft.after.lab[0] - sharp.after.lab[0]) < 5
