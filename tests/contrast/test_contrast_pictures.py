"""Finding and measuring faces, however the picture was made or saved."""

import io
import struct

import cv2
import numpy as np
import pytest
from contrast_portraits import BLINK, head, portrait, three
from PIL import Image, ImageCms, ImageDraw, ImageOps

from facemap_core import InputError, contrast
from facemap_core.face.masks import face_masks
from facemap_core.face.picture import find_faces
from facemap_core.face.surface_masks import surface_masks
from facemap_core.image.colour import to_linear
from facemap_core.mesh.world import Surface
from facemap_core.portrait.photo import Photo


def saved(pixels, kind, **settings):
    Image.fromarray(pixels).save(stream := io.BytesIO(), kind, **settings)
    return stream.getvalue()


def deep(pixels, suffix):
    return cv2.imencode(suffix, np.round(pixels[..., ::-1] * 65535).astype(np.uint16))[1].tobytes()


def gamma_profile(gamma):
    """sRGB's primaries with a plain power curve."""
    data = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    start = data.index(b"para")
    data[start + 8 : start + 16] = struct.pack(">HHI", 0, 0, round(gamma * 65536))
    return bytes(data)


def deep_linear_png(pixels):
    """Pillow writes the profile's chunk, and OpenCV the 16 bits."""
    tagged, plain = saved(pixels, "PNG", icc_profile=gamma_profile(1)), deep(to_linear(pixels / 255), ".png")
    return plain[:33] + tagged[33 : tagged.index(b"IDAT") - 4] + plain[33:]


