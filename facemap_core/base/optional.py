"""Libraries that an install may lack. Each is imported on first use."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from facemap_core.base.errors import InputError


class MissingCodecError(InputError):
    """The file is sound, but its decoder is not installed."""


def codec(module: str, kind: str) -> Any:
    """A decoder that few files need, and for which a platform may have no wheel."""
    package = module.replace("_", "-")
    return _imported(module, MissingCodecError(f"{kind} needs the package {package}; install it, or convert the file"))


def library(module: str, extra: str = "study") -> Any:
    """A library of one of the package's extras."""
    message = f"this needs {module.split('.')[0]}; install facemap3d with its `{extra}` extra"
    return _imported(module, InputError(message))


def _imported(module: str, otherwise: InputError) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise otherwise from None
