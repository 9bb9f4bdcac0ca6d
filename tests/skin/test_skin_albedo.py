import json

import cv2
import numpy as np
import pytest
from PIL import Image
from skin_pictures import atlas, head

from facemap_core import InputError, load, save, skin
from facemap_core.chromophores import networks
from facemap_core.chromophores.map_png import encode_map
from facemap_core.chromophores.tone import delta_e, to_lab
from facemap_core.image.encoded import EncodedImage
from facemap_core.image.texels import encode_texels, to_floats, with_depth
from facemap_core.mesh.material import Material, Texture
from facemap_core.mesh.types import Mesh, Model
from facemap_core.sample.parts import ATLAS

PATCH, HAIR, CLOTH = np.s_[8:88, 8:88], np.s_[104:, :], np.s_[:96, 104:]


@pytest.fixture
def albedo():
    """Skin with pores, above dark hair and beside blue cloth."""
    random = np.random.default_rng(0)
    pixels = np.tile([205.0, 155, 125], (128, 128, 1)) * random.normal(1, 0.02, (128, 128, 1))
    pixels[96:], pixels[:96, 96:] = random.normal((45, 32, 26), 4, (32, 128, 3)), (60, 90, 160)
    return pixels.astype(np.uint8)


@pytest.fixture
def file(albedo, tmp_path):
    Image.fromarray(albedo).save(tmp_path / "albedo.png")
    return tmp_path / "albedo.png"


def lab(pixels):
    return to_lab(to_floats(np.ascontiguousarray(pixels[..., :3]), True))


def test_the_written_maps_give_the_reconstruction(cli, file, albedo, tmp_path):
    document = cli("skin", "maps", file, "-o", tmp_path / "maps", "--json").json
    assert len(document["files"]) == 7
    assert json.loads((tmp_path / "maps/maps.json").read_text())["version"] == 1
    levels = np.dstack([np.array(Image.open(tmp_path / f"maps/{name}.png")) / 65535 for name in networks.NAMES])
    written = lab(np.array(Image.open(tmp_path / "maps/reconstructed.png")))[PATCH]
    assert delta_e(to_lab(networks.reconstruct(levels))[PATCH], written).mean() < 0.15
    assert delta_e(lab(albedo)[PATCH], written).mean() < 0.12


@pytest.mark.parametrize("depth", [np.uint8, np.uint16, np.float32])
def test_an_edit_touches_only_skin_and_keeps_depth_and_alpha(albedo, depth):
    source = with_depth(np.dstack([albedo, np.full((128, 128), 200, np.uint8)]), True, depth)
    assert np.array_equal(skin.edit(source).albedo, source)
    tanned = skin.edit(source, tan=1).albedo
    assert tanned.dtype == depth
    for part in (HAIR, CLOTH, np.s_[..., 3]):
        assert np.array_equal(tanned[part], source[part])
    before, after = lab(source)[PATCH][..., 0].ravel(), lab(tanned)[PATCH][..., 0].ravel()
    assert 4 < (before - after).mean() < 14
    assert np.corrcoef(before, after)[0, 1] > 0.98
    assert 0.8 < after.std() / before.std() < 1.25


def test_the_scalp_between_hairs_leaves_no_pale_rim():
    scalp = np.random.default_rng(0).random((512, 512)) < np.interp(np.arange(512), (250, 266), (1, 0))[:, None]
    source = np.where(scalp[..., None], (205, 155, 125), (45, 32, 26)).astype(np.uint8)
    edited = skin.edit(source, melanin=3).albedo
    assert np.mean(edited[250:260, :, 1][scalp[250:260]]) < edited[100, 100, 1] + 8
    assert np.array_equal(edited[270:], source[270:])


def test_flush_and_pallor_change_redness_and_melanin_doubles(albedo):
    pale, plain, red = (
        lab(skin.edit(albedo, **o).albedo)[PATCH][..., 1].mean() for o in ({"pallor": 1}, {}, {"flush": 1})
    )
    assert pale + 2 < plain < red - 2
    amounts = [skin.maps(pixels).typical["melanin"] for pixels in (albedo, skin.edit(albedo, melanin=1).albedo)]
    assert 1.7 < amounts[1] / amounts[0] < 3  # read afresh, the prior may put more of the colour down to melanin


def test_a_mask_of_any_size_limits_the_edit(albedo):
    mask = np.zeros((64, 64), np.uint8)
    mask[:, :24] = 255
    changed = (skin.edit(albedo, melanin=1, mask=mask).albedo != albedo).any(axis=2)
    assert changed[8:88, 4:40].all()
    assert not changed[:, 52:].any()
    assert not changed[HAIR].any()
    assert (skin.edit(albedo, melanin=2, mask=mask, protect=False).albedo != albedo)[HAIR].any()


def test_painted_maps_come_back(file, albedo, tmp_path):
    levels = skin.maps(file, tmp_path / "maps").levels["melanin"]
    assert np.array_equal(skin.edit(file, maps=tmp_path / "maps").albedo, albedo)
    levels[20:40, 20:40] += 6000
    cv2.imwrite(str(tmp_path / "maps/melanin.png"), np.round(levels / 257).astype(np.uint8))
    darker = lab(albedo)[..., 0] - lab(skin.edit(file, maps=tmp_path / "maps").albedo)[..., 0]
    assert darker[20:40, 20:40].min() > 5
    assert np.count_nonzero(darker) == 400


