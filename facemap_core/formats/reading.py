"""The frame around a parser."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.limits import check_file_size

# What parsers raise when a file's own numbers and names do not add up.
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError, EOFError)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Refuse a file that is too large, and turn whatever goes wrong into one line."""
    try:
        check_file_size(path.stat().st_size)
        with np.errstate(all="ignore"):  # numbers that are none are refused once they are in a mesh
            yield
    except InputError:
        raise
    except OSError as error:
        subject = "" if str(error.filename) == str(path) else f"{error.filename} "
        raise InputError(f"{subject}cannot be read ({error.strerror}); check the path") from None
    except _DAMAGE as error:
        raise InputError(f"the file is damaged or cut short ({error!r:.80}); export it again") from error
