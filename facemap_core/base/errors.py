"""Failures that a user can mend. Each message is one line: the cause, then the way out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, an array or an option cannot be used."""


class NoFaceError(InputError):
    """No face was found."""


def one_line(error: Exception) -> str:
    """Any failure, for a user."""
    if isinstance(error, InputError):
        text = str(error)
    elif isinstance(error, MemoryError):
        text = "out of memory; split the input or use a larger machine"
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.filename or 'the system'}: {error.strerror}; check the path and the disk"
    else:
        text = f"a fault in facemap3d ({error!r:.200}); please report it, with the input"
    return " ".join(text.splitlines())


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Put `subject`, usually a file, in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{subject}: {error}") from None
