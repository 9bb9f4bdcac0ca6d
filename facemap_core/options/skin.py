"""Options of `skin maps`, `skin edit`, `skin match`, `skin correct` and `skin audit`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from facemap_core.options.face import LandmarkOptions
from facemap_core.options.fields import Options, option


@dataclass(frozen=True, kw_only=True)
class MapsOptions(LandmarkOptions):
    mask: Path | None = option(None, "Work only where this picture is white, in the albedo's layout", metavar="FILE")


@dataclass(frozen=True, kw_only=True)
class RegionOptions(MapsOptions):
    protect: bool = option(True, "Find the skin, and leave eyes, hair and cloth alone")


@dataclass(frozen=True, kw_only=True)
class EditOptions(RegionOptions):
    melanin: float = option(0.0, "Double the melanin this many times; -1 halves it", low=-6, high=6, metavar="N")
    blood: float = option(0.0, "Double the haemoglobin this many times; -1 halves it", low=-6, high=6, metavar="N")
    eumelanin: float = option(
        0.0, "Add this to the share of the melanin that is brown", low=-1, high=1, metavar="SHARE"
    )
    oxygen: float = option(0.0, "Add this to the share of the blood that has oxygen", low=-1, high=1, metavar="SHARE")
    tan: float = option(0.0, "More melanin, and browner: 1 is a summer's tan", low=0, high=3, metavar="AMOUNT")
    pallor: float = option(0.0, "Less blood, with less oxygen: 1 is a faint", low=0, high=3, metavar="AMOUNT")
    flush: float = option(0.0, "More blood, with more oxygen: 1 is a hard run", low=0, high=3, metavar="AMOUNT")
    maps: Path | None = option(None, "Follow the maps from `skin maps` that you have painted on", metavar="DIR")

    @property
    def amounts(self) -> tuple[float, float, float, float]:
        """Melanin, blood, eumelanin and oxygen, with the three looks added in."""
        return (
            self.melanin + self.tan,
            self.blood + self.flush - 1.5 * self.pallor,
            self.eumelanin + 0.1 * self.tan,
            self.oxygen + 0.1 * (self.flush - self.pallor),
        )


@dataclass(frozen=True, kw_only=True)
class SearchOptions(Options):
    free: Literal["two", "five"] = option("two", "Search melanin and dermal haemoglobin, or all five chromophores")
    cues: bool = option(True, "Measure the light from the whites of the eyes and from highlights")
    force: bool = option(False, "Follow the photograph even where it cannot be trusted")


@dataclass(frozen=True, kw_only=True)
class CorrectOptions(SearchOptions):
    deca: Path | None = option(
        None, "Take geometry, light and albedo from DECA: its .mat file, or its output folder", metavar="PATH"
    )


@dataclass(frozen=True, kw_only=True)
class MatchOptions(RegionOptions, SearchOptions):
    pass


@dataclass(frozen=True, kw_only=True)
class AuditOptions(CorrectOptions):
    plot: bool = option(True, "Draw the plots, which need matplotlib")
