"""Options of `splats`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from facemap_core.base.errors import InputError
from facemap_core.options.face import BudgetOptions
from facemap_core.options.fields import option

MOST_FROM_A_MESH = 1_048_576


@dataclass(frozen=True, kw_only=True)
class SplatOptions(BudgetOptions):
    count: int = option(16384, "Exactly how many splats to make, or to keep", low=1, metavar="N")
    allocation: Literal["saliency", "uniform", "spectral"] = option(
        "saliency", "Where the splats go; uniform and spectral are baselines"
    )
    refine: bool = option(False, "Optimise the splats against views of the source: slower, and much sharper")
    steps: int | None = option(
        None, "Steps of --refine, of eight views each (default: 500)", low=1, high=1_000_000, metavar="N"
    )
    device: Literal["auto", "cpu", "cuda"] = option("auto", "What --refine runs on; auto takes CUDA if gsplat works")
    light: Literal["auto", "none", "studio"] = option(
        "auto", "Light to bake into a mesh's colours; auto lights only a mesh without texture or vertex colours"
    )
    flip: bool = option(False, "Turn the result upside down, for a viewer or a capture that has Y up")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps is not None and not self.refine:
            raise InputError("--steps belongs to --refine; add --refine, or leave it out")
