import numpy as np
import pytest
from PIL import Image
from texture_shapes import FACE, grain, painted, sheet, waves

import facemap_core
from facemap_core import InputError, Model, texture
from facemap_core.image.colour import to_linear, to_srgb
from facemap_core.image.texels import decode_texels
from facemap_core.texturing.quadtree import LEAF
from facemap_core.texturing.quadtree_file import decode_quadtree, encode_quadtree

ON_FACE = np.s_[90:140, 105:150]


def tree_of(texels, uv=lambda uv: uv, **options):
    return texture(sheet(uv=uv, material=painted(texels)), quadtree=True, **FACE | options).images[0].tree


@pytest.mark.parametrize("split", ["saliency", "histogram"])
@pytest.mark.parametrize("leaves", [1, 4, 500])
def test_the_budget_is_met_and_leaves_take_their_mean_in_linear_light(leaves, split):
    texels = grain()
    tree = tree_of(texels, leaves=leaves, split=split)
    assert leaves - 3 < tree.leaves <= leaves
    image = tree.image()
    for x, y, side in tree.squares(LEAF):
        square = np.s_[y : y + side, x : x + side]
        assert np.abs(image[square] - 255 * to_srgb(to_linear(texels[square] / 255).mean(axis=(0, 1)))).max() < 0.51


def test_the_face_is_better_than_the_baseline_s_with_twice_the_leaves():
    texels = grain()
    trees = tree_of(texels, leaves=1000), tree_of(texels, leaves=2000, split="histogram")
    ours, baseline = (np.abs(tree.image().astype(int) - texels)[ON_FACE].mean() for tree in trees)
    assert ours < baseline


def test_flat_colour_and_unused_texels_cost_nothing():
    texels = grain()
    texels[:100, :100] = 77
    tree = tree_of(texels, uv=lambda uv: (2 + uv * 96) / 256, leaves=1000)
    assert tree.leaves == 1 and np.all(tree.image() == 77)


def test_seams_do_not_bleed():
    texels = np.zeros((256, 256, 3), np.uint8)
    texels[30:90, 30:90], texels[30:90, 95:155] = (255, 0, 0), (0, 0, 255)
    material = painted(texels)
    meshes = [sheet(4, uv=lambda uv, x=x: (uv * 60 + (x, 30)) / 256, material=material, shift=x) for x in (30, 95)]
    image = texture(meshes, quadtree=True, no_face=True).images[0].tree.image()
    assert np.all(image[30:90, 30:90] == (255, 0, 0)) and np.all(image[30:90, 95:155] == (0, 0, 255))
    with pytest.raises(InputError, match="raise --leaves"):
        texture(meshes, quadtree=True, leaves=2, no_face=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float16, np.float32])
@pytest.mark.parametrize("channels", [[0], [0, 1, 2], [0, 1, 2, 1]])
def test_the_file_decodes_to_the_same_image(dtype, channels):
    texels = np.ascontiguousarray(waves(dtype=dtype)[:75, :201, channels])
    tree = tree_of(texels, leaves=2000)
    image = decode_quadtree(encode_quadtree(tree)).image()
    assert image.dtype == dtype and np.array_equal(image, tree.image())
    assert np.abs(image.astype(float) - texels).mean() < 0.05 * texels.max()


def test_damaged_and_newer_files_are_refused():
    data = encode_quadtree(tree_of(grain(), leaves=300))
    for broken, words in (
        (data[:-9], "damaged"),
        (data[:4] + b"\x02" + data[5:], "version 2"),
        (b"PNG", "no quadtree"),
    ):
        with pytest.raises(InputError, match=words):
            decode_quadtree(broken)


def test_the_command_writes_model_file_and_picture_and_decodes(cli, tmp_path):
    facemap_core.save(Model((sheet(material=painted(grain())),)), tmp_path / "in.glb")
    arguments = "--quadtree", "--leaves", 700, "--no-face", "--picture", tmp_path / "leaves.png", "--json"
    assert (
        cli("texture", tmp_path / "in.glb", "-o", tmp_path / "out.glb", *arguments).json["images"][0]["leaves"] == 700
    )
    assert cli("texture", tmp_path / "out.fmqt", "-o", tmp_path / "decoded.png").code == 0
    inside = decode_texels(facemap_core.load(tmp_path / "out.glb").meshes[0].materials[0].colour_texture.image)
    assert np.array_equal(np.array(Image.open(tmp_path / "decoded.png")), inside)
    assert np.mean(np.array(Image.open(tmp_path / "leaves.png"))) < 0.95 * inside.mean()
    assert (tmp_path / "out.fmqt").stat().st_size < 3 * 700
