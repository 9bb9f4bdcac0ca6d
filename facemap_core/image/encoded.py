"""A texture as its file holds it. This imports no decoder until asked, as a plain Blender has none."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from facemap_core.base.errors import InputError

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

        return mime_type(self.data)

    def pixels(self, largest: int | None = None) -> np.ndarray:
        """8-bit RGBA, reduced by a whole factor to at most `largest` on a side."""
        from facemap_core.image.codec import decode_texture

        return decode_texture(self, largest)

    @cached_property
    def preview(self) -> np.ndarray | None:
        """Small 8-bit RGBA for analysis, which goes on without the texture (None) when it cannot be decoded."""
        try:
            return self.pixels(_PREVIEW_SIZE)
        except InputError:
            return None
