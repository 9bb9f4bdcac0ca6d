"""The tasks that a job can chain, and one step of a chain."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from facemap_core.base.suffixes import ALBEDO_SUFFIXES, MODEL_SUFFIXES, TEXTURED_SUFFIXES
from facemap_core.options.contrast import ContrastOptions
from facemap_core.options.decimate import DecimateOptions
from facemap_core.options.fields import describe
from facemap_core.options.skin import CorrectOptions, EditOptions, MapsOptions, MatchOptions
from facemap_core.options.splats import SplatOptions
from facemap_core.options.stimuli import StimuliOptions
from facemap_core.options.texture import TextureOptions

MODEL, SPLATS, PICTURE = "model", "splats", "picture"
SOURCE = "source"
"""What a step reads from when it takes the asset itself."""


class Task(NamedTuple):
    options: type
    reads: tuple[str, ...]
    makes: tuple[str, ...] = ()  # what a later step can read
    saves_as: tuple[str, ...] = ()  # the first serves where the input's own format cannot be written


_MODELS, _TEXTURED, _ALBEDOS = (
    tuple(suffix[1:] for suffix in suffixes) for suffixes in (MODEL_SUFFIXES, TEXTURED_SUFFIXES, ALBEDO_SUFFIXES)
)
TASKS = {
    "decimate": Task(DecimateOptions, (MODEL,), (MODEL,), _MODELS),
    "texture": Task(TextureOptions, (MODEL,), (MODEL,), _TEXTURED),
    "splats": Task(SplatOptions, (MODEL, SPLATS), (SPLATS,), ("ply", "compressed.ply", "spz")),
    "stimuli": Task(StimuliOptions, (MODEL,), (PICTURE,)),
    "contrast": Task(ContrastOptions, (PICTURE,)),
    "skin edit": Task(EditOptions, (MODEL, PICTURE), (MODEL, PICTURE), (*_TEXTURED, *_ALBEDOS)),
    "skin match": Task(MatchOptions, (MODEL, PICTURE), (MODEL, PICTURE), (*_TEXTURED, *_ALBEDOS)),
    "skin maps": Task(MapsOptions, (MODEL, PICTURE)),
    "skin correct": Task(CorrectOptions, (PICTURE,)),
}


@dataclass(frozen=True)
class Step:
    """Holds only what JSON can carry. Paths are absolute, and {name} in them stands for an asset's name."""

    name: str  # also its folder
    task: str
    source: str  # SOURCE, or an earlier step's name
    options: dict[str, Any]
    save_as: str | None = None
    photo: str | None = None

    def options_for(self, stem: str) -> dict[str, Any]:
        paths = {spec.name for spec in describe(TASKS[self.task].options) if spec.kind is Path}
        return {key: for_asset(value, stem) if key in paths else value for key, value in self.options.items()}


def for_asset(template: str, stem: str) -> Path:
    return Path(template.replace("{name}", stem))


def split_name(path: Path) -> tuple[str, str]:
    """A file's name without its format, and the format as `save_as` spells it."""
    if path.name.lower().endswith(".compressed.ply"):
        return Path(path.stem).stem, "compressed.ply"
    return path.stem, path.suffix[1:].lower()
