# SPDX-License-Identifier: GPL-3.0-or-later
"""The facemap3d add-on for Blender. Child processes import this package without bpy, so nothing is loaded here."""

import sys
from importlib.util import find_spec


def register() -> None:
    if not find_spec("numba"):  # Blender skips wheels that were built for another Python, and says nothing
        python = "{}.{}".format(*sys.version_info)
        raise RuntimeError(f"this Blender has Python {python}; install the FaceMap zip that ends in -py{python}.zip")
    from . import registry

    registry.register()


def unregister() -> None:
    from . import registry

    registry.unregister()
