"""Options of `demo`."""

from __future__ import annotations

from dataclasses import dataclass

from facemap_core.options.fields import Options, option


@dataclass(frozen=True, kw_only=True)
class DemoOptions(Options):
    triangles: tuple[int, ...] = option((4000, 1500), "The budget of each LOD", low=1, metavar="N")
    tone: float = option(0.35, "The sample's skin, from light (0) to dark (1)", low=0, high=1)
