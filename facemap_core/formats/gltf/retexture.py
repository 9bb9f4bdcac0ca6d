"""Other images and normal maps in a glTF document. Slots keep their numbers."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from facemap_core.formats.gltf.document import Document
from facemap_core.formats.gltf.materials import add_material, add_texture, point_at
from facemap_core.formats.gltf.model import GltfSource
from facemap_core.formats.gltf.schema import Json
from facemap_core.image.codec import encode_picture
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.material import Material, Texture
from facemap_core.mesh.types import Mesh

_IMAGE_EXTENSIONS = ("EXT_texture_webp", "EXT_texture_avif", "KHR_texture_basisu", "MSFT_texture_dds")


def with_images(source: GltfSource, images: Mapping[EncodedImage, EncodedImage]) -> GltfSource:
    document = source.document.copy()
    changed = {index: images[old] for index, old in document.images.items() if old and old in images}
    for index, image in changed.items():
        document.set_image(index, image)
    stale: set[int] = set()
    for texture in document.listed("textures"):
        if own := _sources(texture) & changed.keys():
            stale |= _sources(texture)  # fallbacks in other formats would show the old picture
            point_at(document, texture, min(own))
    _tidy(document, stale)
    return replace(source, document=document)


def with_normal_maps(source: GltfSource, meshes: tuple[Mesh, ...], maps: Mapping[Material, Texture]) -> GltfSource:
    document = source.document.copy()
    textures: dict[EncodedImage, int] = {}
    superseded: set[int] = set()
    owners: dict[int, Texture] = {}
    for mesh, (index, numbers) in zip(meshes, source.homes, strict=True):
        for slot, number in numbers.items():
            if (texture := maps.get(mesh.materials[slot])) is None:
                continue
            primitive = document.tree["meshes"][index]["primitives"][number]
            if "material" not in primitive:
                primitive["material"] = add_material(document, mesh.materials[slot], textures)
            if owners.setdefault(primitive["material"], texture) is not texture:
                twin = copy.deepcopy(document.tree["materials"][primitive["material"]])
                primitive["material"] = document.append("materials", twin)
            entry = document.tree["materials"][primitive["material"]]
            use = add_texture(document, texture, textures)
            old = entry.get("normalTexture", {}).get("index")
            superseded |= {old} if isinstance(old, int) and 0 <= old < use["index"] else set()
            entry["normalTexture"] = use
    superseded -= {*_numbers_in(document.listed("materials")), *_numbers_in(document.tree.get("extensions", {}), "_")}
    stale: set[int] = set()
    for index in superseded:
        stale |= _sources(document.tree["textures"][index])
        document.tree["textures"][index] = copy.deepcopy(document.tree["textures"][-1])
    _tidy(document, stale)
    return replace(source, document=document)


def _sources(texture: Json) -> set[int]:
    return {holder["source"] for holder in (texture, *texture.get("extensions", {}).values()) if "source" in holder}


def _numbers_in(item: Json | list, prefix: str = "index") -> list[int]:
    """The whole numbers under keys that start with `prefix`: textures are "index", or "_Name" in VRM 0."""
    pairs = item.items() if isinstance(item, dict) else (("", child) for child in item)
    numbers = []
    for key, child in pairs:
        if isinstance(child, dict | list):
            numbers += _numbers_in(child, prefix)
        elif key.startswith(prefix) and isinstance(child, int):
            numbers.append(child)
    return numbers


def _tidy(document: Document, stale: set[int]) -> None:
    """Empty those of the `stale` images that no texture shows, and stop asking for extensions that none needs."""
    textures = document.listed("textures")
    for index in stale.difference(*map(_sources, textures)):
        document.set_image(index, _blank())
    document.retire(*set(_IMAGE_EXTENSIONS).difference(*(texture.get("extensions", {}) for texture in textures)))


@cache
def _blank() -> EncodedImage:
    return EncodedImage("unused.png", encode_picture(np.zeros((1, 1, 3), np.uint8)))
