"""Image files as bytes and as pixels."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image, ImageOps

from facemap_core.base.errors import InputError
from facemap_core.image import exr
from facemap_core.image.encoded import EncodedImage

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".tga")
_SUFFIXES = {"jpeg": (".jpg", ".jpeg"), "tiff": (".tif", ".tiff")}
UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)


def decode_picture(data: bytes) -> np.ndarray:
    """A photograph as 8-bit RGB, turned the way its EXIF tag says."""
    try:
        return np.array(_eight_bit(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))).convert("RGB"))
    except UNREADABLE:
        raise InputError("the picture is damaged or of an unknown kind; save it again as PNG or JPEG") from None


def encode_picture(pixels: np.ndarray, suffix: str = ".png") -> bytes:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, Image.registered_extensions()[suffix.lower()], quality=92)
    return stream.getvalue()


def _eight_bit(image: Image.Image) -> Image.Image:
    # Pillow's own conversion clips 16-bit grey instead of scaling it.
    return Image.fromarray((np.array(image) >> 8).astype(np.uint8)) if image.mode.startswith("I") else image


def _exr_picture(data: bytes) -> Image.Image:
    from facemap_core.image.colour import to_bytes, to_srgb

    values = exr.decode_exr(data).astype(np.float32)
    values[..., :3] = to_srgb(values[..., :3])
    return Image.fromarray(to_bytes(values[..., 0] if values.shape[2] == 1 else values))


def undecodable(image: EncodedImage) -> InputError:
    return InputError(f"the texture {image.name} cannot be decoded; save it as PNG, JPEG or WebP")


def mime_type(data: bytes) -> str | None:
    if data.startswith(b"\xabKTX 20"):
        return "image/ktx2"
    if data.startswith(exr.MAGIC):
        return "image/x-exr"
    try:
        return Image.open(io.BytesIO(data)).get_format_mimetype() or "image/unknown"
    except UNREADABLE:
        return None


def suffixes_of(mime: str | None) -> tuple[str, ...]:
    """How the name of such a file may end, the usual way first."""
    kind = (mime or "image/bin").partition("/")[2].removeprefix("x-")
    return _SUFFIXES.get(kind, (f".{kind}",))


def decode_texture(texture: EncodedImage, largest: int | None) -> np.ndarray:
    try:
        image = _exr_picture(texture.data) if texture.mime == "image/x-exr" else Image.open(io.BytesIO(texture.data))
        if largest:
            image.draft(None, (largest, largest))
        rgba = _eight_bit(image).convert("RGBA")
    except UNREADABLE:
        raise undecodable(texture) from None
    return np.array(rgba.reduce(-(-max(rgba.size) // largest)) if largest else rgba)
