"""Thurstone Case V scaling of pairwise comparisons to just-objectionable differences (JOD)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr

from facemap_core.base.progress import Progress, silent

SIGMA = 1.4826
"""P(A is chosen) = Φ((A - B) / SIGMA), so that 1 JOD is a preference of 75%."""

MOST_CONDITIONS = 2000
_PRIOR_JOD = 5.0  # the deviation of a Gaussian prior on each score: wide, but unanimous pairs stay finite
_LONGEST_STEP = 3.0


@dataclass(frozen=True, eq=False)
class Comparisons:
    winner: np.ndarray  # (N,) a number below `conditions`
    loser: np.ndarray
    conditions: int

    def fit(self, weights: np.ndarray | None = None, start: np.ndarray | None = None) -> np.ndarray:
        """The most probable scores, with a mean of zero, when each comparison counts `weights` times."""
        count, (pairs, pair) = self.conditions, self._pairs
        winner, loser = np.divmod(pairs, count)
        votes = np.bincount(pair, weights, len(pairs))
        jod = np.zeros(count) if start is None else start.copy()
        for _ in range(100):  # Newton's method; the problem is convex
            z = (jod[winner] - jod[loser]) / SIGMA
            hazard = np.exp(-0.5 * z * z - log_ndtr(z)) / np.sqrt(2 * np.pi)
            pull = votes * hazard / SIGMA
            gradient = np.bincount(winner, pull, count) - np.bincount(loser, pull, count) - jod / _PRIOR_JOD**2
            links = np.bincount(pairs, pull * (z + hazard) / SIGMA, count * count).reshape(count, count)
            links = links + links.T
            step = np.linalg.solve(np.diag(links.sum(axis=1) + _PRIOR_JOD**-2) - links, gradient)
            longest = np.abs(step).max()
            jod += step * (_LONGEST_STEP / max(longest, _LONGEST_STEP))
            if longest < 1e-4:
                break
        return jod - jod.mean()

    def log_likelihoods(self, jod: np.ndarray) -> np.ndarray:
        """Of each answer, given the scores."""
        return log_ndtr((jod[self.winner] - jod[self.loser]) / SIGMA)

    def bootstrap(self, units: np.ndarray, samples: int, seed: int, progress: Progress = silent) -> np.ndarray:
        """(samples, conditions) scores, each from a resampling of the `units` that the comparisons belong to."""
        random, start = np.random.default_rng(seed), self.fit()
        distinct, unit = np.unique(units, return_inverse=True)
        fits = np.empty((samples, self.conditions))
        for sample in range(samples):
            progress("Bootstrapping", sample / samples)
            drawn = np.bincount(random.integers(len(distinct), size=len(distinct)), minlength=len(distinct))
            fits[sample] = self.fit(drawn[unit], start)
        return fits

    def islands(self) -> np.ndarray:
        """For each condition, a number that it shares with all those that comparisons link it to."""
        from scipy.sparse import coo_array, csgraph

        links = coo_array((np.ones(len(self.winner)), (self.winner, self.loser)), (self.conditions,) * 2)
        return csgraph.connected_components(links.tocsr(), directed=False)[1]

    def among(self, rows: np.ndarray) -> tuple[np.ndarray, Comparisons]:
        """The conditions that some `rows` show, and those rows renumbered to count only them."""
        shown, number = np.unique(np.r_[self.winner[rows], self.loser[rows]], return_inverse=True)
        winner, loser = number.reshape(2, -1)
        return shown, Comparisons(winner, loser, len(shown))

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        pairs, pair = np.unique(self.winner * self.conditions + self.loser, return_inverse=True)
        return pairs, pair
