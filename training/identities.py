"""Heads of varied shape, age, expression, skin and mesh density, made from MakeHuman's CC0 data by a seed."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from facemap_core.face.anchors import Face
from facemap_core.image.codec import encode_picture
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.geometry import point_normals
from facemap_core.mesh.material import Material, Texture
from facemap_core.mesh.types import Mesh, Model
from facemap_core.mesh.world import Surface
from facemap_core.sample import paint, parts
from facemap_core.sample.makehuman import base_mesh
from facemap_core.sample.quads import Quads, joined
from training.skin import Complexion, Painter

# Where `landmarks` puts the anchors on the base mesh.
_ANCHORS = {
    "eye_left": (0.448, 7.285, 1.35),
    "eye_right": (-0.448, 7.285, 1.35),
    "nose_bridge": (0, 7.324, 1.505),
    "nose_tip": (0, 6.953, 1.672),
    "mouth_left": (0.243, 6.622, 1.447),
    "mouth_right": (-0.243, 6.622, 1.447),
    "chin": (0, 6.228, 1.453),
    "forehead": (0, 7.647, 1.525),
}
_ANCHOR_ERROR = 0.013  # along each axis, in decimetres: about that of the face search
_BUILD = re.compile(r"(african|asian|caucasian)-")
_FEATURE_SHARE = 0.2  # of the targets for single features, on one head
# Face units, the share of heads that show them, and the range of their values.
_EXPRESSIONS = (
    (("eyeBlinkLeft", "eyeBlinkRight"), 0.12, (0.9, 1.0)),
    (("eyeSquintLeft", "eyeSquintRight"), 0.2, (0.2, 0.8)),
    (("mouthSmileLeft", "mouthSmileRight"), 0.2, (0.2, 0.7)),
    (("browInnerUp",), 0.15, (0.2, 0.7)),
    (("jawOpen",), 0.12, (0.05, 0.3)),
)
_JAWS = ("upper", "lower")


class Identities:
    def __init__(self, targets: Path) -> None:
        """`targets` holds the files of hatch_build.IDENTITY_TARGETS."""
        self._base = base_mesh()
        self._targets: dict[str, list[np.ndarray]] = {}  # left and right move together
        for path in sorted(targets.glob("*.target.gz")):
            self._targets.setdefault(re.sub("^[lr]-", "", path.name), []).append(np.loadtxt(path, ndmin=2))
        still = parts.skin(self._base)
        self._painter = Painter(replace(still, offsets=still.offsets[:, :0]).subdivided(1))
        self._lashes = Texture(EncodedImage("lashes.png", encode_picture(paint.lashes())))

    def head(self, seed: int) -> tuple[Surface, Face]:
        random = np.random.default_rng(seed)
        age = random.random()
        # The identity rides as a shape key, so that eyes, teeth and lashes follow it. The skin needs the jaw's key.
        jaw = self._base.offsets[:, self._base.key_names.index("jawOpen")]
        offsets = np.stack([self._shape(random, age), jaw], axis=1)
        base = replace(self._base, key_names=("identity", "jawOpen"), offsets=offsets)
        level = random.choice(3, p=(0.25, 0.5, 0.25))
        complexion = Complexion(random, age)
        atlas = Texture(EncodedImage("skin.bmp", encode_picture(self._painter.atlas(complexion), ".bmp")))

        skin = parts.skin(base).subdivided(level)
        relief = complexion.relief(skin.points)[:, None] * point_normals(skin.points, skin.triangles()[0])
        inner = [parts.eye(base, side, min(level, 1)) for side in "lr"] + [parts.teeth(base, jaw) for jaw in _JAWS]
        painted = Material(colour_texture=atlas)
        meshes = [_mesh(replace(skin, points=skin.points + relief), painted), _mesh(joined(inner), painted)]
        if random.random() < 0.4:
            lashes = joined([parts.lashes(base, side, lid) for side in "lr" for lid in _JAWS])
            meshes.append(_mesh(lashes, Material(colour_texture=self._lashes, alpha="MASK")))
        anchors = {
            name: place + skin.offsets[np.linalg.norm(skin.points - place, axis=1).argmin(), 0]
            for name, place in _ANCHORS.items()
        }
        face = Face({name: place + random.normal(0, _ANCHOR_ERROR, 3) for name, place in anchors.items()})
        return Surface.of(Model(tuple(meshes))), face

    def _shape(self, random: np.random.Generator, age: float) -> np.ndarray:
        builds = [name for name in self._targets if _BUILD.match(name)]
        stages = {"child": max(0.6 - 3 * age, 0), "young": 1.05 - age, "old": age**2}
        shares = random.dirichlet(np.full(len(builds), 0.3)) * [stages[re.split("[-.]", name)[2]] for name in builds]
        weights = dict(zip(builds, shares / shares.sum(), strict=True))
        for name in self._targets:
            if name not in weights and not name.startswith("head-trans") and random.random() < _FEATURE_SHARE:
                weights[name] = random.uniform(0.1, 0.7)
        offsets = np.zeros_like(self._base.points)
        for name, weight in weights.items():
            for moves in self._targets[name]:
                offsets[moves[:, 0].astype(int)] += weight * moves[:, 1:]
        for units, share, values in _EXPRESSIONS:
            if random.random() < share:
                keys = [self._base.key_names.index(unit) for unit in units]
                offsets += random.uniform(*values) * self._base.offsets[:, keys].sum(axis=1)
        return offsets


def _mesh(part: Quads, material: Material) -> Mesh:
    triangles, corners = part.triangles()
    points = (part.points + part.offsets[:, 0]).astype(np.float32)
    normals = np.zeros((len(part.uvs), 3), np.float32)
    normals[corners] = point_normals(points, triangles)[triangles]
    data = {"normal": normals, "uv0": part.uvs[:, :2]}
    return Mesh(points, triangles, corners, corner_data=data, materials=(material,))
