# SPDX-License-Identifier: GPL-3.0-or-later
"""The facemap3d add-on for Blender. Child processes import this package without bpy, so nothing is loaded here."""

import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path


def register() -> None:
    if not find_spec("numba"):  # Blender skips wheels that were built for another Python, and says nothing
        python = "{}.{}".format(*sys.version_info)
        raise RuntimeError(f"this Blender has Python {python}; install the FaceMap zip that ends in -py{python}.zip")
    _forget_older_core()
    from . import registry

    registry.register()


def unregister() -> None:
    from . import registry

    registry.unregister()


def _forget_older_core() -> None:
    """An upgrade loads the add-on afresh, but not the modules of its wheels."""
    manifest = tomllib.loads(Path(__file__).with_name("blender_manifest.toml").read_text("utf-8"))
    loaded = sys.modules.get("facemap_core")
    if loaded and manifest.get("version", loaded.__version__) != loaded.__version__:
        for name in [name for name in sys.modules if name.partition(".")[0] == "facemap_core"]:
            del sys.modules[name]
