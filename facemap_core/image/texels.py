"""Textures at their full depth: (H, W, C) arrays of uint8, uint16 or floats, holding grey, RGB or RGBA.

Integer colour is sRGB, and float colour is linear light.
"""

from __future__ import annotations

import io
from functools import cache

import cv2
import numpy as np
from PIL import Image

from facemap_core.base.errors import InputError
from facemap_core.image.codec import UNREADABLE, undecodable
from facemap_core.image.colour import to_linear, to_srgb
from facemap_core.image.encoded import EncodedImage
from facemap_core.image.exr import decode_exr, encode_exr

LARGEST_SIDE = 8192
_LEVELS = 65535


def image_size(image: EncodedImage) -> tuple[int, int]:
    """Width and height."""
    try:
        if image.mime == "image/x-exr":
            height, width, _ = decode_exr(image.data).shape
        else:
            width, height = Image.open(io.BytesIO(image.data)).size
    except UNREADABLE:
        raise undecodable(image) from None
    if max(width, height) > LARGEST_SIDE:
        raise InputError(f"the texture {image.name} is {width} × {height}; reduce it to at most {LARGEST_SIDE} a side")
    return width, height


def decode_texels(image: EncodedImage) -> np.ndarray:
    try:
        if image.mime == "image/x-exr":
            return decode_exr(image.data)
        picture = Image.open(io.BytesIO(image.data))
        if _is_deep(image, picture):
            picture.load()  # fails quietly on a damaged file, where OpenCV would print
            return _swap_red_and_blue(cv2.imdecode(np.frombuffer(image.data, np.uint8), cv2.IMREAD_UNCHANGED))
        mode = "RGBA" if picture.has_transparency_data else "L" if picture.mode in ("1", "L") else "RGB"
        return np.atleast_3d(np.array(picture if picture.mode == mode else picture.convert(mode)))
    except UNREADABLE:
        raise undecodable(image) from None


def _is_deep(image: EncodedImage, picture: Image.Image) -> bool:
    """Pillow would cut colour of more than 8 bits down."""
    if picture.format == "TIFF":
        return max(picture.tag_v2.get(258, (8,))) > 8  # type: ignore[attr-defined]  # BitsPerSample
    return picture.format == "PNG" and image.data[24] == 16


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
