"""Options of the tasks that find a face and weigh it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from facemap_core.base.errors import InputError
from facemap_core.options.fields import Options, option

MapKind = Literal["overall", "geometry", "texture"]


@dataclass(frozen=True, kw_only=True)
class LandmarkOptions(Options):
    anchors: Path | None = option(
        None, "Use these anchors instead of finding the face: JSON, as `landmarks --json` prints it", metavar="FILE"
    )


@dataclass(frozen=True, kw_only=True)
class MapOptions(LandmarkOptions):
    """For every task that uses a saliency map."""

    scores: Path | None = option(
        None, "Build the map from your own study: the CSV that `study scale --by part` writes", metavar="FILE"
    )
    saliency_map: Literal["interpolated", "learned"] | None = option(
        None, "The same map on every face (the default), or one that a network adapts to this head", flag="--map"
    )
    saliency_model: Path | None = option(
        None,
        "Adapt the map to this head with your own network: a file that `train` wrote",
        flag="--model",
        metavar="FILE",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.saliency_map == "interpolated" and self.saliency_model is not None:
            raise InputError("--model gives a learned map, and --map asks for the other; give one of them")

    @property
    def is_learned(self) -> bool:
        return self.saliency_map == "learned" or self.saliency_model is not None


@dataclass(frozen=True, kw_only=True)
class SaliencyOptions(MapOptions):
    kind: MapKind = option("overall", "Which flaws the map is for", flag="--for")
    size: int = option(1024, "Width and height of a UV-space image", low=16, high=8192, metavar="PIXELS")


@dataclass(frozen=True, kw_only=True)
class BudgetOptions(MapOptions):
    """For every task that shares out a budget by saliency."""

    strength: float = option(
        1.0, "How much the face is favoured: 0 treats all surface alike, 3 is strongly face-first", low=0, high=3
    )
    no_face: bool = option(False, "Do not look for a face: for props and creatures")

    def __post_init__(self) -> None:
        super().__post_init__()
        for flag, value in {"--anchors": self.anchors, "--scores": self.scores, "--model": self.saliency_model}.items():
            if self.no_face and value is not None:
                raise InputError(f"{flag} and --no-face contradict each other; give one of them")

    @property
    def uses_face(self) -> bool:
        return self.strength > 0 and not self.no_face
