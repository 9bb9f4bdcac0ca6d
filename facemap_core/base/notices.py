"""What a user should know, though the work goes on. Without a handler, logging prints the line on standard error."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager

_LOGGER = logging.getLogger("facemap3d")


def warn(line: str) -> None:
    _LOGGER.warning(line)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Each line once, in place of printing it."""
    lines: list[str] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if (line := " ".join(record.getMessage().splitlines())) not in lines:
                lines.append(line)

    _LOGGER.addHandler(handler := Collector())
    try:
        yield lines
    finally:
        _LOGGER.removeHandler(handler)
