"""Image files as bytes and as pixels."""

from __future__ import annotations

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageOps

from facemap_core.base.errors import InputError, naming
from facemap_core.base.limits import MOST_PIXELS, check_pixel_count, too_many_pixels
from facemap_core.base.optional import codec
from facemap_core.base.suffixes import WRITTEN_SUFFIXES
from facemap_core.image import exr
from facemap_core.image.encoded import KTX2, EncodedImage

# Pillow knows more, but some of the rest take any text for a picture, and one runs Ghostscript.
_PILLOW = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "DDS", "PSD", "JPEG2000", "SGI", "PCX", "TGA")
_SUFFIXES = {
    "jpeg": (".jpg", ".jpeg"),
    "tiff": (".tif", ".tiff"),
    "heic": (".heic", ".heif"),
    "jpeg2000": (".jp2", ".j2k"),
    "ppm": (".ppm", ".pgm", ".pbm", ".pnm"),
    "sgi": (".sgi", ".rgb"),
}
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx")
_UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, LookupError, TypeError, struct.error)

Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2  # Pillow refuses from twice this, and only warns before
warnings.filterwarnings(
    "ignore", module=r"PIL\.(Image|TiffImagePlugin)$", message="(?i).*(bomb|exif|truncated|metadata)"
)


@contextmanager
def decoding(subject: str = "the picture") -> Iterator[None]:
    """Turn a decoder's failure into one line."""
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise too_many_pixels(subject) from None
    except _UNREADABLE:
        raise InputError(f"{subject} is damaged or of an unknown kind; save it again as PNG or JPEG") from None


def open_picture(data: bytes) -> Image.Image:
    """A picture that is within the limit. EXR becomes 8-bit sRGB. Call it, and use the result, while `decoding`."""
    kind = _own_kind(data)
    if kind == "image/x-exr":
        return Image.fromarray(_shown(exr.decode_exr(data)))
    if kind == "image/ktx2":
        check_pixel_count(*picture_size(data))
        texture = codec("opengl_basisu", "a KTX2 texture").open(data)
        rgba = Image.fromarray(texture.transcode("rgba8").data)
        return rgba if texture.has_alpha else rgba.convert("RGB")
    if kind == "image/heic":
        picture: Image.Image = codec("pi_heif", "a HEIC picture").HeifImageFile(io.BytesIO(data))
        check_pixel_count(*picture.size)
        return picture
    return Image.open(io.BytesIO(data), formats=_PILLOW)


def picture_size(data: bytes) -> tuple[int, int]:
    """Width and height, from the header."""
    if data.startswith(KTX2):
        return struct.unpack_from("<II", data, 20)
    return exr.exr_size(data) if data.startswith(exr.MAGIC) else open_picture(data).size


def decode_picture(data: bytes) -> np.ndarray:
    """A photograph as 8-bit RGB, turned the way its EXIF tag says."""
    with decoding():
        return np.array(_eight_bit(ImageOps.exif_transpose(open_picture(data))).convert("RGB"))


def encode_picture(pixels: np.ndarray, suffix: str = ".png") -> bytes:
    if suffix.lower() not in WRITTEN_SUFFIXES:
        raise InputError(f"cannot write this picture as {suffix}; end the name with {', '.join(WRITTEN_SUFFIXES)}")
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, Image.registered_extensions()[suffix.lower()], quality=92)
    return stream.getvalue()


def decode_texture(texture: EncodedImage, largest: int | None) -> np.ndarray:
    with decoding_texture(texture):
        image = open_picture(texture.data)
        if largest:
            image.draft(None, (largest, largest))
        rgba = _eight_bit(image).convert("RGBA")
    return np.array(rgba.reduce(-(-max(rgba.size) // largest)) if largest else rgba)


@contextmanager
def decoding_texture(texture: EncodedImage) -> Iterator[None]:
    with naming(f"the texture {texture.name} cannot be decoded"), decoding("it"):
        yield


def mime_type(image: EncodedImage) -> str | None:
    if kind := _own_kind(image.data):
        return kind
    try:
        name = str(open_picture(image.data).format)
    except Image.DecompressionBombError:
        raise too_many_pixels(f"the texture {image.name}") from None
    except _UNREADABLE:
        return None
    return "image/" + name.lower().replace("mpo", "jpeg")  # a JPEG with a second picture, as cameras write


def suffixes_of(mime: str | None) -> tuple[str, ...]:
    """How the name of such a file may end, the usual way first."""
    kind = (mime or "image/bin").partition("/")[2].removeprefix("x-")
    return _SUFFIXES.get(kind, (f".{kind}",))


def _own_kind(data: bytes) -> str | None:
    """The kinds that Pillow does not read."""
    if data[4:8] == b"ftyp" and any(brand in data[8:40] for brand in _HEIC_BRANDS):
        return "image/heic"
    return "image/ktx2" if data.startswith(KTX2) else "image/x-exr" if data.startswith(exr.MAGIC) else None


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep grey instead of scaling it."""
    if image.mode == "F":
        return Image.fromarray(_shown(np.nan_to_num(np.atleast_3d(np.array(image)))))
    return Image.fromarray((np.array(image) >> 8).astype(np.uint8)) if image.mode.startswith("I") else image


def _shown(light: np.ndarray) -> np.ndarray:
    from facemap_core.image.colour import to_bytes, to_srgb

    values = light.astype(np.float32)
    values[..., :3] = to_srgb(values[..., :3])
    return to_bytes(values[..., 0] if values.shape[2] == 1 else values)
