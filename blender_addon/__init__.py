# SPDX-License-Identifier: GPL-3.0-or-later
"""The facemap3d add-on for Blender. Child processes import this package without bpy, so nothing is loaded here."""


def register() -> None:
    from . import registry

    registry.register()


def unregister() -> None:
    from . import registry

    registry.unregister()
