import json
from dataclasses import replace

import numpy as np
import pytest
from texture_shapes import (
    FACE,
    degrees_between,
    grain,
    painted,
    shading_normals,
    sheet,
    shown,
    texture_of,
    waves,
)

import facemap_core
from facemap_core import Material, Model, texture
from facemap_core.image.dither import dithered
from facemap_core.image.texels import decode_texels, encode_texels
from facemap_core.sample.head import sample_head
from facemap_core.texturing.charts import signed_areas
from facemap_core.texturing.coverage import covered
from facemap_core.texturing.packing import gutter, pack


def uvs_of(mesh):
    return mesh.corner_data["uv0"][mesh.corners]


def worst_change(old, new):
    pairs = zip(old.materials[0].textures, new.materials[0].textures, strict=True)
    return max(np.abs(shown(old, a) - shown(new, b)).max() for a, b in pairs)


def test_the_face_gets_more_texels_and_less_error():
    source = sheet(48, material=painted(grain()))
    on_face = np.linalg.norm(source.points[source.triangles].mean(axis=1) - (0.5, 0.55, 0), axis=1) < 0.1
    ours, even = (texture(source, size=64, **options).model.meshes[0] for options in (FACE, {"no_face": True}))
    areas = signed_areas(uvs_of(ours)) / signed_areas(uvs_of(source))
    assert areas[on_face].mean() > 3 and areas.min() > 0
    truth = shown(source, source.materials[0].colour_texture)
    errors = [np.abs(shown(mesh, mesh.materials[0].colour_texture) - truth)[on_face].mean() for mesh in (ours, even)]
    assert errors[0] < 0.8 * errors[1]


def test_hidden_surface_gives_up_its_texels():
    material = painted(grain())
    front, back = (sheet(8, lambda x, y, z=z: z + 0 * x, lambda uv: uv * (0.3, 1), material) for z in (1e-3, -1e-3))
    back = replace(back, corner_data=back.corner_data | {"uv0": back.corner_data["uv0"] + (0.35, 0)})
    inner = sheet(8, uv=lambda uv: uv * (0.3, 1) + (0.7, 0), material=material)
    areas = [
        np.abs(signed_areas(uvs_of(m))).sum() for m in texture([front, back, inner], size=64, no_face=True).model.meshes
    ]
    assert areas[2] < 0.3 * min(areas[:2])


def test_colour_is_averaged_in_linear_light_and_data_as_it_is():
    checks = (np.indices((256, 256)).sum(axis=0) % 2 * 255).astype(np.uint8)
    material = painted(checks, other_textures=(texture_of(checks, "rough", role="data"),))
    colour, data = (decode_texels(new.image) for new in texture(sheet(material=material), size=32, **FACE).images)
    assert np.median(colour) == pytest.approx(188, abs=2) and np.median(data) == pytest.approx(128, abs=2)


def test_alpha_survives_and_clear_texels_do_not_tint_the_rest():
    texels = np.zeros((256, 256, 4), np.uint8)
    texels[:] = (0, 255, 0, 0)
    texels[:, :100] = (255, 0, 0, 255)
    result = decode_texels(texture(sheet(material=painted(texels, alpha="BLEND")), size=32, **FACE).images[0].image)
    assert {0, 255} <= set(result[..., 3].ravel()) and result[result[..., 3] > 30, 1].max() < 30


@pytest.mark.parametrize("uv", [lambda uv: uv, lambda uv: uv * (-1, 1) + (1, 0), lambda uv: uv[:, ::-1] * (1, 0.5)])
def test_normal_maps_are_turned_with_the_uvs(uv):
    leaning = texture_of(np.full((256, 256, 3), (200, 90, 225), np.uint8))
    source = sheet(48, uv=uv, material=painted(grain(), normal_texture=leaning))
    (mesh,) = texture(source, size=128, **FACE).model.meshes
    uncorrected = replace(mesh, materials=source.materials)
    right, wrong = (
        degrees_between(shading_normals(one), shading_normals(source)).mean() for one in (mesh, uncorrected)
    )
    assert right < 1 and wrong > 4 * right


def test_mirrored_halves_still_share_their_texels():
    source = sheet(32, uv=lambda uv: np.c_[np.abs(2 * uv[:, 0] - 1), uv[:, 1]], material=painted(waves()))
    (mesh,) = texture(source, size=128, **FACE).model.meshes
    assert np.abs(signed_areas(uvs_of(mesh))).sum() > 1.5 and worst_change(source, mesh) < 0.04