def test_maps_made_under_a_mask_change_nothing_outside_it(file, albedo, tmp_path):
    skin.maps(file, tmp_path / "maps", mask=np.tile(np.arange(128) < 40, (128, 1)))
    assert np.array_equal(skin.edit(file, maps=tmp_path / "maps").albedo, albedo)


@pytest.mark.parametrize("top", [1, 65536])
def test_flat_and_noisy_maps_are_written_exactly(top, tmp_path):
    levels = np.random.default_rng(0).integers(top, size=(301, 203), dtype=np.uint16)
    (path := tmp_path / "map.png").write_bytes(encode_map(levels))
    assert np.array_equal(np.array(Image.open(path)), levels)
    assert np.array_equal(cv2.imread(str(path), cv2.IMREAD_UNCHANGED), levels)
    assert (path.stat().st_size < 2000) == (top == 1)


def test_skin_on_other_materials_follows_the_face():
    tone = (214, 160, 126)
    clothes, strands = np.full((2, 128, 128, 4), (40, 60, 120, 255), np.uint8)
    clothes[8:32, 8:32, :3], strands[...] = tone, (*tone, 100)
    others = {"body": (strands | np.uint8([0, 0, 0, 255]), "BLEND"), "hands": (clothes, "OPAQUE")}
    meshes = [head().meshes[0]]
    for number, (name, (texels, alpha)) in enumerate((others | {"hair": (strands, "BLEND")}).items()):
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
        texture = Texture(EncodedImage(f"{name}.png", encode_texels(texels)[0]))
        points, triangles = np.c_[0.05 * corners - 0.1, np.full(4, 0.01 * number)], np.array([[0, 1, 2], [0, 2, 3]])
        material = Material(name, colour_texture=texture, alpha=alpha)
        meshes.append(Mesh(points, triangles, corner_data={"uv0": corners}, materials=(material,)))
    model = Model(tuple(meshes))
    changed = {old.name: new.pixels() for old, new in skin.edit(model, melanin=1).images.items()}
    assert "hair.png" not in changed
    assert changed["body.png"][64, 64, 1] == pytest.approx(changed["hands.png"][20, 20, 1], abs=1)
    assert changed["body.png"][64, 64, 1] < tone[1] - 10
    assert np.array_equal(changed["hands.png"][40:], clothes[40:])


def test_a_model_keeps_its_rig_eyes_teeth_and_tongue(cli, tmp_path):
    save(head(), tmp_path / "head.glb")
    arguments = ("--melanin", 2, "-o", tmp_path / "out.glb", "--region", tmp_path / "region.png", "--json")
    document = cli("skin", "edit", tmp_path / "head.glb", *arguments).json
    assert document["after"]["ita"] < document["before"]["ita"] - 15
    result = load(tmp_path / "out.glb")
    assert len(result.meshes[0].shape_keys) == len(head().meshes[0].shape_keys)
    before, after = atlas(head()), atlas(result)
    changed = (before != after).any(axis=2)
    for name in ("eye", "teeth", "tongue"):
        left, top, right, bottom = (round(edge * 512) for edge in ATLAS[name])
        assert not changed[top + 4 : bottom - 4, left + 4 : right - 4].any(), name
    assert changed[:350][before[:350, :, 0] > 190].mean() > 0.98
    assert changed[before[..., 0] < 60].mean() < 0.02
    assert Image.open(tmp_path / "region.png").size == (512, 512)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".exr", ".JPG", ".webp"])
def test_every_format_goes_out_and_in_again(albedo, tmp_path, suffix):
    (tmp_path / "deep.png").write_bytes(encode_texels(with_depth(albedo, True, np.uint16))[0])
    first = skin.edit(tmp_path / "deep.png", tmp_path / f"out{suffix}", tan=1)
    again = skin.edit(tmp_path / f"out{suffix}").albedo
    assert delta_e(lab(first.albedo), lab(again))[PATCH].mean() < (1.2 if again.dtype == np.uint8 else 0.01)


def test_refusals(cli, file, albedo, tmp_path):
    out = tmp_path / "out.png"
    for name, pixels in {"blue": albedo[CLOTH], "grey": albedo[..., 0], "black": 0 * albedo}.items():
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
        assert cli("skin", "edit", tmp_path / f"{name}.png", "-o", out, "--tan", 1).refused(name, "no skin")
        assert cli("skin", "maps", tmp_path / f"{name}.png", "-o", tmp_path / "maps").refused(name, "no skin")
    (tmp_path / "cut.png").write_bytes(file.read_bytes()[:300])
    assert cli("skin", "edit", tmp_path / "cut.png", "-o", out).refused("cut.png", "decoded")
    assert cli("skin", "edit", file, "-o", file).refused("source")
    assert cli("skin", "edit", file, "-o", tmp_path / "out.glb").refused(".png")
    assert cli("skin", "edit", file, "-o", out, "--mask", tmp_path / "black.png").refused("black.png", "white")
    assert cli("skin", "edit", file, "-o", out, "--maps", tmp_path).refused("melanin.png")
    assert cli("skin", "edit", file, "-o", out, "--melanin", 9).refused("--melanin")
    assert not out.exists()
    with pytest.raises(InputError, match="no picture"):
        skin.edit(np.full((4, 4, 3), np.nan))


def test_dark_skin_is_found_in_a_bare_atlas(shared):
    for name in ("avatar_a.glb", "avatars/black_m_3.glb"):
        assert skin.maps(atlas(load(shared / "heads" / name))).typical["melanin"] > 0.04
