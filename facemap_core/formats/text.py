"""What the text formats share."""

from __future__ import annotations

import json

import numpy as np

from facemap_core.base.errors import InputError


def decoded(data: bytes) -> str:
    """Bytes that are no text stay as they are, so that they can be written back."""
    try:
        return data.decode(json.detect_encoding(data), "surrogateescape").rstrip("\0\x1a")
    except UnicodeDecodeError:
        raise InputError("the file is damaged or cut short; export or copy it again") from None


def number_table(lines: list[str], width: int) -> np.ndarray:
    """The first `width` numbers of each line."""
    try:
        values = (
            np.loadtxt(lines, np.float32, usecols=range(width), ndmin=2) if any(lines) else np.zeros((0, width), "f4")
        )
    except ValueError as error:
        cause = str(error).split(" at row")[0]
        raise InputError(f"a vertex is malformed ({cause:.80}); export it again, with decimal points") from None
    if len(values) < len(lines):
        raise InputError("a vertex has no numbers; export it again")
    return values
