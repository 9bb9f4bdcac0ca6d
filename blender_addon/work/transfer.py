"""For measuring the way to the child process and back."""

from __future__ import annotations

from typing import Any

from facemap_core.base.progress import Progress


def echo(value: Any, progress: Progress) -> Any:
    return value
