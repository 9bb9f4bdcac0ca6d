"""How well a map agrees with scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata


class Agreement(NamedTuple):
    srocc: float
    plcc: float
    rmse: float


def agreement(predicted: np.ndarray, measured: np.ndarray) -> Agreement:
    a, b = np.ravel(predicted).astype(float), np.ravel(measured).astype(float)
    return Agreement(_correlation(rankdata(a), rankdata(b)), _correlation(a, b), float(np.sqrt(np.mean((a - b) ** 2))))


def mean_agreements(heads: Sequence[Mapping[str, Agreement]]) -> dict[str, dict[str, float]]:
    """Each map's figures, averaged over heads."""
    means = {name: np.mean([head[name] for head in heads], axis=0).round(4).tolist() for name in heads[0]}
    return {name: Agreement(*figures)._asdict() for name, figures in means.items()}


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    """0 where either is constant."""
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) and np.ptp(b) else 0.0
