"""QUEST (Watson and Pelli 1983): a Bayesian estimate of the level at which a distortion starts to show."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

_GUESS, _LAPSE = 0.5, 0.02
_SLOPE = 0.7  # of the Weibull function, per level


def threshold(answers: Iterable[tuple[int, bool]], lowest: int, highest: int) -> float:
    """The posterior mean of the level at which 81% of answers are right, from (level, was right) pairs."""
    candidates = np.linspace(lowest - 2, highest + 2, 201)
    log_posterior = -0.5 * ((candidates - (lowest + highest) / 2) / max((highest - lowest) / 2, 1)) ** 2
    for level, was_right in answers:
        right = _GUESS + (1 - _GUESS - _LAPSE) * -np.expm1(-np.exp(_SLOPE * (level - candidates)))
        log_posterior += np.log(right if was_right else 1 - right)
    return float(np.average(candidates, weights=np.exp(log_posterior - log_posterior.max())))
