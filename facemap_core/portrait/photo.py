"""Photographs at their full depth, upright, with their colour profile."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from PIL import ExifTags, Image

from facemap_core.base.errors import InputError
from facemap_core.image import exr
from facemap_core.image.codec import decoding, open_picture
from facemap_core.image.colour import to_linear
from facemap_core.image.profiles import Transform, in_srgb, srgb_transform, without_ink
from facemap_core.image.texels import decoded_by_opencv, stored_texels, with_depth

_LUMINANCE = np.array([[0.2126, 0.7152, 0.0722]], np.float32)
_LINEAR = {kind: to_linear(np.linspace(0, 1, 256**size)).astype(np.float32) for kind, size in (("B", 1), ("H", 2))}
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # EXIF orientation -> OpenCV's flip; from 5 on, after a transpose


@dataclass(frozen=True, eq=False)
class Photo:
    pixels: np.ndarray  # (H, W, 3) RGB of 8 or 16 bits
    profile: Transform | None = None  # to sRGB, unless the pixels are that already
    was_linear: bool = False  # the file held light, before any view transform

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
        with decoding():
            if data.startswith(exr.MAGIC):
                return cls._of_light(exr.decode_exr(data))
            image = open_picture(data)
            orientation = None if image.format == "TIFF" else _orientation(image)  # both libraries turn a TIFF
            image = without_ink(image)
            # OpenCV hands over a JPEG in half the time.
            pixels = decoded_by_opencv(data) if image.format in ("JPEG", "MPO") else stored_texels(image, data)
            if pixels.dtype.kind == "f":
                return cls._of_light(pixels)
            return cls(cls.of(_upright(pixels, orientation)).pixels, srgb_transform(image))

    @classmethod
    def _of_light(cls, light: np.ndarray) -> Photo:
        """Through the plain sRGB curve. Such files hold colour times alpha, so they are over black already."""
        return replace(cls.of(with_depth(light[..., :3].astype(np.float32), True, np.uint16)), was_linear=True)

    @cached_property
    def preview(self) -> np.ndarray:
        """8-bit RGB to find faces in. Of the profile it follows only a tone curve that is far from sRGB's."""
        pixels = self.pixels if self.pixels.dtype == np.uint8 else cv2.convertScaleAbs(self.pixels, alpha=1 / 257)
        ramp = np.arange(256, dtype=np.uint8)
        curve = self.srgb(np.dstack([ramp] * 3))[0, :, 1]
        return cv2.LUT(pixels, curve) if cv2.absdiff(curve, ramp).max() > 12 else pixels

    def srgb(self, part: np.ndarray) -> np.ndarray:
        """A part of the pixels in sRGB, at the same depth."""
        return part if self.profile is None else in_srgb(part, self.profile)


def lightness(srgb: np.ndarray) -> np.ndarray:
    """CIELAB L* / 100 of 8-bit or 16-bit sRGB. OpenCV's own conversion is too coarse for micro-contrast."""
    table = _LINEAR[srgb.dtype.char]
    luminance = cv2.transform(cv2.LUT(srgb, table) if srgb.dtype == np.uint8 else table[srgb], _LUMINANCE)
    result = np.cbrt(luminance) * np.float32(1.16) - np.float32(0.16)
    return np.multiply(luminance, np.float32(24389 / 2700), out=result, where=luminance <= 216 / 24389)


def _orientation(image: Image.Image) -> int | None:
    return image.getexif().get(ExifTags.Base.Orientation)


def _upright(pixels: np.ndarray, orientation: int | None) -> np.ndarray:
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
