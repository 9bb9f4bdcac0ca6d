"""Functions that jobs run in the child process. They never import bpy."""
