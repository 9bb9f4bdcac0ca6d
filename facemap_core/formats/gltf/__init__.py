"""glTF, GLB and VRM, edited in place."""
