"""Separate maps as glTF wants them: opacity in the colour map's alpha, roughness and metalness in one image."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import numpy as np

from facemap_core.image.encoded import EncodedImage
from facemap_core.image.texels import decode_texels, encode_texels, resized, with_depth
from facemap_core.mesh.material import Material, Texture


class Packer:
    """Materials that share maps go on sharing them."""

    def __init__(self) -> None:
        self.packed = cache(self._packed)
        self._with_alpha, self._combined = cache(_with_alpha), cache(_combined)

    def _packed(self, material: Material) -> Material:
        """The material with only the maps that glTF has a place for. Packing it again changes nothing."""
        colour, opacity = material.colour_texture, material.map_for("opacity")
        if opacity and _aligned(colour, opacity):
            colour = replace(colour or opacity, image=self._with_alpha(colour and colour.image, opacity.image))
            colour = replace(colour, role="colour", purpose=None)
        others = [material.map_for("emission"), material.map_for("roughness and metalness")]
        rough, metal = material.map_for("roughness"), material.map_for("metalness")
        if metal and not _aligned(rough, metal):
            material, metal = replace(material, metalness=0), None
        if first := rough or metal:
            image = self._combined(rough and rough.image, metal and metal.image)
            others.append(replace(first, image=image, purpose="roughness and metalness"))
        return replace(material, colour_texture=colour, other_textures=tuple(filter(None, others)))


def _aligned(one: Texture | None, other: Texture) -> bool:
    return one is None or (
        one.uv == other.uv and np.array_equal(one.address(np.eye(3, 2)), other.address(np.eye(3, 2)))
    )


def _with_alpha(colour: EncodedImage | None, opacity: EncodedImage) -> EncodedImage:
    mask = _bytes(opacity, False)
    has_alpha = mask.shape[2] == 4 and (colour is opacity or mask[..., 3].min() < 255)
    if colour is opacity and has_alpha:
        return opacity
    texels = _bytes(colour, True)
    planes = [texels[..., channel % texels.shape[2]] for channel in range(3)]
    return _stacked(f"{(colour or opacity).stem}_rgba", [*planes, mask[..., 3 if has_alpha else 0]])


def _combined(roughness: EncodedImage | None, metalness: EncodedImage | None) -> EncodedImage:
    name = next(image.stem for image in (roughness, metalness) if image)
    return _stacked(f"{name}_packed", [_bytes(image, False)[..., 0] for image in (None, roughness, metalness)])


def _bytes(image: EncodedImage | None, is_colour: bool) -> np.ndarray:
    """White, for no image."""
    return with_depth(decode_texels(image), is_colour, np.uint8) if image else np.full((1, 1, 1), 255, np.uint8)


def _stacked(name: str, planes: list[np.ndarray]) -> EncodedImage:
    height, width = max((plane.shape for plane in planes), key=np.prod)
    texels = np.dstack([resized(np.ascontiguousarray(plane), width, height) for plane in planes])
    return EncodedImage(f"{name}.png", encode_texels(texels)[0])
