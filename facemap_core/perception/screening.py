"""Finding the observers whose answers the others' do not predict."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from facemap_core.base.progress import Progress, silent
from facemap_core.perception.thurstone import Comparisons

LIMITS = {"mad": 3.0, "pwcmp": 1.5}
_FEWEST_OBSERVERS = 5  # fewer have no spread to stand out from
_MAD_TO_DEVIATION = 1.4826


class Observer(NamedTuple):
    name: str
    trials: int
    likelihood: float  # the mean log likelihood of an answer, under the scores of everybody else
    mad: float  # scaled median absolute deviations below the median
    pwcmp: float  # interquartile ranges below the first quartile

    def fails(self, rule: str) -> bool:
        return rule in LIMITS and getattr(self, rule) > LIMITS[rule]


def screen(
    comparisons: Comparisons, names: list[str], observer: np.ndarray, scene: np.ndarray, progress: Progress = silent
) -> list[Observer]:
    """Each scene is scaled apart, as in pwcmp. A mean, not a sum, so that a long session does not make an outlier."""
    totals, scenes = np.zeros(len(names)), np.unique(scene)
    for done, number in enumerate(scenes):
        rows = np.flatnonzero(scene == number)
        shown, who = comparisons.among(rows)[1], observer[rows]
        everybody = shown.fit()
        for one in np.unique(who):
            progress("Screening observers", (done + one / len(names)) / len(scenes))
            totals[one] += shown.log_likelihoods(shown.fit(who != one, everybody))[who == one].sum()
    trials = np.bincount(observer)
    likelihood = totals / trials
    first, median, third = np.percentile(likelihood, (25, 50, 75), method="hazen")
    mad = _below(likelihood, median, _MAD_TO_DEVIATION * np.median(np.abs(likelihood - median)))
    pwcmp = _below(likelihood, first, third - first)
    columns = (column.tolist() for column in (trials, likelihood, mad, pwcmp))
    return [Observer(*row) for row in zip(names, *columns, strict=True)]


def _below(values: np.ndarray, edge: float, spread: float) -> np.ndarray:
    if len(values) < _FEWEST_OBSERVERS or spread < 1e-6:
        return np.zeros(len(values))
    return np.maximum(edge - values, 0) / spread
