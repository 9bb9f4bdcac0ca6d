"""Finding faces in pictures and on meshes."""
