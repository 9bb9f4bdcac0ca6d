"""Which triangles and which images belong together."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.geometry import components
from facemap_core.mesh.material import Material, Texture
from facemap_core.mesh.types import Mesh


@dataclass(frozen=True, eq=False)
class Use:
    """A texture on the faces of one material slot."""

    mesh: int
    faces: np.ndarray
    material: Material
    texture: Texture
    uvs: np.ndarray  # (T, 3, 2), as they address the image


@dataclass(frozen=True, eq=False)
class Layout:
    """Uses that are tied by an image or by their UVs, so that none can be moved without the others."""

    uses: list[Use]

    @cached_property
    def parts(self) -> list[Use]:
        """One use for each set of faces and UVs."""
        return list({(use.mesh, int(use.faces[0]), use.texture.uv): use for use in self.uses}.values())

    @cached_property
    def images(self) -> dict[EncodedImage, list[Use]]:
        images = dict.fromkeys(use.texture.image for use in self.uses)
        return {image: [use for use in self.uses if use.texture.image is image] for image in images}


def uvs_of(uses: list[Use]) -> np.ndarray:
    return np.concatenate([use.uvs for use in uses])


def on_faces(uses: list[Use], values: list[np.ndarray]) -> np.ndarray:
    """From a value for each face of each mesh, those of the triangles of `uses`."""
    return np.concatenate([values[use.mesh][use.faces] for use in uses])


def find_layouts(meshes: list[Mesh]) -> list[Layout]:
    uses = []
    for number, mesh in enumerate(meshes):
        for slot in np.unique(mesh.face_materials):
            faces, material = np.flatnonzero(mesh.face_materials == slot), mesh.materials[slot]
            if material.missing:
                raise InputError(f"the image {material.missing[0]} is missing or unreadable; put it beside the model")
            for texture in material.textures:
                if texture.uv in mesh.corner_data:
                    uvs = texture.address(mesh.corner_data[texture.uv].astype(float))[mesh.corners[faces]]
                    uses.append(Use(number, faces, material, texture, uvs))
    if not uses:
        if not any("uv0" in mesh.corner_data for mesh in meshes):
            raise InputError("it has no UVs; unwrap it and give it a texture first")
        raise InputError("its materials have no image textures; export it with them")
    firsts: dict[object, int] = {}
    ties = [
        (index, firsts.setdefault(key, index))
        for index, use in enumerate(uses)
        for key in (use.texture.image, (use.mesh, int(use.faces[0]), use.texture.uv))
    ]
    roots = components(len(uses), *np.transpose(ties))
    return [Layout([uses[index] for index in np.flatnonzero(roots == root)]) for root in np.unique(roots)]
