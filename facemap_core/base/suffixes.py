"""The kinds of file that are read and written, apart from their codecs so that listing them loads nothing."""

BLENDER_SUFFIXES = (".blend", ".fbx", ".usd", ".usda", ".usdc", ".usdz")
GLTF_SUFFIXES = (".glb", ".gltf", ".vrm")
TEXTURED_SUFFIXES = (*GLTF_SUFFIXES, ".obj", *BLENDER_SUFFIXES)  # hold every map
MODEL_SUFFIXES = (*TEXTURED_SUFFIXES, ".ply", ".stl")
SPLAT_SUFFIXES = (".ply", ".spz")

WRITTEN_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".tga")
ALBEDO_SUFFIXES = (*WRITTEN_SUFFIXES, ".exr")
PICTURE_SUFFIXES = (*ALBEDO_SUFFIXES, ".avif", ".heic", ".heif")  # those that are read
