"""glTF materials to and from ours."""

from __future__ import annotations

from functools import cache

import numpy as np

from facemap_core.formats.gltf.document import Document, Json
from facemap_core.image.codec import EncodedImage, encode_picture
from facemap_core.mesh.material import Material, Texture


def read_materials(document: Document) -> list[Material]:
    image_at = cache(document.image)

    def texture(use: Json | None) -> Texture | None:
        if use is None:
            return None
        entry = document.tree["textures"][use["index"]]
        source = entry.get("extensions", {}).get("EXT_texture_webp", entry).get("source")
        if source is None or (image := image_at(source)) is None:
            return None
        moved = use.get("extensions", {}).get("KHR_texture_transform")
        uv = f"uv{(moved or {}).get('texCoord', use.get('texCoord', 0))}"
        return Texture(image, uv, _uv_matrix(moved) if moved else None)

    def material(entry: Json) -> Material:
        pbr = entry.get("pbrMetallicRoughness", {})
        glossy = entry.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
        return Material(
            name=entry.get("name", ""),
            colour=tuple(map(float, glossy.get("diffuseFactor") or pbr.get("baseColorFactor") or (1, 1, 1, 1))),
            colour_texture=texture(glossy.get("diffuseTexture") or pbr.get("baseColorTexture")),
            normal_texture=texture(entry.get("normalTexture")),
            alpha=entry.get("alphaMode", "OPAQUE"),
            alpha_cutoff=float(entry.get("alphaCutoff", 0.5)),
        )

    return [material(entry) for entry in document.listed("materials")]


def add_material(document: Document, material: Material, textures: dict[EncodedImage, int]) -> int:
    """Append a material. `textures` remembers the images that the document has already."""

    def use(texture: Texture) -> Json:
        if texture.image not in textures:
            image = texture.image
            if image.mime not in ("image/png", "image/jpeg"):
                image = EncodedImage(f"{image.name}.png", encode_picture(image.pixels()))
            source = document.append("images", {"name": image.name})
            document.outside_images[source] = image
            textures[texture.image] = document.append("textures", {"source": source})
        return {"index": textures[texture.image], "texCoord": int(texture.uv.removeprefix("uv"))}

    pbr: Json = {
        "baseColorFactor": np.clip(material.colour, 0, 1).tolist(),
        "metallicFactor": 0,
        "roughnessFactor": 0.6,
    }
    entry: Json = {"name": material.name, "pbrMetallicRoughness": pbr, "alphaMode": material.alpha, "doubleSided": True}
    if material.alpha == "MASK":
        entry["alphaCutoff"] = material.alpha_cutoff
    if material.colour_texture:
        pbr["baseColorTexture"] = use(material.colour_texture)
    if material.normal_texture:
        entry["normalTexture"] = use(material.normal_texture)
    return document.append("materials", entry)


def _uv_matrix(moved: Json) -> np.ndarray:
    cos, sin = np.cos(moved.get("rotation", 0)), np.sin(moved.get("rotation", 0))
    return np.c_[np.array([[cos, sin], [-sin, cos]]) * moved.get("scale", (1, 1)), moved.get("offset", (0, 0))]
