"""Options of `compare`."""

from __future__ import annotations

from dataclasses import dataclass

from facemap_core.base.errors import InputError
from facemap_core.options.face import LandmarkOptions
from facemap_core.options.fields import option


@dataclass(frozen=True, kw_only=True)
class CompareOptions(LandmarkOptions):
    no_face: bool = option(False, "Do not look for a face: show the whole model from four sides")
    pose: tuple[str, ...] = option(
        (),
        "Poses to show instead of a blink, a smile and an open jaw, such as jawOpen or browInnerUp+mouthPucker=0.5",
        metavar="KEYS",
    )
    size: int = option(800, "Width and height of the pictures", low=64, high=2048, metavar="PIXELS")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.no_face and self.anchors is not None:
            raise InputError("--anchors and --no-face contradict each other; give one of them")
