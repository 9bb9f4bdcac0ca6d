"""Options of `texture`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from facemap_core.base.errors import InputError
from facemap_core.options.face import BudgetOptions
from facemap_core.options.fields import option

MODES = ("size", "quadtree", "max_bytes")


@dataclass(frozen=True, kw_only=True)
class TextureOptions(BudgetOptions):
    size: int | None = option(
        None, "Move the UVs and rebake every map at this width and height", low=16, high=4096, metavar="PIXELS"
    )
    quadtree: bool = option(False, "Turn each colour map into squares of one colour, small where people look")
    max_bytes: int | None = option(None, "Encode all the images within this many bytes together", low=1, metavar="N")
    leaves: int | None = option(
        None, "Most squares in a quadtree; without it, one for every 32 texels in use", low=1, metavar="N"
    )
    split: Literal["saliency", "histogram"] = option(
        "saliency", "Which square of a quadtree splits next; histogram is the baseline that knows no face"
    )
    format: Literal["auto", "jpeg", "webp"] = option(
        "auto", "What a byte budget is spent on; auto is WebP for a source that is WebP or has alpha, and else JPEG"
    )
    visibility: bool = option(True, "Spend little on surface that cannot be seen from outside")

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(bool(getattr(self, mode)) for mode in MODES) != 1:
            raise InputError("give exactly one of --size, --quadtree and --max-bytes")
        if not self.quadtree and (self.leaves or self.split != "saliency"):
            raise InputError("--leaves and --split are for --quadtree; leave them out")
        if not self.max_bytes and self.format != "auto":
            raise InputError("--format is for --max-bytes; leave it out")
