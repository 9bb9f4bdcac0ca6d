"""Pickles between our own processes that load under another version of Python or numpy, as a Blender may have."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any

import numpy as np


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return np.ndarray, (value.shape, value.dtype.str, bytearray(value.tobytes()))
        if isinstance(value, np.generic):
            return type(value.item()), (value.item(),)
        return (_path, (str(value),)) if isinstance(value, Path) else NotImplemented


def _path(text: str) -> Path:
    return Path(text)


def dump(value: Any, path: Path) -> None:
    with path.open("wb") as stream:
        _Pickler(stream, protocol=5).dump(value)


def load(path: Path) -> Any:
    with path.open("rb") as stream:
        return pickle.load(stream)
