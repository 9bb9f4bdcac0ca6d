"""From tables of trials to a table of scores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.progress import Progress, span
from facemap_core.options.study import ScaleOptions
from facemap_core.perception.screening import Observer, screen
from facemap_core.perception.tables import coded, encode_table, label_key
from facemap_core.perception.thurstone import MOST_CONDITIONS, Comparisons
from facemap_core.perception.trials import OBSERVER, Trials


class Score(NamedTuple):
    condition: str
    jod: float
    jod_low: float | None  # None without bootstrap samples
    jod_high: float | None
    group: str = ""


@dataclass(frozen=True)
class Scale:
    scores: list[Score]
    observers: list[Observer]
    dropped: list[str]  # observers whose trials were left out
    trials: int
    group_column: str = ""

    @property
    def jod(self) -> dict[str, float]:
        """By condition, averaged over any groups. The `scores` option of other tasks takes this."""
        values: dict[str, list[float]] = {}
        for score in self.scores:
            values.setdefault(score.condition, []).append(score.jod)
        return {condition: float(np.mean(jods)) for condition, jods in values.items()}

    def csv(self) -> bytes:
        header = (*Score._fields[:-1], *filter(None, [self.group_column]))
        return encode_table(header, (score[: len(header)] for score in self.scores))


def scale_trials(trials: Trials, options: ScaleOptions, progress: Progress) -> Scale:
    chose_a = trials.chose_a()
    by = options.by or (["condition"] if "condition" in trials.paired else trials.paired) or ["condition"]
    conditions, sides = coded(trials.conditions(by))
    if len(conditions) > MOST_CONDITIONS:
        raise InputError(f"{len(conditions):,} conditions are past the limit of {MOST_CONDITIONS:,}; use fewer in --by")
    if len(conditions) < 2:
        raise InputError(f"every trial shows only {conditions[0]!r:.40}; name columns that differ with --by")
    a, b = sides.reshape(2, -1)
    comparisons = Comparisons(np.where(chose_a, a, b), np.where(chose_a, b, a), len(conditions))
    names, observer = coded(trials.column(*OBSERVER))
    groups, group = coded(trials.column(options.group) if options.group else [""] * len(a))
    scene = coded(trials.column("scene"))[1] if trials.has("scene") and not options.group else group

    observers = screen(comparisons, names, observer, scene, span(progress, 0, 0.2))
    dropped = np.array([one.fails(options.drop) for one in observers])
    kept, scores = ~dropped[observer], []
    for number in np.unique(group[kept]):
        rows = np.flatnonzero(kept & (group == number))
        shown, part = comparisons.among(rows)
        report = span(progress, 0.2 + 0.8 * number / len(groups), 0.2 + 0.8 * (number + 1) / len(groups))
        scores += _scores(part, [conditions[i] for i in shown], observer[rows], groups[number], options, report)
    return Scale(scores, observers, [names[i] for i in np.flatnonzero(dropped)], int(kept.sum()), options.group)


def _scores(
    part: Comparisons, names: list[str], observer: np.ndarray, group: str, options: ScaleOptions, progress: Progress
) -> list[Score]:
    where = f" in {group}" if group else ""
    island = part.islands()
    if island.any():
        sizes = np.bincount(island)
        apart = names[np.flatnonzero(island == sizes.argmin())[0]]
        other = names[np.flatnonzero(island != sizes.argmin())[0]]
        raise InputError(
            f"the comparisons{where} do not connect: they fall into {len(sizes)} sets, and no chain of trials links "
            f"{apart!r:.60} to {other!r:.60}; add trials across the sets, or use fewer columns in --by"
        )
    keys = [label_key(name) for name in names]
    if options.reference and label_key(options.reference) not in keys:
        raise InputError(f"no condition{where} is called {options.reference!r}; choose from {', '.join(names):.200}")
    units = observer if np.ptp(observer) else np.arange(len(observer))  # a lone observer's trials are resampled
    fits = np.vstack([part.fit(), part.bootstrap(units, options.bootstrap, options.seed, progress)])
    if options.reference:
        fits = fits - fits[:, [keys.index(label_key(options.reference))]]
    low = high = [None] * len(names)
    if options.bootstrap:
        tail = (1 - options.confidence) / 2
        low, high = np.quantile(fits[1:], (tail, 1 - tail), axis=0, method="hazen").round(6).tolist()
    return [Score(*row, group) for row in zip(names, fits[0].round(6).tolist(), low, high, strict=True)]