def test_coarse_and_fine_islands_on_the_same_texels_both_look_right():
    material = painted(waves())
    sources = sheet(32, material=material), sheet(2, uv=lambda uv: 0.2 + 0.7 * uv, material=material, shift=1.5)
    for old, new in zip(sources, texture(sources, size=128, **FACE).model.meshes, strict=True):
        assert worst_change(old, new) < 0.04


def test_the_source_s_gutter_does_not_bleed_in():
    texels = np.zeros((256, 256, 3), np.uint8)
    texels[32:96, 32:96], texels[32:96, 98:162] = (255, 0, 0), (0, 0, 255)
    material = painted(texels)
    sources = [
        sheet(16, uv=lambda uv, x=x: (uv * 64 + (x, 32)) / 256, material=material, shift=x // 90) for x in (32, 98)
    ]
    for mesh, colour in zip(texture(sources, size=32, **FACE).model.meshes, np.eye(3)[::2], strict=True):
        assert np.abs(shown(mesh, mesh.materials[0].colour_texture) - colour).max() < 0.02


@pytest.mark.parametrize(("dtype", "gain"), [(np.uint16, 1), (np.float16, 20), (np.float32, 20)])
def test_deep_images_keep_their_depth_and_range(dtype, gain):
    source = sheet(material=painted(waves(dtype=dtype) * dtype(gain)))
    result = texture(source, size=128, **FACE)
    texels = decode_texels(result.images[0].image)
    assert texels.dtype == dtype and len(np.unique(texels)) > 1000
    assert worst_change(source, result.model.meshes[0]) < 0.04 * gain


def test_a_texture_transform_is_kept(tmp_path):
    moved = texture_of(waves(), transform=np.array([[0, 0.25, 0], [0.25, 0, 0]]))
    source = sheet(uv=lambda uv: 4 * uv, material=Material(colour_texture=moved))
    assert not texture(source, tmp_path / "out.glb", size=128, **FACE).notes
    assert worst_change(source, facemap_core.load(tmp_path / "out.glb").meshes[0]) < 0.04


def test_repeating_and_small_textures_keep_their_uvs_and_say_so():
    tiled, small = sheet(uv=lambda uv: 5 * uv, material=painted(waves())), sheet(material=painted(waves(16)), shift=2)
    result = texture([tiled, small], size=64, **FACE)
    assert "repeats" in result.notes[0] and "left alone" in result.notes[1]
    assert [decode_texels(new.image).shape for new in result.images] == [(64, 64, 3)]
    assert np.array_equal(uvs_of(result.model.meshes[0]), uvs_of(tiled))


def test_more_islands_than_fit_stay_in_their_places():
    whole = sheet(24, material=painted(waves()))
    uvs = uvs_of(whole)
    apart = (0.9 * uvs + 0.1 * uvs.mean(axis=1, keepdims=True)).reshape(-1, 2)
    source = replace(whole, corners=np.arange(len(apart)).reshape(-1, 3), corner_data={"uv0": apart})
    assert worst_change(source, texture(source, size=64, **FACE).model.meshes[0]) < 0.15


def test_packed_charts_keep_their_gutter():
    rng = np.random.default_rng(1)
    triangles = rng.normal(size=(40, 3, 2)) * rng.uniform(0.2, 2, (40, 1, 1))
    packed = pack(triangles, np.arange(40), 256)
    grown = sum(covered(one[None], 1024, 1024, 4 * 0.35 * gutter(256)).astype(int) for one in packed)
    assert grown.max() == 1 and packed.min() > 0 and packed.max() < 1 and np.abs(signed_areas(packed)).sum() > 0.45


def test_udims_in_obj(cli, tmp_path):
    facemap_core.save(Model((sheet(uv=lambda uv: uv * (2, 1), material=Material("skin")),)), tmp_path / "in.obj")
    (tmp_path / "in.mtl").write_text("newmtl skin\nmap_Kd skin.<UDIM>.png\nmap_Pr rough.<UDIM>.exr\n")
    for number, texels in ((1001, waves()), (1002, 255 - waves())):
        (tmp_path / f"skin.{number}.png").write_bytes(encode_texels(texels)[0])
        (tmp_path / f"rough.{number}.exr").write_bytes(encode_texels(texels[..., :1] / np.float32(255))[0])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert (
        len(
            cli("texture", tmp_path / "in.obj", "-o", tmp_path / "out.obj", "--size", 128, "--no-face", "--json").json[
                "images"
            ]
        )
        == 4
    )
    assert all(path.read_bytes() == data for path, data in before.items())
    old, new = (facemap_core.load(tmp_path / name).meshes[0] for name in ("in.obj", "out.obj"))
    for a, b in zip(old.materials[0].textures, new.materials[0].textures, strict=True):
        for number in (1001, 1002):
            mine = np.floor(uvs_of(old).mean(axis=1)[:, 0]) == number - 1001
            assert np.all(np.floor(uvs_of(new)[mine, :, 0]) == number - 1001)
            was, now = shown(old, replace(a, image=a.tiles[number])), shown(new, replace(b, image=b.tiles[number]))
            assert np.abs(was - now)[mine].max() < 0.04


def test_every_map_of_a_gltf_material_is_rebaked(tmp_path, gltf_errors):
    facemap_core.save(Model((sheet(material=painted(waves())),)), tmp_path / "in.gltf")
    tree = json.loads((tmp_path / "in.gltf").read_text())
    for number in range(1, 4):
        (tmp_path / f"{number}.png").write_bytes(encode_texels(np.roll(waves(), 40 * number, axis=0))[0])
        tree["images"].append({"uri": f"{number}.png"})
        tree["textures"].append({"source": number})
    sheen = {"KHR_materials_sheen": {"sheenColorTexture": {"index": 2}}}
    tree["materials"][0] |= {"occlusionTexture": {"index": 1}, "extensions": sheen}
    tree["materials"].append({"emissiveTexture": {"index": 3}})
    variant = {"KHR_materials_variants": {"mappings": [{"material": 1, "variants": [0]}]}}
    tree["meshes"][0]["primitives"][0]["extensions"] = variant
    tree |= {
        "extensions": {"KHR_materials_variants": {"variants": [{"name": "lit"}]}},
        "extensionsUsed": [*sheen, *variant],
    }
    (tmp_path / "in.gltf").write_text(json.dumps(tree))
    texture(tmp_path / "in.gltf", tmp_path / "out.glb", size=128, **FACE)
    old, new = (facemap_core.load(tmp_path / name).meshes[0] for name in ("in.gltf", "out.glb"))
    assert [one.role for one in new.materials[0].textures] == ["colour", "data", "colour", "colour"]
    assert worst_change(old, new) < 0.04 and gltf_errors(tmp_path / "out.glb") == set()


def test_the_rig_is_untouched():
    source = sample_head(0, texture_size=256)
    for old, new in zip(source.meshes, texture(source, size=128).model.meshes, strict=True):
        assert np.array_equal(old.points, new.points) and np.array_equal(old.triangles, new.triangles)
        assert old.skin is new.skin
        assert all(a.offsets is b.offsets for a, b in zip(old.shape_keys, new.shape_keys, strict=True))
        assert np.array_equal(old.corner_data["normal"][old.corners], new.corner_data["normal"][new.corners])
        colours = [shown(mesh, mesh.materials[0].colour_texture) for mesh in (old, new)]
        assert np.abs(colours[0] - colours[1]).mean() < 0.05


def test_an_avatar_after_decimation(shared, tmp_path, gltf_errors):
    (lod,) = facemap_core.decimate(shared / "heads/avatar_a.glb", triangles=4000, poses=False, refit=False)
    result = texture(lod.model, tmp_path / "out.glb", size=512)
    assert not result.notes and gltf_errors(tmp_path / "out.glb") <= gltf_errors(shared / "heads/avatar_a.glb")
    old, new = lod.model.meshes[0], facemap_core.load(tmp_path / "out.glb").meshes[0]
    assert (
        np.abs(shown(old, old.materials[0].colour_texture) - shown(new, new.materials[0].colour_texture)).mean() < 0.02
    )


def test_rounding_keeps_the_mean_of_a_patch():
    texels = dithered(np.full((32, 32, 4), round(100.3 * 257), np.uint16))
    assert texels[..., :3].mean() == pytest.approx(100.3, abs=0.02) and np.all(texels[..., 3] == 100)