def turned(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


VERSIONS = {
    "twice the size": lambda p: np.array(Image.fromarray(p).resize((1280, 1280), Image.Resampling.BICUBIC)),
    "five times": lambda p: cv2.resize(p, None, fx=5, fy=5, interpolation=cv2.INTER_LANCZOS4),
    "EXIF": lambda p: saved(np.rot90(p), "JPEG", exif=turned(6), quality=100, subsampling=0),
    "16-bit PNG": lambda p: deep(p / 255, ".png"),
    "16-bit TIFF": lambda p: deep(p / 255, ".tif"),
    "ICC": lambda p: saved(
        np.uint8(255 * to_linear(p / 255) ** (1 / 1.6) + 0.5), "TIFF", icc_profile=gamma_profile(1.6)
    ),
    "16-bit linear ICC": deep_linear_png,
    "floats": lambda p: p / 255,
    "on its side": lambda p: np.rot90(p),
    "upside down": lambda p: np.rot90(p, 2),
    "tilted": lambda p: np.array(Image.fromarray(p).rotate(35, Image.Resampling.BICUBIC, fillcolor=(63,) * 3)),
}


@pytest.fixture(scope="module")
def plain():
    return contrast(portrait())[0]


@pytest.mark.parametrize("name", VERSIONS)
def test_the_same_picture_gives_the_same_values(plain, name):
    (reading,) = contrast(VERSIONS[name](portrait()))
    assert three(reading) == pytest.approx(three(plain), rel=0.05)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_as_pillow_turns_it(orientation):
    pixels = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
    grey = pixels[..., 0].astype(np.uint16) * 257
    expected = np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(saved(pixels, "PNG", exif=turned(orientation))))))
    for kind in ("PNG", "TIFF"):
        assert np.array_equal(Photo.decode(saved(pixels, kind, exif=turned(orientation))).pixels, expected)
        deep_pixels = Photo.decode(saved(grey, kind, exif=turned(orientation))).pixels
        assert np.array_equal(deep_pixels[..., 2] // 257, expected[..., 0])


def test_sixteen_bits_are_kept_and_what_is_transparent_is_black():
    assert Photo.decode(deep(np.full((2, 2, 3), (1000, 2, 3)) / 65535, ".png")).pixels[0, 0].tolist() == [1000, 2, 3]
    pixels = np.array([[[200, 100, 50, 255], [200, 100, 50, 0]]], np.uint8)
    assert Photo.decode(saved(pixels, "PNG")).pixels.tolist() == [[[200, 100, 50], [0, 0, 0]]]


def steadily_edited(pixels, component):
    eyes = face_masks(pixels, find_faces(pixels)[0]).eyes
    values, soft = pixels / np.float32(255), cv2.GaussianBlur(eyes.astype(np.float32), (0, 0), 1)[..., None]
    for amount in (-0.4, -0.2, 0, 0.2, 0.4):
        if component == "overall":
            yield values ** (1 + amount)
        elif component == "eye":
            yield np.clip(values + amount * soft * (values - values[eyes].mean()), 0, 1)
        else:
            yield np.clip(values + amount * (values - cv2.GaussianBlur(values, (0, 0), 1.5)), 0, 1)


@pytest.mark.parametrize("component", ["overall", "eye", "micro"])
def test_each_component_rises_under_its_own_edit(component):
    values = [getattr(reading, component) for reading in contrast(steadily_edited(portrait(), component))]
    assert (np.diff(values) > 0).all(), values


def test_closed_eyes_and_small_faces_are_absent_not_numbers(plain):
    closed, small = contrast([portrait(closed=True), cv2.resize(portrait(), (200, 200), interpolation=cv2.INTER_AREA)])
    assert closed.eye is None and closed.micro > 0 and "closed" in closed.notes[0]
    assert small.micro is None and small.eye > 0 and "pixels high" in small.notes[0]
    assert small.overall == pytest.approx(plain.overall, rel=0.15)


def test_several_faces_come_largest_first_and_a_crop_or_a_mask_picks_one(plain):
    picture = np.full((700, 1500, 3), 63, np.uint8)
    picture[:640, 800:1440] = portrait()
    picture[:400, :400] = np.rot90(cv2.resize(portrait(), (400, 400), interpolation=cv2.INTER_AREA))
    picture[550:630, 500:580] = cv2.resize(portrait(), (80, 80), interpolation=cv2.INTER_AREA)
    readings = contrast(picture)
    assert [one.crop["centre_x"] for one in readings] == pytest.approx([1120, 200, 540], abs=30)
    assert three(readings[0]) == pytest.approx(three(plain), rel=0.05)
    (cropped,) = contrast(picture, crop=(50, 20, 300, 360))
    assert cropped.crop == {"centre_x": 200, "centre_y": 200, "width": 300, "height": 360, "roll": 0}
    eyes = np.zeros(picture.shape[:2], bool)
    eyes[150:250, 150:200] = True
    (masked,) = contrast(picture, eye_mask=eyes)
    assert masked.overall == readings[1].overall and masked.eye != readings[1].eye
    with pytest.raises(InputError, match="no face was found in the crop"):
        contrast(picture, crop=(0, 500, 200, 200))


def test_a_fringe_and_a_face_that_the_frame_cuts_are_noted(plain):
    fringed = portrait().copy()
    fringed[:230] = fringed[:230] * np.random.default_rng(0).uniform(0.1, 0.6, (640, 1))
    assert plain.notes == [] and "hair" in contrast(fringed)[0].notes[0]
    assert "outside the picture" in contrast(portrait()[:460])[0].notes[0]


def test_masks_from_geometry_agree_with_masks_from_the_picture():
    model, face = head()
    camera = face.camera(640, zoom_out=1.45)
    solid, seen = surface_masks(Surface.of(model), face, camera), face_masks(portrait(), find_faces(portrait())[0])
    overlaps = [(a & b).sum() / (a | b).sum() for a, b in zip(solid, seen, strict=True)]
    assert np.greater(overlaps, (0.8, 0.65, 0.6)).all(), overlaps
    assert not (seen.skin & solid.eyes).any()
    assert not surface_masks(Surface.of(model, BLINK), face, camera).eyes.any()


def test_real_portraits_have_their_faces(shared):
    for folder, faces in {"indoor": 1, "several-faces": 3, "no-face": 0}.items():
        for path in (shared / "portraits" / folder).iterdir():
            assert len(find_faces(Photo.decode(path.read_bytes()).preview)) == faces, path


def test_real_eye_masks_fit_the_london_outlines(shared):
    overlaps = []
    for path in (shared / "portraits/london").glob("*.tem"):
        pixels = Photo.decode(path.with_suffix(".jpg").read_bytes()).preview
        (face,) = find_faces(pixels)
        points, drawn = np.loadtxt(path, skiprows=1, max_rows=189), Image.new("1", pixels.shape[1::-1])
        for eye in ([18, 19, 20, 21, 22, 30, 29, 28], [23, 24, 25, 26, 27, 33, 32, 31]):
            ImageDraw.Draw(drawn).polygon(points[eye].ravel().tolist(), fill=1)
        eyes, truth = face_masks(pixels, face).eyes, np.array(drawn)
        overlaps.append((eyes & truth).sum() / (eyes | truth).sum())
    assert np.mean(overlaps) >= 0.8
