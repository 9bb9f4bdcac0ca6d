"""Ranking a set of renderings of one face, and holding its measures against the user's scores."""

from __future__ import annotations

import numpy as np

from facemap_core.portrait import balance
from facemap_core.portrait.measures import BASELINES, COMPONENTS
from facemap_core.portrait.results import RELATIVE, Contrast, Reading


def rank(result: Contrast) -> None:
    """Fill in balanced contrast and rank for the largest face of each picture, where it has all three components."""
    readings, values = _complete(result)
    if len(readings) < balance.FEWEST_TO_RANK:
        result.notes.append(f"No ranking: it needs {balance.FEWEST_TO_RANK} pictures with all three components.")
        return
    balanced = balance.balanced(values)
    for reading, value in zip(readings, balanced, strict=True):
        reading.balanced, reading.rank = float(value), 1 + int((balanced > value).sum())
    result.notes.append(RELATIVE)


def hold_against_scores(result: Contrast) -> None:
    """Fill in each measure's agreement with the readings' scores, and the quadratic fitted to them."""
    for name in (*COMPONENTS, *BASELINES, "balanced"):
        result.agreement[name] = balance.agreement(_column(result.readings, name), _column(result.readings, "score"))
    readings, values = _complete(result)
    scores = _column(readings, "score")
    if np.isfinite(scores).sum() < balance.FEWEST_TO_FIT:
        result.notes.append(f"No fit: it needs {balance.FEWEST_TO_FIT} scored pictures with all three components.")
        return
    fit = balance.fit(values, scores)
    for reading, value in zip(readings, fit.fitted, strict=True):
        reading.fitted = float(value)
    result.agreement["fitted"] = balance.agreement(fit.fitted, scores)
    result.agreement["held_out"] = balance.agreement(fit.held_out, scores)
    result.fit = {
        "coefficients": dict(zip((*balance.TERMS, "constant"), fit.coefficients.tolist(), strict=True)),
        "means": dict(zip(COMPONENTS, values.mean(axis=0).tolist(), strict=True)),
        "deviations": dict(zip(COMPONENTS, values.std(axis=0).tolist(), strict=True)),
    }
    result.notes.append("Judge the fit by held_out, which predicts each picture's score from the other pictures.")


def _complete(result: Contrast) -> tuple[list[Reading], np.ndarray]:
    readings = [one for one in result if one.face == 1 and None not in (one.overall, one.eye, one.micro)]
    return readings, np.column_stack([_column(readings, name) for name in COMPONENTS])


def _column(readings: list[Reading], name: str) -> np.ndarray:
    """With NaN for None."""
    return np.array([getattr(reading, name) for reading in readings], float)
