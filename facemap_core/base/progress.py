"""The progress callback that every long task takes."""

from __future__ import annotations

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is happening and the share done, 0 to 1. It may raise to stop the task."""


def silent(stage: str, done: float) -> None:
    """Report nothing."""


def span(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a step that fills `start` to `end` of the whole."""
    return lambda stage, done: progress(stage, start + (end - start) * done)
