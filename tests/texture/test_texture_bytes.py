import io

import cv2
import numpy as np
import pytest
from PIL import Image
from texture_shapes import FACE, grain, painted, sheet, texture_of, waves

import facemap_core
from facemap_core import Material, Model, texture
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.material import Texture

ON_FACE = np.s_[95:135, 110:145]


def plainly(texels, kind, quality):
    stream = io.BytesIO()
    Image.fromarray(texels).save(stream, kind, quality=quality, optimize=True)
    return stream.getvalue()


def opened(data):
    """By another decoder than the product's."""
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)[..., ::-1].astype(int)


@pytest.mark.parametrize("kind", ["jpeg", "webp"])
def test_the_face_beats_the_plain_encoder_with_fewer_bytes(kind):
    texels = grain()
    rival = plainly(texels, kind, 50)
    budget = int(0.7 * len(rival))
    image = texture(sheet(material=painted(texels)), max_bytes=budget, format=kind, **FACE).images[0].image
    assert image.mime == f"image/{kind}" and 0.9 * budget < len(image.data) <= budget
    ours, theirs = (np.abs(opened(data) - texels)[ON_FACE].mean() for data in (image.data, rival))
    assert ours < theirs and abs((opened(image.data) - texels).mean()) < 0.3


def test_a_jpeg_source_loses_almost_nothing_on_the_face():
    source = EncodedImage("skin.jpg", plainly(grain(), "jpeg", 80))
    mesh = sheet(material=Material(colour_texture=Texture(source)))
    image = texture(mesh, max_bytes=int(0.6 * len(source.data)), **FACE).images[0].image
    assert np.abs(opened(image.data) - opened(source.data))[ON_FACE].mean() < 1
    assert texture(mesh, max_bytes=len(source.data), **FACE).images[0].image is source


def test_all_maps_share_the_budget_and_alpha_goes_to_webp(tmp_path, gltf_errors):
    cutout = np.dstack([grain(), np.tri(256, dtype=np.uint8) * 255])
    material = painted(cutout, alpha="MASK", normal_texture=texture_of(np.ascontiguousarray(waves()[:75, :201])))
    facemap_core.save(Model((sheet(material=material),)), tmp_path / "in.glb")
    texture(tmp_path / "in.glb", tmp_path / "out.glb", max_bytes=9000, **FACE)
    colour, normal = (one.image for one in facemap_core.load(tmp_path / "out.glb").meshes[0].materials[0].textures)
    assert (colour.mime, normal.mime) == ("image/webp", "image/jpeg") and len(colour.data) + len(normal.data) <= 9000
    assert np.array_equal(colour.pixels()[..., 3], cutout[..., 3]) and normal.pixels().shape == (75, 201, 4)
    assert gltf_errors(tmp_path / "out.glb") == set()


def test_an_image_alone_and_in_grey(tmp_path):
    texture(sheet(material=painted(grain()[..., 0])), tmp_path / "skin.JPG", max_bytes=4000, **FACE)
    assert Image.open(tmp_path / "skin.JPG").format == "JPEG" and (tmp_path / "skin.JPG").stat().st_size <= 4000
