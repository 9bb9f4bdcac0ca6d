"""A texture as its file holds it. This imports no decoder until asked, as a plain Blender has none."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.notices import warn
from facemap_core.base.optional import MissingCodecError

KTX2 = b"\xabKTX 20"
_PREVIEW_SIZE = 1024


@dataclass(frozen=True, eq=False)
class EncodedImage:
    """Written back byte for byte."""

    name: str
    data: bytes = field(repr=False)

    @cached_property
    def mime(self) -> str | None:
        """None when the bytes are no image that we know."""
        from facemap_core.image.codec import mime_type

        return mime_type(self)

    @property
    def stem(self) -> str:
        """The name without a picture's suffix. Other dots stay."""
        return re.sub(r"(?i)\.(png|jpe?g|webp|bmp|tiff?|tga|exr|ktx2|hei[cf]|avif|dds|psd|gif)$", "", self.name)

    def pixels(self, largest: int | None = None) -> np.ndarray:
        """8-bit RGBA, reduced by a whole factor to at most `largest` on a side."""
        from facemap_core.image.codec import decode_texture

        return decode_texture(self, largest)

    @cached_property
    def preview(self) -> np.ndarray | None:
        """Small pixels for analysis."""
        return self.pixels_if_sound(_PREVIEW_SIZE)

    def pixels_if_sound(self, largest: int) -> np.ndarray | None:
        """For work that goes on without the texture (None) when it cannot be decoded."""
        try:
            return self.pixels(largest)
        except MissingCodecError as error:
            warn(f"{error}. Going on without it")
            return None
        except InputError:
            return None
