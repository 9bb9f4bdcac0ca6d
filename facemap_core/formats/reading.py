"""The frame around a parser."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.limits import MOST_FACES_ON_AN_EDGE, check_file_size
from facemap_core.mesh.types import Mesh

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


def check_edges(mesh: Mesh) -> None:
    if np.bincount(mesh.triangles.ravel(), minlength=1).max() <= MOST_FACES_ON_AN_EDGE:
        return
    ends = np.sort(mesh.triangles, axis=1).astype(np.int64)
    ends = ends[np.diff(ends, axis=1).all(axis=1)]  # faces without area are dropped later
    edges = ends[:, [0, 0, 1]] * len(mesh.points) + ends[:, [1, 2, 2]]
    if (most := np.unique(edges, return_counts=True)[1].max(initial=0)) > MOST_FACES_ON_AN_EDGE:
        raise InputError(
            f"{most:,} faces share one edge, past the limit of {MOST_FACES_ON_AN_EDGE}; delete the duplicates"
        )
