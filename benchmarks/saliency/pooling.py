"""Site values with less observer noise: a Gaussian process lets nearby sites and kindred distortions share evidence.

Every variance is fitted by marginal likelihood to the heads that are given, so none is chosen on a scored head.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from benchmarks.saliency.study import Answers
from facemap_core.importance.sites import SITES

_PLACES = np.array([site.place for site in SITES.values()])
_DISTANCES = np.linalg.norm(_PLACES[:, None] - _PLACES, axis=-1)
_IS_TEXTURE = np.arange(5) >= 3


def denoised(heads: list[Answers]) -> np.ndarray:
    """What a further head is expected to score, in the shape of Answers.visibility."""
    shape, count = heads[0].visibility.shape, len(heads)
    scores = np.concatenate([(head.visibility - head.visibility.mean()).ravel() for head in heads])
    noise = np.diag(1 / np.concatenate([head.counts.ravel() for head in heads]))
    kinship = [np.ones((1, 1))] if shape[1] == 1 else [np.ones((5, 5)), _IS_TEXTURE[:, None] == _IS_TEXTURE, np.eye(5)]

    def covariances(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of what all heads share, and of the scores."""
        reach, spread, *variances = np.exp(logs)
        places = (np.ones_like(_DISTANCES), np.exp(-((_DISTANCES / reach) ** 2)), np.eye(len(_PLACES)))
        terms = np.array([np.kron(place, kin) for place in places for kin in kinship])
        shared, own = np.tensordot(np.reshape(variances, (2, -1)), terms, 1)
        return shared, np.kron(np.ones((count, count)), shared) + np.kron(np.eye(count), own) + spread * noise

    def surprise(logs: np.ndarray) -> float:
        factor = cho_factor(covariances(logs)[1])
        return scores @ cho_solve(factor, scores) / 2 + np.log(np.diag(factor[0])).sum()

    start = np.log([0.5, 3.5, *[0.01] * (6 * len(kinship))])
    shared, total = covariances(minimize(surprise, start, method="L-BFGS-B", bounds=[(-10, 3)] * len(start)).x)
    level = np.mean([head.visibility for head in heads])
    return level + (np.tile(shared, count) @ np.linalg.solve(total, scores)).reshape(shape)
