"""Options of `study serve`, `study export`, `study scale` and `study anova`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from facemap_core.options.fields import Options, option


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Options):
    database: Path | None = option(None, "Where the answers are kept, if not in DIR/study.sqlite", metavar="FILE")


@dataclass(frozen=True, kw_only=True)
class ServeOptions(ExportOptions):
    host: str = option("127.0.0.1", "The address to listen on; anybody who can reach it can answer", metavar="ADDRESS")
    port: int = option(8642, "The port to listen on; 0 takes a free one", low=0, high=65535, metavar="N")
    show: Literal["patches", "views"] = option("patches", "Show 64 × 64 patches, or whole views")
    method: Literal["quest", "random"] = option("quest", "Keep levels near each observer's threshold, or use them all")
    trials: int = option(100, "Pairs for each observer", low=0, high=5000, metavar="N")
    ratings: int = option(10, "Slider ratings for each observer, after the pairs", low=0, high=5000, metavar="N")
    zoom: int = option(1, "Screen pixels across for each pixel of a picture", low=1, high=16, metavar="N")
    blank: int = option(200, "The blank between trials, in milliseconds", low=0, high=10000, metavar="MS")
    seed: int = option(0, "Seeds the order of the trials and their sides", low=0, metavar="N")


@dataclass(frozen=True, kw_only=True)
class ScaleOptions(Options):
    by: tuple[str, ...] = option(
        (), "What makes a condition: `part` means part_A and part_B. Default: all such pairs", metavar="COLUMN"
    )
    group: str = option("", "Scale each value of this column apart, such as each scene", metavar="COLUMN")
    reference: str = option("", "Put this condition at 0 JOD, instead of the mean", metavar="CONDITION")
    bootstrap: int = option(500, "Resamplings of the observers; 0 gives no intervals", low=0, high=100_000, metavar="N")
    confidence: float = option(0.95, "The share of those that an interval holds", low=0.5, high=0.999, metavar="P")
    drop: Literal["none", "mad", "pwcmp"] = option("none", "Leave out the observers who are outliers by this rule")
    seed: int = option(0, "Seeds the resampling", low=0, metavar="N")


@dataclass(frozen=True, kw_only=True)
class AnovaOptions(Options):
    factors: tuple[str, ...] = option(
        (), "What may matter. Default: level, distortion, part, method, condition, scene, observer", metavar="COLUMN"
    )
    response: str = option("", "The numbers to explain. Default: the choices, or else `rating`", metavar="COLUMN")
    interactions: bool = option(False, "Add the two-way interactions")
