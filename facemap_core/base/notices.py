"""What a user should know, though the work goes on. Without a handler, logging prints the line on standard error."""

from __future__ import annotations

import logging


def warn(line: str) -> None:
    logging.getLogger("facemap3d").warning(line)
