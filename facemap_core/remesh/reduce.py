"""One step down: collapse, then refit."""

from __future__ import annotations

import math

import numpy as np

from facemap_core.base.progress import Progress, silent, span
from facemap_core.remesh.collapse import collapse
from facemap_core.remesh.fabric import follow
from facemap_core.remesh.level import Level
from facemap_core.remesh.refit import refit
from facemap_core.remesh.samples import Samples
from facemap_core.remesh.ties import Ties
from facemap_core.remesh.weave import Weave

_SAMPLES_PER_FACE = (6, 30)
_SAMPLE_LIMIT = 200_000  # levels that need more differ little from the source, and get a lighter fit


def reduce(weave: Weave, level: Level, most: int, least: int, fit: bool, progress: Progress = silent) -> Level:
    """A level with `least` to `most` triangles, or as near as the mesh allows. `level` is left as it is."""
    start = weave.tally.count(level.fabric)

    def on_pass(count: int) -> None:
        progress("Collapsing edges", 0.5 * math.log(start / count) / math.log(start / most))

    fabric, moves = collapse(level.fabric, level.topology, weave.tally, most, least, on_pass)
    level = Level(fabric, follow(level.owners, moves))
    if fit and start > most:
        fit_level(weave, level, span(progress, 0.5, 1))
    return level


def fit_level(weave: Weave, level: Level, progress: Progress, hold_shape: bool = False) -> None:
    samples = sample_level(weave, level)
    rounds = 10 if len(samples.faces) <= _SAMPLE_LIMIT else 5
    smooth = Ties(weave.fabric, level.fabric, level.owners).normals()
    refit(
        level.fabric, samples, smooth, rounds, lambda turn: progress("Fitting to the source", turn / rounds), hold_shape
    )


def sample_level(weave: Weave, level: Level) -> Samples:
    count = int(np.clip(_SAMPLE_LIMIT, *np.multiply(_SAMPLES_PER_FACE, len(level.fabric.triangles))))
    return Samples.of(weave.fabric, weave.areas, level.fabric, level.owners, count)
