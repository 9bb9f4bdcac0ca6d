"""Poses worth looking at, from the names of a model's shape keys."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.mesh.types import Model
from facemap_core.mesh.world import Pose

# How ARKit, VRoid, Character Creator and others name them, the better pattern first.
_EXPRESSIONS = {
    "Blink": ("blink", "eyes?.?clos|clos.*eye"),
    "Smile": ("smile", "joy|happy"),
    "Jaw open": ("jaw.?open|open.?jaw", "mouth.?open|open.?mouth|mth_a$|viseme_aa"),
}


def key_names(model: Model) -> list[str]:
    """The shape keys, the one that moves most first."""
    motion: dict[str, float] = {}
    for mesh in model.meshes:
        for key in mesh.shape_keys:
            motion[key.name] = motion.get(key.name, 0.0) + float(np.abs(key.offsets).sum())
    return sorted(motion, key=lambda name: -motion[name])


def telling_poses(names: Sequence[str]) -> dict[str, Pose]:
    """A blink, a smile and an open jaw where the names tell of them; failing all three, the first three keys."""
    poses: dict[str, Pose] = {}
    for title, patterns in _EXPRESSIONS.items():
        matches = ([name for name in names if re.search(pattern, name, re.IGNORECASE)] for pattern in patterns)
        if found := next(filter(None, matches), None):
            poses[title] = dict.fromkeys(_working_together(found), 1.0)
    return poses or {name: {name: 1.0} for name in names[:3]}


def parse_poses(texts: Iterable[str], names: Sequence[str]) -> dict[str, Pose]:
    """Poses written as "jawOpen" or "eyeBlinkLeft+mouthSmileLeft=0.5", in any letter case."""
    known = {name.casefold(): name for name in names} | {name: name for name in names}
    poses: dict[str, Pose] = {}
    for text in texts:
        pose = {}
        for term in [text] if text in known else re.split("[+,]", text):
            valued = re.fullmatch(r"(.*)=\s*(-?\d{1,3}\.?\d*|-?\.\d+)\s*", term)
            written, value = (valued[1], float(valued[2])) if valued and term not in known else (term, 1.0)
            if (name := known.get(written) or known.get(written.strip().casefold())) is None:
                way_out = f"its keys include {', '.join(names[:6])}" if names else "it has none, so leave --pose out"
                raise InputError(f"there is no shape key {written!r}; {way_out}")
            pose[name] = value
        poses[text] = pose
    return poses


def _working_together(names: list[str]) -> list[str]:
    """The first key and its twin on the other side; adding a two-sided key to its halves would overshoot.

    Maya names keys "deformer.key", and the face and the teeth may each have a deformer.
    """
    firsts: dict[str, str] = {}
    for name in names:
        firsts.setdefault(name.rpartition(".")[0] if len(name.rpartition(".")[2]) > 3 else "", _sideless(name))
    return [name for name in names if _sideless(name) in firsts.values()]


def _sideless(name: str) -> str:
    return re.sub(r"left|right|[lr]|\d+", "|", name.lower())
