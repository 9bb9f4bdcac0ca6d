"""Models from glTF files, and back into the very document that they came from."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from facemap_core import __version__
from facemap_core.base.errors import InputError
from facemap_core.formats.assets import Assets
from facemap_core.formats.gltf.buffers import read_tree
from facemap_core.formats.gltf.document import Document, primitive_accessors
from facemap_core.formats.gltf.draco import unpack_draco
from facemap_core.formats.gltf.materials import add_material, read_materials, with_variants
from facemap_core.formats.gltf.packing import Packer
from facemap_core.formats.gltf.primitives import holds_triangles, read_primitives, write_primitive
from facemap_core.formats.gltf.scene import Scene
from facemap_core.formats.gltf.schema import FLOAT, MESHOPT, Json, plain_text
from facemap_core.formats.gltf.sizes import check_sizes
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.material import Material
from facemap_core.mesh.tiles import one_tile_each
from facemap_core.mesh.types import Mesh, Model
from facemap_core.mesh.world import to_world


@dataclass(frozen=True)
class GltfSource:
    """A Model's `document`."""

    document: Document
    homes: list[tuple[int, dict[int, int]]]  # for each of our meshes: its glTF mesh, and each slot's primitive


def find_companions(stream: BinaryIO, assets: Assets) -> None:
    tree = read_tree(stream)
    for entry in (*tree.get("buffers", []), *tree.get("images", [])):
        if not entry.get("uri", "data:").startswith("data:"):
            assets.find(entry["uri"])


def read(data: bytes, assets: Assets) -> Model:
    document = Document.parse(data, assets)
    scene, materials = Scene(document), read_materials(document)
    check_sizes(document, scene)
    unpack_draco(document)
    document.retire(*MESHOPT)
    meshes, homes = [], []
    for index, entry in enumerate(document.listed("meshes")):
        read_accessor = cache(document.read)
        alike: dict[str, list[int]] = defaultdict(list)
        for number, primitive in enumerate(entry["primitives"]):
            counted = primitive.get("indices", primitive["attributes"].get("POSITION"))
            if holds_triangles(primitive) and document.tree["accessors"][counted]["count"] >= 3:
                alike[_layout(document, primitive)].append(number)
        for numbers in alike.values():
            primitives = [entry["primitives"][number] for number in numbers]
            mesh = read_primitives(
                read_accessor,
                primitives,
                _key_names(entry, primitives[0]),
                scene.joint_matrices(index),
                materials=tuple(_material_of(primitive, materials) for primitive in primitives),
                placements=scene.placements(index),
                name=entry.get("name", f"mesh{index}"),
            )
            meshes.append(mesh)
            homes.append((index, dict(enumerate(numbers))))
    return Model(tuple(meshes), GltfSource(document, homes))


def encode(model: Model, path: Path) -> dict[Path, bytes]:
    source = model.document if isinstance(model.document, GltfSource) else None
    if path.suffix.lower() == ".vrm" and not (source and "VRM" in str(source.document.listed("extensionsUsed"))):
        raise InputError("only a VRM source can be written as VRM; end the name with .glb")
    if source is None:
        meshes = (one_tile_each(_without_bones(mesh)) for mesh in model.meshes if len(mesh.triangles))
        model = replace(model, meshes=tuple(meshes))
        source = new_source(model)
    document = source.document.copy()
    slots = [
        (mesh, slot, document.tree["meshes"][index]["primitives"][number])
        for mesh, (index, numbers) in zip(model.meshes, source.homes, strict=True)
        for slot, number in numbers.items()
    ]
    old = [accessor for _, _, primitive in slots for accessor in primitive_accessors(primitive)]
    for _, _, primitive in slots:
        for stale in ("indices", "targets", "mode"):
            primitive.pop(stale, None)
        primitive["attributes"] = {}
        primitive.get("extensions", {}).pop("CESIUM_primitive_outline", None)  # it lists the old vertices
    document.release(old)
    for mesh, slot, primitive in slots:
        primitive |= write_primitive(document, mesh, slot)
    if not _is_quantised(document):
        document.retire("KHR_mesh_quantization")
    return document.encode(path)


def _is_quantised(document: Document) -> bool:
    primitives = [primitive for mesh in document.listed("meshes") for primitive in mesh["primitives"]]
    return any(
        document.tree["accessors"][accessor]["componentType"] != FLOAT
        for primitive in primitives
        for table in (primitive["attributes"], *primitive.get("targets", []))
        for name, accessor in table.items()
        if name.startswith(("POSITION", "NORMAL", "TANGENT", "TEXCOORD"))
    )


def new_source(model: Model) -> GltfSource:
    """A document with nodes and materials for a model that came from elsewhere. Its primitives are still empty."""
    document = Document({"asset": {"version": "2.0", "generator": f"facemap3d {__version__}"}, "scene": 0})
    textures: dict[EncodedImage, int] = {}
    packer = Packer()

    @cache
    def material_index(material: Material, has_uvs: bool) -> int:
        usable = packer.packed(material) if has_uvs else material.with_textures(lambda _: None)
        return add_material(document, usable, textures)

    homes, nodes = [], []
    for mesh in model.meshes:
        slots = np.unique(mesh.face_materials).tolist()
        has_uvs = "uv0" in mesh.corner_data
        primitives = [{"attributes": {}, "material": material_index(mesh.materials[slot], has_uvs)} for slot in slots]
        entry: Json = {"name": plain_text(mesh.name), "primitives": primitives}
        if mesh.shape_keys:
            entry["extras"] = {"targetNames": [key.name for key in mesh.shape_keys]}
        index = document.append("meshes", entry)
        homes.append((index, {slot: number for number, slot in enumerate(slots)}))
        for matrix in mesh.placements:
            moved = {} if np.array_equal(matrix, np.eye(4)) else {"matrix": matrix.T.ravel().tolist()}
            nodes.append(document.append("nodes", {"name": entry["name"], "mesh": index, **moved}))
    document.append("scenes", {"nodes": nodes})
    return GltfSource(document, homes)


def _material_of(primitive: Json, materials: list[Material]) -> Material:
    mappings = primitive.get("extensions", {}).get("KHR_materials_variants", {}).get("mappings", [])
    own = materials[primitive["material"]] if "material" in primitive else Material()
    return with_variants(own, [materials[mapping["material"]] for mapping in mappings])


def _without_bones(mesh: Mesh) -> Mesh:
    """A skin means nothing without its skeleton, which only a source document holds."""
    if mesh.skin is None:
        return mesh
    placed = mesh.placements if mesh.skin.matrices is None else to_world(mesh).reshape(-1, 4, 4)[0]
    return replace(mesh, skin=None, placements=placed)


def _layout(document: Document, primitive: Json) -> str:
    tables = (primitive["attributes"], *primitive.get("targets", []))
    return str([sorted((name, document.tree["accessors"][at]["type"]) for name, at in t.items()) for t in tables])


def _key_names(mesh: Json, primitive: Json) -> list[str]:
    extras = [holder.get("extras") for holder in (mesh, primitive)]
    names: list[str] = next((e["targetNames"] for e in extras if isinstance(e, dict) and "targetNames" in e), [])
    return [str(names[i]) if i < len(names) else f"key{i}" for i in range(len(primitive.get("targets", [])))]
