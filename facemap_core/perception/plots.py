"""A figure of a study's scores and of its observers' agreement."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from facemap_core.base.optional import library
from facemap_core.perception.scaling import Scale
from facemap_core.perception.screening import LIMITS

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_ROW_INCHES, _TALLEST_INCHES = 0.2, 120


def plot_scale(scale: Scale, suffix: str) -> bytes:
    rows = max(len(scale.jod), len(scale.observers), 10)
    # Names are the user's text, so a dollar sign in one must not start a formula.
    with library("matplotlib").rc_context({"text.parse_math": False, "font.size": 8}):
        size = (11, min(1 + rows * _ROW_INCHES, _TALLEST_INCHES))
        figure = library("matplotlib.figure").Figure(size, layout="constrained")
        left, right = figure.subplots(1, 2, width_ratios=(3, 2))
        _scores(left, scale)
        _observers(right, scale)
        stream = io.BytesIO()
        figure.savefig(stream, format=suffix[1:].lower(), dpi=110)
    return stream.getvalue()


def _scores(axes: Any, scale: Scale) -> None:
    row = {name: i for i, (name, _) in enumerate(sorted(scale.jod.items(), key=lambda item: item[1]))}
    groups = list(dict.fromkeys(score.group for score in scale.scores))
    marks = []
    for number, group in enumerate(groups):
        scores = [score for score in scale.scores if score.group == group]
        y = np.array([row[score.condition] for score in scores]) + 0.7 * ((number + 0.5) / len(groups) - 0.5)
        marks += axes.plot([score.jod for score in scores], y, "o", markersize=4)
        if scores[0].jod_low is not None:
            axes.hlines(y, [s.jod_low for s in scores], [s.jod_high for s in scores], marks[-1].get_color())
    if scale.group_column:
        axes.legend(marks, groups, title=scale.group_column, loc="lower right")
    _label(axes, list(row), "Quality (JOD); 1 JOD is a preference of 75%", f"Scores from {scale.trials:,} trials")


def _observers(axes: Any, scale: Scale) -> None:
    observers = sorted(scale.observers, key=lambda one: one.likelihood)
    for y, one in enumerate(observers):
        failed = [rule for rule in LIMITS if one.fails(rule)]
        axes.plot(one.likelihood, y, "X" if failed else "o", color="C3" if failed else "0.4", markersize=5)
        axes.annotate(", ".join(failed), (one.likelihood, y), (7, -2), textcoords="offset points", color="C3")
    _label(axes, [one.name for one in observers], "Mean log likelihood under the others' scores", "Observers")


def _label(axes: Any, rows: list[str], measure: str, title: str) -> None:
    axes.set_yticks(range(len(rows)), [name[:40] for name in rows])
    axes.set(xlabel=measure, title=title, ylim=(-0.7, len(rows) - 0.3))
    axes.grid(alpha=0.25)
