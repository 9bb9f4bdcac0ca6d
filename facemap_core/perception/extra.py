"""The libraries of the `study` extra, which are needed only when they are used."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from facemap_core.base.errors import InputError


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(f"this needs {name.split('.')[0]}; install facemap3d with its `study` extra") from None
