"""glTF materials to and from ours."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import numpy as np

from facemap_core.formats.gltf.document import Document
from facemap_core.formats.gltf.schema import Json, plain_text
from facemap_core.image.encoded import EncodedImage
from facemap_core.image.texels import in_common_format
from facemap_core.mesh.material import CLAMP, MIRROR, REPEAT, Material, Role, Texture

WEBP = "EXT_texture_webp"
_TRANSFORM = "KHR_texture_transform"
_WRAPS = {33071: CLAMP, 33648: MIRROR}
_COLOUR_WORDS = ("color", "diffuse", "emissi", "specularglossiness", "shademultiply", "rim", "maintex", "_shadetexture")
_NOT_IN_UV_SPACE = ("matcapTexture", "_SphereAdd")


def read_materials(document: Document) -> list[Material]:
    return [_read_material(document, index) for index in range(len(document.listed("materials")))]


def _read_material(document: Document, index: int) -> Material:
    entry = document.tree["materials"][index]
    pbr = entry.get("pbrMetallicRoughness", {})
    glossy = entry.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
    colour_use = glossy.get("diffuseTexture") or pbr.get("baseColorTexture")
    vrm = _vrm_properties(document, index)
    uses = [*_texture_uses(entry), *((name, {"index": at}) for name, at in vrm.get("textureProperties", {}).items())]
    movable = not _relies_on_uvs(entry, vrm)
    colour_texture = normal_texture = None
    others, missing = [], []
    for name, use in uses:
        if name in _NOT_IN_UV_SPACE or not 0 <= use["index"] < len(document.listed("textures")):
            continue
        texture = _read_texture(document, use, _role(name), movable)
        if isinstance(texture, str):
            missing.append(texture)
        elif use is colour_use:
            colour_texture = texture
        elif use is entry.get("normalTexture"):
            normal_texture = texture
        else:
            others.append(texture)
    return Material(
        name=entry.get("name", ""),
        colour=tuple(map(float, glossy.get("diffuseFactor") or pbr.get("baseColorFactor") or (1, 1, 1, 1))),
        colour_texture=colour_texture,
        normal_texture=normal_texture,
        alpha=entry.get("alphaMode", "OPAQUE"),
        alpha_cutoff=float(entry.get("alphaCutoff", 0.5)),
        other_textures=tuple(others),
        missing=tuple(missing),
    )


def with_variants(material: Material, variants: list[Material]) -> Material:
    """The material, and the maps of the others that its primitive can switch to, which use the same UVs."""
    if not variants:
        return material
    return replace(
        material,
        other_textures=(*material.other_textures, *(texture for other in variants for texture in other.textures)),
        missing=(*material.missing, *(name for other in variants for name in other.missing)),
    )


def _texture_uses(holder: Json) -> Iterator[tuple[str, Json]]:
    """Every texture of a material, whichever extension names it."""
    for name, value in holder.items():
        if isinstance(value, dict) and name != "extras":
            is_use = name.endswith("Texture") and isinstance(value.get("index"), int)
            yield from [(name, value)] if is_use else _texture_uses(value)


def _role(name: str) -> Role:
    name = name.lower()
    if "normal" in name or "bump" in name:
        return "normal"
    return "colour" if any(word in name for word in _COLOUR_WORDS) else "data"


def _vrm_properties(document: Document, index: int) -> Json:
    """VRM 0 keeps a second description of each material."""
    listed = document.tree.get("extensions", {}).get("VRM", {}).get("materialProperties", [])
    return listed[index] if index < len(listed) else {}


def _relies_on_uvs(entry: Json, vrm: Json) -> bool:
    extensions = entry.get("extensions", {})
    settings: dict[str, Any] = extensions.get("VRMC_materials_mtoon", {}) | vrm.get("floatProperties", {})
    scrolls = any(value for name, value in settings.items() if "uvanim" in name.lower() and "Texture" not in name)
    return scrolls or "KHR_materials_anisotropy" in extensions


def _read_texture(document: Document, use: Json, role: Role, movable: bool) -> Texture | str:
    """The texture, or the name of the image that it lacks."""
    entry = document.tree["textures"][use["index"]]
    extensions = entry.get("extensions", {})
    holders = (extensions.get(WEBP, {}), entry, *extensions.values())  # a fallback for KTX2 is the finer picture
    source = next((holder["source"] for holder in holders if "source" in holder), None)
    if source is None:
        return f"texture {use['index']} ({', '.join(entry.get('extensions', ['no image']))})"
    if (image := document.image(source)) is None:
        return unquote(document.tree["images"][source].get("uri", f"image {source}"))
    moved = use.get("extensions", {}).get(_TRANSFORM)
    sampler = document.tree["samplers"][entry["sampler"]] if "sampler" in entry else {}
    return Texture(
        image,
        f"uv{(moved or {}).get('texCoord', use.get('texCoord', 0))}",
        _uv_matrix(moved) if moved else None,
        role,
        (_WRAPS.get(sampler.get("wrapS", 0), REPEAT), _WRAPS.get(sampler.get("wrapT", 0), REPEAT)),
        float(use.get("scale", 1)),
        movable,
    )


def add_texture(document: Document, texture: Texture, textures: dict[EncodedImage, int]) -> Json:
    """What a material says to use a texture. `textures` remembers the images that the document has already."""
    if texture.image not in textures:
        image = in_common_format(texture.image, texture.role == "colour", ("image/png", "image/jpeg", "image/webp"))
        source = document.append("images", {"name": plain_text(image.name)})
        document.set_image(source, image)
        textures[texture.image] = document.append("textures", {})
        point_at(document, document.tree["textures"][-1], source)
    use: Json = {"index": textures[texture.image], "texCoord": int(texture.uv.removeprefix("uv"))}
    if texture.role == "normal" and texture.strength != 1:
        use["scale"] = texture.strength
    if texture.transform is not None:
        (a, b, x), (c, d, y) = texture.transform.tolist()
        angle = float(np.arctan2(-c, a))
        scale = [float(np.hypot(a, c)), float(b * np.sin(angle) + d * np.cos(angle))]
        use["extensions"] = {_TRANSFORM: {"offset": [x, y], "rotation": angle, "scale": scale}}
        _declare(document, "extensionsUsed", _TRANSFORM)
    return use


def _declare(document: Document, kind: str, extension: str) -> None:
    document.tree[kind] = list(dict.fromkeys([*document.tree.get(kind, []), extension]))


def point_at(document: Document, texture: Json, source: int) -> None:
    """Make an image the only one of a texture. glTF takes WebP through an extension."""
    extensions = {name: value for name, value in texture.pop("extensions", {}).items() if "source" not in value}
    texture.pop("source", None)
    if (image := document.image(source)) and image.mime == "image/webp":
        extensions[WEBP] = {"source": source}
        for kind in ("extensionsUsed", "extensionsRequired"):
            _declare(document, kind, WEBP)
    else:
        texture["source"] = source
    if extensions:
        texture["extensions"] = extensions


def add_material(document: Document, material: Material, textures: dict[EncodedImage, int]) -> int:
    """The material's other maps must have been packed."""
    pbr: Json = {
        "baseColorFactor": np.clip(material.colour, 0, 1).tolist(),
        "metallicFactor": float(np.clip(material.metalness, 0, 1)),
        "roughnessFactor": float(np.clip(material.roughness, 0, 1)),
    }
    entry: Json = {"name": plain_text(material.name), "pbrMetallicRoughness": pbr}
    entry |= {"alphaMode": material.alpha, "doubleSided": True}
    if material.alpha == "MASK":
        entry["alphaCutoff"] = material.alpha_cutoff
    if any(material.emission):
        entry["emissiveFactor"] = (np.maximum(material.emission, 0) / max(1, *material.emission)).tolist()
    for holder, name, texture in (
        (pbr, "baseColorTexture", material.colour_texture),
        (entry, "normalTexture", material.normal_texture),
        (pbr, "metallicRoughnessTexture", material.map_for("roughness and metalness")),
        (entry, "emissiveTexture", material.map_for("emission")),
    ):
        if texture:
            holder[name] = add_texture(document, texture, textures)
    return document.append("materials", entry)


def _uv_matrix(moved: Json) -> np.ndarray:
    cos, sin = np.cos(moved.get("rotation", 0)), np.sin(moved.get("rotation", 0))
    return np.c_[np.array([[cos, sin], [-sin, cos]]) * moved.get("scale", (1, 1)), moved.get("offset", (0, 0))]
