"""Blender's images as the core's, and back."""

from __future__ import annotations

import tempfile
from pathlib import Path

import bpy
import numpy as np

from facemap_core.image.encoded import EncodedImage

_SUFFIXES = {b"\x89PNG": ".png", b"\xff\xd8": ".jpg", b"RIFF": ".webp"}  # files that the core gets byte for byte


def image_path(image: bpy.types.Image) -> Path:
    path = bpy.path.abspath(image.filepath, library=image.library)
    return Path(path.replace("<UDIM>", str(image.tiles[0].number)) if image.source == "TILED" else path)


def read_image(image: bpy.types.Image, webp: bool = True) -> EncodedImage | None:
    """None when its file is missing. Unsaved paint, generated images and other formats become PNG."""
    stem = Path(bpy.path.clean_name(Path(image.name).stem))
    if image.source != "GENERATED" and not image.is_dirty:
        if not image.packed_file and not image_path(image).is_file():
            return None
        data = image.packed_file.data if image.packed_file else image_path(image).read_bytes()
        for start, suffix in _SUFFIXES.items():
            if data.startswith(start) and (webp or suffix != ".webp"):
                return EncodedImage(f"{stem}{suffix}", data)
    return EncodedImage(f"{stem}.png", _as_png(image)) if all(image.size) else None


def packed_image(image: EncodedImage, is_data: bool = False) -> bpy.types.Image:
    """A new image that is packed into the .blend file."""
    made = bpy.data.images.new(image.name or "Image", 1, 1, alpha=True)
    made.pack(data=image.data, data_len=len(image.data))
    made.source, made.filepath_raw = "FILE", f"//textures/{made.name}"
    made.colorspace_settings.is_data = is_data
    return made


def _as_png(image: bpy.types.Image) -> bytes:
    """Through a copy: saving the image itself would mark the artist's paint as saved."""
    pixels = np.empty((image.size[0] * image.size[1], image.channels), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    if image.channels != 4:
        pixels = np.c_[pixels[:, [0, 1, 2] if image.channels == 3 else [0, 0, 0]], np.ones(len(pixels), np.float32)]
    copy = bpy.data.images.new(
        "copy", *image.size, alpha=True, float_buffer=image.is_float, is_data=image.colorspace_settings.is_data
    )
    try:
        copy.pixels.foreach_set(pixels.ravel())
        copy.file_format = "PNG"
        with tempfile.TemporaryDirectory() as folder:
            copy.save(filepath=f"{folder}/copy.png")
            return Path(folder, "copy.png").read_bytes()
    finally:
        bpy.data.images.remove(copy)
