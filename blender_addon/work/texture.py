"""Texture work, with a result that Blender can take without importing the bakers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import facemap_core
from facemap_core.image.codec import encode_picture
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.types import Mesh, Model


def run(
    model: Model, images: list[EncodedImage], draw_leaves: bool, **options: Any
) -> tuple[list[Mesh], dict[int, EncodedImage], list[str], bytes | None]:
    """The meshes without materials; the new images, by their sources' places in `images`; notes; and the leaves."""
    result = facemap_core.texture(model, **options)
    meshes = [replace(mesh, materials=(facemap_core.Material(),) * len(mesh.materials)) for mesh in result.model.meshes]
    changed = {images.index(new.source): new.image for new in result.images if new.image is not new.source}
    tree = result.images[0].tree if result.images and draw_leaves else None
    return meshes, changed, result.notes, encode_picture(tree.outlined()) if tree else None
