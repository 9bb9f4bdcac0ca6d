"""Balanced contrast, a quadratic in the three components, and agreement with people's scores."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

TERMS = ("O", "E", "M", "OO", "EE", "MM", "OE", "OM", "EM")
PUBLISHED = np.array([0.6543, 0.0039, 0.5306, -0.5738, -0.4526, -0.3662, 0.7366, 0.2660, 0.1194])
"""Table S7 of the paper: the mannequin Diana, in mixed lighting."""

FEWEST_TO_RANK = 3  # two values always standardise to -1 and 1, however close they are
FEWEST_TO_FIT = len(TERMS) + 3  # the terms, the constant, one picture left out and one to spare
FEWEST_TO_CORRELATE = 3


class Fit(NamedTuple):
    coefficients: np.ndarray  # of TERMS, then the constant
    fitted: np.ndarray  # for every rendering, scored or not
    held_out: np.ndarray  # for each scored rendering, from a fit to the others; NaN for the rest


def terms(values: np.ndarray) -> np.ndarray:
    """(N, 9) TERMS from (N, 3) overall, eye and micro-contrast, standardised within these N renderings."""
    centred, deviation = values - values.mean(axis=0), values.std(axis=0)
    o, e, m = np.divide(centred, deviation, out=np.zeros_like(centred), where=deviation > 1e-7).T
    return np.column_stack([o, e, m, o * o, e * e, m * m, o * e, o * m, e * m])


def balanced(values: np.ndarray) -> np.ndarray:
    """The published quadratic. It is relative to the set: adding a rendering changes every other one's value."""
    return (terms(values) * PUBLISHED).sum(axis=1)


def fit(values: np.ndarray, scores: np.ndarray) -> Fit:
    """The quadratic by least squares. `scores` is NaN for a rendering that has none."""
    design, scored = np.c_[terms(values), np.ones(len(values))], np.isfinite(scores)
    rows, targets = design[scored], scores[scored]
    normal, moments = rows.T @ rows, rows.T @ targets
    coefficients = np.linalg.lstsq(rows, targets, rcond=1e-6)[0]
    without_each = np.linalg.pinv(normal - rows[:, :, None] * rows[:, None], 1e-12, hermitian=True)
    held_out = np.full(len(values), np.nan)
    held_out[scored] = np.einsum("ni,nij,nj->n", rows, without_each, moments - rows * targets[:, None])
    return Fit(coefficients, design @ coefficients, held_out)


def agreement(values: np.ndarray, scores: np.ndarray) -> dict[str, float | None]:
    """PLCC and SRCC over the pairs without NaN. None where they are too few, or one side is constant."""
    both = np.isfinite(values) & np.isfinite(scores)
    pair = values[both], scores[both]
    if both.sum() < FEWEST_TO_CORRELATE or not all(np.ptp(side) for side in pair):
        return {"plcc": None, "srcc": None, "count": int(both.sum())}
    from scipy.stats import rankdata

    plcc, srcc = np.corrcoef(*pair)[0, 1], np.corrcoef(*map(rankdata, pair))[0, 1]
    return {"plcc": float(plcc), "srcc": float(srcc), "count": int(both.sum())}
