"""The comparison, with a result that Blender can take without importing the renderer."""

from __future__ import annotations

from typing import Any

import facemap_core


def run(*arguments: Any, **options: Any) -> dict[str, dict[str, dict[str, float | None]]]:
    return facemap_core.compare(*arguments, **options).errors
