"""Textures at their full depth: (H, W, C) arrays of uint8, uint16 or floats, holding grey, RGB or RGBA.

Integer colour is sRGB, and float colour is linear light.
"""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np
from PIL import Image

from facemap_core.base.errors import InputError
from facemap_core.base.optional import codec
from facemap_core.image.codec import decoding_texture, open_picture, picture_size
from facemap_core.image.colour import to_linear, to_srgb
from facemap_core.image.encoded import EncodedImage
from facemap_core.image.exr import decode_exr, encode_exr
from facemap_core.image.profiles import in_srgb, srgb_transform, without_ink

LARGEST_SIDE = 8192
_LEVELS = 65535


def image_size(image: EncodedImage) -> tuple[int, int]:
    """Width and height."""
    with decoding_texture(image):
        width, height = picture_size(image.data)
    if max(width, height) > LARGEST_SIDE:
        raise InputError(f"the texture {image.name} is {width} × {height}; reduce it to at most {LARGEST_SIDE} a side")
    return width, height


def decode_texels(image: EncodedImage) -> np.ndarray:
    """As renderers do, this ignores EXIF and ICC, but for CMYK and HEIC, which mean nothing without their profile."""
    with decoding_texture(image):
        if image.mime == "image/x-exr":
            return decode_exr(image.data)
        picture = without_ink(open_picture(image.data))
        texels = stored_texels(picture, image.data)
        if image.mime == "image/heic" and texels.shape[2] > 2 and (transform := srgb_transform(picture)):
            texels[..., :3] = in_srgb(texels[..., :3], transform)
        return texels


def stored_texels(picture: Image.Image, data: bytes) -> np.ndarray:
    """The pixels of an open file. Pillow would cut colour of more than 8 bits down, so others decode that."""
    if picture.format == "HEIF" and picture.info["bit_depth"] > 8:
        return np.atleast_3d(np.array(codec("pi_heif", "a HEIC picture").open_heif(data, convert_hdr_to_8bit=False)))
    bits = np.max(picture.getexif().get(258, 8)) if picture.format == "TIFF" else picture.format == "PNG" and data[24]
    if bits > 8:
        picture.load()  # fails quietly on a damaged file, where OpenCV would print
        return decoded_by_opencv(data)
    mode = "RGBA" if picture.has_transparency_data else "L" if picture.mode in ("1", "L") else "RGB"
    if picture.mode.startswith("I"):
        return np.atleast_3d(np.array(picture).astype(np.uint16))
    return np.atleast_3d(np.array(picture if picture.mode == mode else picture.convert(mode)))


def decoded_by_opencv(data: bytes) -> np.ndarray:
    try:
        texels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        texels = None
    if texels is None or texels.dtype.char not in "BHf" or np.atleast_3d(texels).shape[2] not in (1, 3, 4):
        raise ValueError("no grey or colour picture of a known depth")
    return _swap_red_and_blue(np.nan_to_num(texels, posinf=65504, neginf=0) if texels.dtype.kind == "f" else texels)


def in_common_format(image: EncodedImage, is_colour: bool, kinds: tuple[str, ...]) -> EncodedImage:
    """The image itself if it is of one of these `kinds` and not CMYK, and otherwise as a PNG."""
    with decoding_texture(image):
        if image.mime in kinds and open_picture(image.data).mode != "CMYK":
            return image
    texels = decode_texels(image)
    if texels.dtype.kind == "f":
        texels = with_depth(texels, is_colour, np.uint16)
    return EncodedImage(f"{image.stem}.png", encode_texels(texels)[0])


def encode_texels(texels: np.ndarray) -> tuple[bytes, str]:
    """A lossless file, and its suffix: EXR for floats, and otherwise PNG."""
    if texels.dtype.kind == "f":
        return encode_exr(texels), ".exr"
    return cv2.imencode(".png", _swap_red_and_blue(texels))[1].tobytes(), ".png"


def _swap_red_and_blue(texels: np.ndarray) -> np.ndarray:
    texels = np.atleast_3d(texels)
    code = {3: cv2.COLOR_RGB2BGR, 4: cv2.COLOR_RGBA2BGRA}.get(texels.shape[2])
    return texels if code is None else cv2.cvtColor(texels, code)


def to_floats(texels: np.ndarray, is_colour: bool) -> np.ndarray:
    """Float32 that may be filtered: colour in linear light, and data as it is stored, from 0 to 1."""
    if texels.dtype.kind == "f":
        return texels.astype(np.float32)
    table = level_table(texels, is_colour)
    if texels.dtype == np.uint8:
        return cv2.LUT(texels, table[None]).reshape(texels.shape)
    return np.dstack([table[:, channel][texels[..., channel]] for channel in range(texels.shape[2])])


def level_table(texels: np.ndarray, is_colour: bool) -> np.ndarray:
    """(levels, C): what `to_floats` makes of each whole number in each channel."""
    levels = np.linspace(0, 1, np.iinfo(texels.dtype).max + 1)
    columns = [to_linear(levels) if is_colour and channel < 3 else levels for channel in range(texels.shape[2])]
    return np.column_stack(columns).astype(np.float32)


def from_floats(values: np.ndarray, is_colour: bool, dtype: np.dtype | type) -> np.ndarray:
    """The reverse of `to_floats`, for any array whose last axis is the channels."""
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    top = np.iinfo(dtype).max
    values = np.clip(values, 0, 1)
    texels = (values * top + 0.5).astype(dtype)
    if is_colour:  # the table is indexed by the square root, which leaves it fine enough near black
        texels[..., :3] = _srgb_table(dtype)[(np.sqrt(values[..., :3]) * (4 * _LEVELS) + 0.5).astype(np.int32)]
    return texels


@cache
def _srgb_table(dtype: np.dtype | type) -> np.ndarray:
    return (to_srgb(np.linspace(0, 1, 4 * _LEVELS + 1) ** 2) * np.iinfo(dtype).max + 0.5).astype(dtype)


def with_depth(texels: np.ndarray, is_colour: bool, dtype: type) -> np.ndarray:
    return texels if texels.dtype == dtype else from_floats(to_floats(texels, is_colour), is_colour, dtype)


def resized(values: np.ndarray, width: int, height: int) -> np.ndarray:
    """(H, W, C) values, averaged over each new texel."""
    return np.atleast_3d(cv2.resize(values, (width, height), interpolation=cv2.INTER_AREA))
