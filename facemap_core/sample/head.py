"""A rigged, textured head that needs no file of the user's: for the demo, tests and benchmarks."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.image.codec import encode_picture
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.geometry import point_normals
from facemap_core.mesh.material import Material, Texture
from facemap_core.mesh.types import Mesh, Model, ShapeKey
from facemap_core.mesh.weld import unique_rows
from facemap_core.sample import paint, parts, rig
from facemap_core.sample.makehuman import base_mesh
from facemap_core.sample.quads import Quads, joined

_ORIGIN = np.array([0, 5.8, 0.5], "f4")  # the foot of the neck
_METRES = np.float32(0.1)
_JAWS = ("upper", "lower")


def sample_head(level: int = 1, *, tone: float = 0.35, texture_size: int = 1024, rigged: bool = True) -> Model:
    """The meshes Head, Eyes, Teeth, Tongue and Lashes, in metres, with Y up and the face towards +Z.

    `level` 0 has about 11,000 triangles, and each further one four times as many. `tone` runs from light skin (0) to
    dark (1). `rigged` adds the 52 ARKit shape keys and the bones neck, head, jaw, eye.L and eye.R.

        save(sample_head(), "head.glb")
    """
    if level not in range(6) or not 0 <= tone <= 1 or not 64 <= texture_size <= 4096:
        raise InputError("no such sample; give a level from 0 to 5, a tone from 0 to 1 and a size from 64 to 4096")
    base = base_mesh()
    skin = parts.skin(base)
    still = replace(skin, offsets=skin.offsets[:, :0])
    if not rigged:
        base, skin = replace(base, key_names=(), offsets=base.offsets[:, :0]), still
    pixels = paint.atlas(still.subdivided(1), tone, texture_size)
    atlas = Texture(EncodedImage("sample_head.jpg", encode_picture(pixels, ".jpg")))
    hairs = Texture(EncodedImage("sample_lashes.png", encode_picture(paint.lashes())))
    pieces = {
        "Head": skin.subdivided(level),
        "Eyes": joined([parts.eye(base, side, level) for side in "lr"]),
        "Teeth": joined([make(base, jaw) for make in (parts.teeth, parts.gums) for jaw in _JAWS]).subdivided(level),
        "Tongue": parts.tongue(base).subdivided(level),
        "Lashes": joined([parts.lashes(base, side, lid) for side in "lr" for lid in _JAWS]).subdivided(level),
    }
    meshes = []
    for name, part in pieces.items():
        material = Material(name, colour_texture=atlas)
        if name == "Lashes":
            material = Material(name, colour_texture=hairs, alpha="MASK")
        weights = None if not rigged else rig.eye_skin(part) if name == "Eyes" else rig.head_skin(base, part)
        meshes.append(replace(_mesh(part, base.key_names), name=name, materials=(material,), skin=weights))
    model = Model(tuple(meshes))
    return rig.with_skeleton(model, (rig.joints(base) - _ORIGIN) * _METRES) if rigged else model


def _mesh(part: Quads, key_names: tuple[str, ...]) -> Mesh:
    """Triangles with smooth normals, and those shape keys that move them."""
    triangles, corners = part.triangles()
    first, corners_of = unique_rows(triangles.ravel(), corners.ravel())
    row_points, row_uvs = triangles.ravel()[first], corners.ravel()[first]
    points = ((part.points - _ORIGIN) * _METRES).astype(np.float32)
    normals = point_normals(points, triangles)
    keys = []
    for number, name in enumerate(key_names):
        offsets = (part.offsets[:, number] * _METRES).astype(np.float32)
        if offsets.any():
            turned = point_normals(points + offsets, triangles) - normals
            keys.append(ShapeKey(name, offsets, {"normal": turned.take(row_points, axis=0)}))
    data = {"normal": normals[row_points], "uv0": part.uvs[row_uvs, :2]}
    return Mesh(points, triangles, corners_of.reshape(-1, 3), corner_data=data, shape_keys=tuple(keys))
