"""Options of `train`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from facemap_core.base.errors import InputError
from facemap_core.options.fields import Options, option


@dataclass(frozen=True, kw_only=True)
class TrainOptions(Options):
    scores: tuple[Path, ...] = option(
        (), "What `study scale` wrote, by part: one CSV for each head, or one made with --group scene", metavar="FILE"
    )
    anchors: tuple[Path, ...] = option((), "Anchors for each head, instead of finding the faces", metavar="FILE")
    start: Path | None = option(None, "Fine-tune this model instead of the shipped one", metavar="FILE")
    from_scratch: bool = option(False, "Start from random weights")
    epochs: int | None = option(
        None, "Passes over the heads. Default: 40, or 200 from scratch", low=1, high=100_000, metavar="N"
    )
    learning_rate: float | None = option(
        None, "Adam's highest rate. Default: 0.001", low=1e-7, high=0.01, metavar="RATE"
    )
    folds: int = option(
        10, "Leave out up to this many heads, one at a time, to score the training; 0 skips that", low=0, metavar="N"
    )
    seed: int = option(0, "Seeds the first weights and the order of the heads", low=0, high=2**32, metavar="N")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.from_scratch and self.start is not None:
            raise InputError("--start and --from-scratch contradict each other; give one of them")
