"""Cameras, the rasteriser and shading."""
