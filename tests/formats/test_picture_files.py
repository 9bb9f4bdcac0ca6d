"""Grey, CMYK, 16-bit, EXR and HEIC pictures, through the tasks that read them."""

import io

import cv2
import numpy as np
import OpenEXR
import pytest
from format_files import DATA, split_glb, textured_square
from PIL import Image

import facemap_core
from facemap_core.image.encoded import EncodedImage
from facemap_core.image.texels import decode_texels
from facemap_core.portrait.photo import Photo


def linear(pixels):
    return np.where(pixels <= 10, pixels / 255 / 12.92, ((pixels / 255 + 0.055) / 1.055) ** 2.4)


def write_exr(path, pixels, names="RGB", others=()):
    light = linear(pixels).astype("f2")
    channels = {name: light[..., number].copy() for number, name in enumerate(names)}
    OpenEXR.File({}, channels | {name: np.zeros_like(light[..., 0]) for name in others}).write(str(path))


def write_turned(path, pixels):
    (exif := Image.Exif())[274] = 6
    Image.fromarray(np.rot90(pixels)).convert("CMYK").save(path, "JPEG", quality=98, exif=exif)


LAYERS = [f"View.Combined.{channel}" for channel in "RGB"], [f"View.AO.{channel}" for channel in "RGB"]
COLOUR = {
    "a.HEIC": lambda path, _: path.write_bytes((DATA / "turned.heic").read_bytes()),
    "a.EXR": write_exr,
    "layers.exr": lambda path, pixels: write_exr(path, pixels, *LAYERS),
    "cmyk.TIF": lambda path, pixels: Image.fromarray(pixels).convert("CMYK").save(path),
    "cmyk.jpeg": lambda path, pixels: Image.fromarray(pixels).convert("CMYK").save(path, quality=98),
    "deep.png": lambda path, pixels: cv2.imwrite(str(path), pixels[..., ::-1] * np.uint16(257)),
    "deep.tiff": lambda path, pixels: cv2.imwrite(str(path), pixels[..., ::-1] * np.uint16(257)),
    "a.avif": lambda path, pixels: Image.fromarray(pixels).save(path, quality=95, speed=10),
}
GREY = {
    "grey.jpg": lambda path, pixels: Image.fromarray(pixels[..., 1]).save(path, quality=98),
    "grey_alpha.png": lambda path, pixels: Image.fromarray(pixels[..., 1]).convert("LA").save(path),
    "grey_deep.png": lambda path, pixels: cv2.imwrite(str(path), pixels[..., 1] * np.uint16(257)),
    "grey_deep.tif": lambda path, pixels: cv2.imwrite(str(path), pixels[..., 1] * np.uint16(257)),
    "grey_float.tif": lambda path, pixels: Image.fromarray(linear(pixels[..., 1]).astype("f4")).save(path),
    "grey.exr": lambda path, pixels: write_exr(path, pixels[..., 1:], "Y"),
}
WRITERS = COLOUR | GREY | {"turned.jpg": write_turned}


@pytest.fixture(scope="module")
def pixels():
    return Photo.decode((DATA / "turned.heic").read_bytes()).pixels


def expected(pixels, name):
    return pixels[..., [1, 1, 1]] if name in GREY else pixels


def test_heic_is_turned_upright(pixels):
    anchors = facemap_core.landmarks(DATA / "turned.heic").anchors
    assert pixels.shape == (320, 280, 3) and anchors["chin"][1] > anchors["forehead"][1] + 100


def test_heic_keeps_ten_bits():
    data = (DATA / "ramp_10_bits.heic").read_bytes()
    for ramp in (Photo.decode(data).pixels[0, :, 1], decode_texels(EncodedImage("ramp", data))[0, :, 1]):
        np.testing.assert_allclose(ramp, np.linspace(0, 65535, 1024), atol=130)


@pytest.mark.parametrize("name", WRITERS)
def test_a_photograph_is_the_same_in_every_form(cli, tmp_path, pixels, name):
    WRITERS[name](path := tmp_path / name, pixels)
    plain = expected(pixels, name)
    assert np.abs(Photo.decode(path.read_bytes()).preview - plain.astype(int)).mean() < 2
    found = cli("landmarks", path, "--json").json["anchors"]["nose_tip"]
    np.testing.assert_allclose(
        found[:2], facemap_core.landmarks(np.ascontiguousarray(plain)).anchors["nose_tip"][:2], atol=2
    )
    (reading,) = facemap_core.contrast(tmp_path)
    assert reading.overall == pytest.approx(facemap_core.contrast(plain)[0].overall, rel=0.05)
    assert any("linear" in note for note in reading.notes) == ("exr" in name.lower() or "float" in name)


@pytest.mark.parametrize("name", COLOUR | GREY)
def test_a_texture_reaches_gltf_in_a_form_that_it_takes(tmp_path, pixels, name):
    WRITERS[name](tmp_path / name, pixels)
    source = facemap_core.load(textured_square(tmp_path / "a.obj", name))
    facemap_core.save(source, tmp_path / "a.glb")
    assert split_glb(tmp_path / "a.glb")[0]["images"][0]["mimeType"] in ("image/png", "image/jpeg")
    images = [
        model.meshes[0].materials[0].colour_texture.image for model in (source, facemap_core.load(tmp_path / "a.glb"))
    ]
    assert Image.open(io.BytesIO(images[1].data)).mode != "CMYK"
    for image in images:
        assert np.abs(image.preview[..., :3] - expected(pixels, name).astype(int)).mean() < 2


@pytest.mark.parametrize("name", ["a.HEIC", "a.EXR", "deep.png", "deep.tiff", "a.avif", "cmyk.jpeg"])
def test_a_picture_cut_short_gets_one_line(cli, tmp_path, pixels, name):
    WRITERS[name](path := tmp_path / name, pixels)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert cli("landmarks", path).refused(name, "damaged") and cli("contrast", path).refused(name, "damaged")
