"""Failures that a user can mend. Each message is one line: the cause, then the way out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, an array or an option cannot be used."""


class NoFaceError(InputError):
    """No face was found."""


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Put `subject`, usually a file, in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{subject}: {error}") from None
