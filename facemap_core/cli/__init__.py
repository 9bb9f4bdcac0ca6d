"""The facemap3d command."""
