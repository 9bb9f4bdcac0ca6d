"""The script that facemap_core.formats.headless runs in Blender: ... headless.py SYS_PATH FOLDER."""

from __future__ import annotations

import json
import os
import sys
import traceback
from importlib import import_module
from pathlib import Path


def answer(folder: Path) -> None:
    import bpy

    from facemap_core.base.errors import InputError
    from facemap_core.formats import portable

    if bpy.app.version < (4, 2):
        raise RuntimeError(f"this is Blender {bpy.app.version_string}")
    name, args = portable.load(folder / "request")
    module, _, function = name.partition(":")
    try:
        result = getattr(import_module(f"blender_addon.{module}"), function)(*args)
    except InputError as error:
        result = error
    portable.dump(result, folder / "draft")
    (folder / "draft").rename(folder / "reply")


if __name__ == "__main__":
    # Our packages come last, so that an executable uses its own numpy.
    sys.path[:] = [*(json.loads(sys.argv[-2]) or sys.path), str(Path(__file__).parents[2])]
    try:
        answer(Path(sys.argv[-1]))
    except Exception:
        traceback.print_exc()
    sys.stderr.flush()
    os._exit(0)  # the bpy module can hang on a normal exit, once a file has had a driver; a missing reply means failure
