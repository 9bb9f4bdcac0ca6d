"""Rendering stimuli."""

from __future__ import annotations

from typing import Any

import facemap_core


def render(*args: Any, **options: Any) -> str:
    """Only the report goes back, which spares Blender the imports of the result's classes."""
    return str(facemap_core.stimuli(*args, **options).summary)
