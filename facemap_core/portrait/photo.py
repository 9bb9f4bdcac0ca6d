"""Photographs at their full depth, upright, with their colour profile."""

from __future__ import annotations

import io
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms

from facemap_core.base.errors import InputError
from facemap_core.image import exr
from facemap_core.image.codec import UNREADABLE
from facemap_core.image.colour import to_linear

_LUMINANCE = np.array([[0.2126, 0.7152, 0.0722]], np.float32)
_LINEAR = {kind: to_linear(np.linspace(0, 1, 256**size)).astype(np.float32) for kind, size in (("B", 1), ("H", 2))}
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # EXIF orientation -> OpenCV's flip; from 5 on, after a transpose
_PROBE = (np.indices((16, 16, 16)).T.reshape(64, 64, 3) * 17).astype(np.uint8)
_LINEAR_FILE = "a float file holds light before any view transform; save it as displayed, as 16-bit PNG"
_DAMAGED = "the picture is damaged or of an unknown kind; save it again as PNG, JPEG or TIFF"


@dataclass(frozen=True, eq=False)
class Photo:
    pixels: np.ndarray  # (H, W, 3) RGB of 8 or 16 bits
    profile: ImageCms.ImageCmsTransform | None = None  # to sRGB, unless the pixels are that already

    @classmethod
    def of(cls, pixels: np.ndarray) -> Photo:
        """From grey, RGB or RGBA in sRGB: 8 bits, 16 bits, or floats from 0 to 1."""
        if pixels.ndim not in (2, 3) or np.atleast_3d(pixels).shape[2] > 4 or not pixels.size:
            raise InputError("this array is no picture; give (H, W), (H, W, 3) or (H, W, 4)")
        if pixels.dtype.kind in "fb" and pixels.min() > -0.5 and pixels.max() < 2:
            pixels = np.round(np.clip(pixels, 0, 1).astype(np.float32) * 65535).astype(np.uint16)
        if pixels.dtype not in (np.uint8, np.uint16):
            raise InputError("its values are on no known scale; give 8 bits, 16 bits, or floats from 0 to 1")
        return cls(_rgb(np.atleast_3d(pixels)))

    @classmethod
    def decode(cls, data: bytes) -> Photo:
        if data.startswith(exr.MAGIC):
            raise InputError(_LINEAR_FILE)
        try:
            image: Image.Image = Image.open(io.BytesIO(data))
            if image.mode == "F":
                raise InputError(_LINEAR_FILE)
            profile = _profile(image)
            if image.mode == "CMYK" and profile:
                image, profile = ImageCms.applyTransform(image, profile) or image, None
            return cls(cls.of(_pixels(image, data)).pixels, profile)
        except Image.DecompressionBombError:
            raise InputError("the picture has more than 178 megapixels; crop it") from None
        except InputError:
            raise
        except (*UNREADABLE, cv2.error):
            raise InputError(_DAMAGED) from None

    @cached_property
    def preview(self) -> np.ndarray:
        """8-bit RGB to find faces in. Of the profile it follows only a tone curve that is far from sRGB's."""
        pixels = self.pixels if self.pixels.dtype == np.uint8 else cv2.convertScaleAbs(self.pixels, alpha=1 / 257)
        ramp = np.arange(256, dtype=np.uint8)
        curve = self.srgb(np.dstack([ramp] * 3))[0, :, 1]
        return cv2.LUT(pixels, curve) if cv2.absdiff(curve, ramp).max() > 12 else pixels

    def srgb(self, part: np.ndarray) -> np.ndarray:
        """A part of the pixels in sRGB, at the same depth."""
        if self.profile is None:
            return part
        if part.dtype == np.uint8:
            source = part[..., 0] if self.profile.input_mode == "L" else part
            return np.asarray(self.profile.apply(Image.fromarray(np.ascontiguousarray(source))))
        # Pillow converts only 8 bits, so the rest is interpolated along each channel.
        exact = part / np.float32(257)
        below = np.minimum(exact, 254).astype(np.uint8)
        base = self.srgb(below).astype(np.float32)
        steps = [self.srgb(below + step) - base for step in np.eye(3, dtype=np.uint8)]
        value = base + sum(step * (exact - below)[..., [channel]] for channel, step in enumerate(steps))
        return np.clip(value * 257 + 0.5, 0, 65535).astype(np.uint16)


def lightness(srgb: np.ndarray) -> np.ndarray:
    """CIELAB L* / 100 of 8-bit or 16-bit sRGB. OpenCV's own conversion is too coarse for micro-contrast."""
    table = _LINEAR[srgb.dtype.char]
    luminance = cv2.transform(cv2.LUT(srgb, table) if srgb.dtype == np.uint8 else table[srgb], _LUMINANCE)
    result = np.cbrt(luminance) * np.float32(1.16) - np.float32(0.16)
    return np.multiply(luminance, np.float32(24389 / 2700), out=result, where=luminance <= 216 / 24389)


def _pixels(image: Image.Image, data: bytes) -> np.ndarray:
    """Pillow drops the low byte of 16-bit colour, and OpenCV hands over a JPEG in half the time."""
    tiff = image.format == "TIFF"
    deep = data[24] == 16 if image.format == "PNG" else tiff and np.max(image.getexif().get(258, 8)) > 8
    if deep or (image.format in ("JPEG", "MPO") and image.mode != "CMYK"):
        if image.format == "PNG":
            image.load()  # finds damage without libpng's complaints on standard error
        if (pixels := cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)) is None:
            raise InputError(_DAMAGED)
        if pixels.ndim == 3:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)
    else:
        pixels = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    orientation = 1 if tiff else image.getexif().get(ExifTags.Base.Orientation)  # both libraries turn a TIFF
    if orientation in (5, 6, 7, 8):
        pixels = cv2.transpose(pixels)
    return cv2.flip(pixels, _FLIPS[orientation]) if orientation in _FLIPS else pixels


def _rgb(pixels: np.ndarray) -> np.ndarray:
    """Three channels. What is transparent becomes black, whatever colour the file hides there."""
    colour = pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., [0, 0, 0]]
    opaque = np.iinfo(pixels.dtype).max
    if pixels.shape[2] in (2, 4) and pixels[..., -1].min() < opaque:
        colour = (colour * (pixels[..., -1:] / np.float32(opaque)) + 0.5).astype(pixels.dtype)
    return np.ascontiguousarray(colour)


def _profile(image: Image.Image) -> ImageCms.ImageCmsTransform | None:
    if not (data := image.info.get("icc_profile")):
        return None
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(data))
        mode = {"GRAY": "L", "CMYK": "CMYK"}.get(profile.profile.xcolor_space, "RGB")
        if (mode == "CMYK") != (image.mode == "CMYK") or (mode == "L" and image.mode.startswith("RGB")):
            return None  # left over from before a conversion; viewers ignore it too
        intent = ImageCms.Intent.RELATIVE_COLORIMETRIC
        transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), mode, "RGB", intent)
    except (OSError, ImageCms.PyCMSError):
        raise InputError("its colour profile is damaged; save the picture again as sRGB") from None
    is_srgb = mode == "RGB" and cv2.absdiff(np.asarray(transform.apply(Image.fromarray(_PROBE))), _PROBE).max() <= 1
    return None if is_srgb else transform
