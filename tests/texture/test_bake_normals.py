import importlib.util
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from texture_shapes import degrees_between, painted, shading_normals, sheet, texture_of, true_normals, waves

import facemap_core
from facemap_core import InputError, Material, Model
from facemap_core.pipelines.bake import bake_normals
from facemap_core.sample.head import sample_head


def bumps(x, y):
    return 0.004 * np.sin(17 * x + 1) * np.cos(23 * y)


def baked(source, lod):
    return bake_normals(Model((source,)), Model((lod,)), 256).meshes[0]


def error(mesh):
    x, y, _ = mesh.points[mesh.triangles].mean(axis=1).T.astype(float)
    return degrees_between(shading_normals(mesh), true_normals(bumps, x, y))


LAYOUTS = {
    "plain": (lambda uv: uv, "uv0"),
    "mirrored": (lambda uv: uv * (-1, 1) + (1, 0), "uv0"),
    "sheared, in another tile": (lambda uv: uv @ [[0.2, 0.5], [-0.6, 0.3]] + (3.7, 0.1), "uv0"),
    "none": (None, "uv0"),
    "folded onto itself": (lambda uv: np.abs(2 * uv - 1), "uv1"),
    "repeating": (lambda uv: 3 * uv, "uv1"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_flat_lod_shades_like_its_bumpy_source(layout):
    uv, name = LAYOUTS[layout]
    lod = sheet(8, uv=uv)
    mesh = baked(sheet(96, bumps, uv), lod)
    assert mesh.materials[0].normal_texture.uv == name
    assert error(mesh).max() < 0.6  # the bumps lean by up to 5°
    if uv:
        assert np.array_equal(mesh.corner_data["uv0"][mesh.corners], lod.corner_data["uv0"][lod.corners])


def test_the_source_s_own_normal_map_is_included_at_its_strength():
    leaning = texture_of(np.full((8, 8, 3), (200, 90, 230), np.uint8), strength=0.5)
    source = sheet(4, material=Material(normal_texture=leaning))
    mesh = baked(source, sheet(2, uv=lambda uv: uv[:, ::-1], material=source.materials[0]))
    assert mesh.materials[0].normal_texture.strength == 1
    assert degrees_between(shading_normals(mesh), shading_normals(source)[0]).max() < 0.5


def test_hair_cards_keep_their_shading():
    cards = sheet(4, uv=lambda uv: 3 * uv, material=painted(waves(16), alpha="MASK"))
    assert baked(cards, cards).materials[0].normal_texture is None


def test_obj_gets_the_map_or_a_reason(tmp_path):
    facemap_core.save(Model((baked(sheet(96, bumps), sheet(8)),)), tmp_path / "lod.obj")
    assert error(facemap_core.load(tmp_path / "lod.obj").meshes[0]).max() < 0.6
    repeating = sheet(4, uv=lambda uv: 3 * uv)
    with pytest.raises(InputError, match="second set of UVs"):
        facemap_core.save(Model((baked(repeating, repeating),)), tmp_path / "other.obj")


def test_udims_get_a_map_for_each_tile():
    tiles = {number: texture_of(waves(16)).image for number in (1001, 1002)}
    material = Material("skin", colour_texture=replace(texture_of(waves(16)), tiles=tiles))
    source, lod = (sheet(*shape, lambda uv: uv * (2, 1), material) for shape in ((96, bumps), (8, lambda x, y: 0 * x)))
    (result,) = baked(source, lod).materials
    assert set(result.normal_texture.tiles) == {1001, 1002} and result.colour_texture.tiles == tiles


def test_the_command_writes_valid_gltf_in_place_of_the_old_map(cli, tmp_path, gltf_errors):
    old = texture_of(np.random.default_rng(0).integers(120, 135, (256, 256, 3), np.uint8) + np.uint8([0, 0, 120]))
    facemap_core.save(Model((sheet(24, bumps, material=Material(normal_texture=old)),)), tmp_path / "in.glb")
    arguments = "--triangles", 100, "--no-face", "--bake-normals", "--bake-size", 64
    assert cli("decimate", tmp_path / "in.glb", "-o", tmp_path / "out.glb", *arguments).code == 0
    (mesh,) = facemap_core.load(tmp_path / "out.glb").meshes
    assert mesh.materials[0].normal_texture.image.pixels().shape[:2] == (64, 64) and "tangent" in mesh.corner_data
    assert (tmp_path / "out.glb").stat().st_size < len(old.image.data) / 2
    assert gltf_errors(tmp_path / "out.glb") == set()


@pytest.mark.skipif(not importlib.util.find_spec("bpy"), reason="needs the blender extra")
def test_blender_agrees_on_the_tangents_and_the_shading(tmp_path):
    source, lod = (Model(sample_head(level, texture_size=64, rigged=False).meshes[:1]) for level in (2, 0))
    lod = replace(lod, meshes=(replace(lod.meshes[0], materials=source.meshes[0].materials),))
    result = bake_normals(source, lod, 1024)
    files = [tmp_path / f"{name}.glb" for name in ("source", "lod", "baked")]
    for model, file in zip((source, lod, result), files, strict=True):
        facemap_core.save(model, file)
    script = Path(__file__).with_name("blender_opinion.py")
    subprocess.run([sys.executable, script, tmp_path / "seen.npz", *files], check=True, capture_output=True)
    seen, mesh = np.load(tmp_path / "seen.npz"), result.meshes[0]
    ours, theirs = mesh.corner_data["tangent"][mesh.corners].reshape(-1, 4), seen["corners2"][:, 5:]
    assert np.percentile(degrees_between(ours[:, :3], theirs[:, :3]), 99.9) < 0.2
    assert np.array_equal(ours[:, 3], theirs[:, 3])
    renders = [seen[f"normals{number}"] for number in range(3)]
    solid = np.all([render[..., 3] > 0.999 for render in renders], axis=0)
    plain, mapped = (degrees_between(renders[0][solid, :3], render[solid, :3]).mean() for render in renders[1:])
    assert mapped < 0.5 * plain
