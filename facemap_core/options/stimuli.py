"""Options of `stimuli`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from facemap_core.options.face import LandmarkOptions
from facemap_core.options.fields import option

Distortion = Literal["simplify", "quantise", "smooth", "noise", "jpeg", "basis", "mip", "splats"]
PAPER = ("simplify", "smooth", "jpeg", "mip", "splats")


@dataclass(frozen=True, kw_only=True)
class StimuliOptions(LandmarkOptions):
    distortions: tuple[Distortion, ...] = option(
        (), f"What to do to each head. Default: the paper's {', '.join(PAPER)}"
    )
    levels: tuple[int, ...] = option((), "From 1, the faintest, to 6. Default: all six", low=1, high=6, metavar="N")
    sites: tuple[str, ...] = option(
        (), "Distort only here, one site at a time: nose_tip, eye... or `all`. Default: `whole`", metavar="SITE"
    )
    site_radius: float = option(22.0, "How far a site reaches, in millimetres", low=2, high=200, metavar="MM")
    renderer: Literal["fast", "eevee", "cycles"] = option("fast", "EEVEE and Cycles need Blender")
    size: int = option(512, "Width and height of a view", low=128, high=2048, metavar="PIXELS")
    samples: int = option(64, "Samples a pixel in EEVEE and Cycles", low=1, high=4096, metavar="N")
    hdri: Path | None = option(None, "Light with this panorama (.hdr or .exr) instead of the studio", metavar="FILE")
    patch_files: bool = option(True, "Write each 64 × 64 patch as a file; the study page works without them")
    seed: int = option(0, "Seeds the noise, the block compression and Cycles", low=0, high=2**31 - 1, metavar="N")
