"""The sample head's skeleton and skin weights."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from facemap_core.formats.gltf.model import new_source
from facemap_core.mesh.types import Model, Skin
from facemap_core.sample.makehuman import BaseMesh
from facemap_core.sample.paint import ramp
from facemap_core.sample.quads import Quads

PARENTS = {"neck": None, "head": "neck", "jaw": "head", "eye.L": "head", "eye.R": "head"}
BONES = tuple(PARENTS)
_JAW_HINGE = (0.0, 6.98, 0.58)


def joints(base: BaseMesh) -> np.ndarray:
    """Where each of BONES turns, in MakeHuman's coordinates."""
    neck, head, left, right = (base.centre(f"joint-{name}") for name in ("neck", "head", "l-eye", "r-eye"))
    return np.array([neck, head, _JAW_HINGE, left, right])


def head_skin(base: BaseMesh, part: Quads) -> Skin:
    """Neck, head and jaw. The jaw moves each point as far as the key jawOpen does."""
    key = base.key_names.index("jawOpen")
    rigid = replace(base, offsets=base.offsets[:, key : key + 1]).carried("helper-lower-teeth", part.points)[:, 0]
    share = np.einsum("ij,ij->i", part.offsets[:, key], rigid) / np.maximum((rigid**2).sum(axis=1), 1e-3)
    jaw = np.clip(1.06 * share - 0.03, 0, 1)
    head = ramp(part.points[:, 1] + 0.5 * part.points[:, 2], 6.4, 6.9)
    weights = np.c_[(1 - head) * (1 - jaw), head * (1 - jaw), jaw, np.zeros(len(jaw))]
    return _skin(np.where(weights > 0, np.arange(4), 0), weights)


def eye_skin(part: Quads) -> Skin:
    bone = np.where(part.points[:, :1] > 0, BONES.index("eye.L"), BONES.index("eye.R"))
    return _skin(bone * np.eye(1, 4, dtype=int), np.tile(np.eye(1, 4), (len(bone), 1)))


def with_skeleton(model: Model, places: np.ndarray) -> Model:
    """The model with a glTF document that holds BONES at `places`, so that saving keeps the rig."""
    source = new_source(model)
    document = source.document
    for node in document.listed("nodes"):
        node["skin"] = 0
    nodes: dict[str, int] = {}
    for (bone, parent), place in zip(PARENTS.items(), places, strict=True):
        step = place - places[BONES.index(parent)] if parent else place
        nodes[bone] = document.append("nodes", {"name": bone, "translation": step.tolist()})
        holder = document.tree["nodes"][nodes[parent]] if parent else document.tree["scenes"][0]
        holder.setdefault("children" if parent else "nodes", []).append(nodes[bone])
    unbind = np.tile(np.eye(4, dtype=np.float32), (len(BONES), 1, 1))
    unbind[:, 3, :3] = -places  # glTF stores matrices by column
    accessor = document.add_accessor(unbind.reshape(-1, 16))
    document.append("skins", {"name": "Rig", "joints": list(nodes.values()), "inverseBindMatrices": accessor})
    return replace(model, document=source)


def _skin(bones: np.ndarray, weights: np.ndarray) -> Skin:
    return Skin(bones.astype(np.int32), weights.astype(np.float32), np.tile(np.eye(4), (len(BONES), 1, 1)))
