"""Moves meshes between bpy and the core's Model. It has no interface, and needs only numpy."""
