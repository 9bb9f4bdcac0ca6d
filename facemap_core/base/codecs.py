"""Decoders that few files need. Each is imported on first use, and a platform may have no wheel for it."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType

from facemap_core.base.errors import InputError


class MissingCodecError(InputError):
    """The file is sound, but its decoder is not installed."""


def codec(module: str, kind: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        package = module.replace("_", "-")
        raise MissingCodecError(f"{kind} needs the package {package}; install it, or convert the file") from None
