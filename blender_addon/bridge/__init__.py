"""Moves meshes between bpy and the core's Model. It has no interface, and needs only numpy."""

import bpy  # noqa: F401 - as a module, it has to be imported before bmesh and mathutils exist
