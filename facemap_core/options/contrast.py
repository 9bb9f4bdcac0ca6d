"""Options of `contrast`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from facemap_core.base.errors import InputError
from facemap_core.options.fields import Options, option

_MASK = "Your own mask of the {}, white on black; {{name}} in the path stands for each picture's name"


@dataclass(frozen=True, kw_only=True)
class ContrastOptions(Options):
    rank: bool = option(False, "The pictures are renderings of one face: rank them by balanced contrast")
    scores: Path | None = option(
        None, "Rank, and fit and correlate with your own scores: a CSV with the columns file and jod", metavar="FILE"
    )
    score_column: str | None = option(None, "The column of the scores, if it is not jod, score or mos", metavar="NAME")
    aligned: bool = option(False, "The face is in the same place in every picture: use the first one's crop and masks")
    crop: tuple[float, ...] = option(
        (), "Your own crop, in pixels: left, top, width and height", low=-1e5, high=1e5, metavar="N"
    )
    face_mask: Path | None = option(None, _MASK.format("face"), metavar="FILE")
    eye_mask: Path | None = option(None, _MASK.format("eyes"), metavar="FILE")
    skin_mask: Path | None = option(None, _MASK.format("skin"), metavar="FILE")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.crop and (len(self.crop) != 4 or min(self.crop[2:]) < 8):
            raise InputError("--crop needs four numbers: left, top, and a width and height of at least 8 pixels")
        if self.score_column and self.scores is None:
            raise InputError("--score-column names a column of --scores; give that file too")
