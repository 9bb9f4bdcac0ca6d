"""MakeHuman's base mesh and face units. Lengths are in decimetres, with Y up and the face towards +Z."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

import numpy as np

from facemap_core.base.files import third_party
from facemap_core.image.encoded import EncodedImage


@dataclass(frozen=True, eq=False)
class BaseMesh:
    points: np.ndarray  # (P, 3)
    uvs: np.ndarray  # (R, 2)
    groups: dict[str, np.ndarray]  # (Q, 4, 2): each quad corner's point and UV
    key_names: tuple[str, ...]
    offsets: np.ndarray  # (P, K, 3)

    def members(self, group: str) -> np.ndarray:
        return np.unique(self.groups[group][..., 0])

    def centre(self, group: str) -> np.ndarray:
        return self.points[self.members(group)].mean(axis=0)

    def carried(self, group: str, points: np.ndarray) -> np.ndarray:
        """Offsets (N, K, 3) that make `points` follow a rigid group through every face unit."""
        members, centre = self.members(group), self.centre(group)
        fit = np.linalg.pinv(np.c_[self.points[members] - centre, np.ones(len(members))])
        motion = np.tensordot(fit, self.offsets[members], 1)
        return np.tensordot(np.c_[points - centre, np.ones(len(points))].astype("f4"), motion.astype("f4"), 1)


@cache
def base_mesh() -> BaseMesh:
    path = third_party("anny", "base.obj")
    text = path.read_text("utf-8")

    def rows(keyword: str, part: str, dtype: type) -> np.ndarray:
        return np.loadtxt(re.findall(f"\n{keyword} (.*)", part), dtype, ndmin=2)

    groups: dict[str, list[str]] = {}
    for block in text.replace("/", " ").split("\ng ")[1:]:
        groups.setdefault(block.split(maxsplit=1)[0], []).append(block)
    points = rows("v", text, np.float32)
    targets = sorted(path.parent.glob("*.target"), key=lambda target: target.name)
    offsets = np.zeros((len(points), len(targets), 3), np.float32)
    for key, target in enumerate(targets):
        moves = np.loadtxt(target, ndmin=2)
        offsets[moves[:, 0].astype(int), key] = moves[:, 1:]
    return BaseMesh(
        points,
        rows("vt", text, np.float32) * (1, -1) + (0, 1),
        {name: rows("f", "\n".join(blocks), np.int32).reshape(-1, 4, 2) - 1 for name, blocks in groups.items()},
        tuple(target.stem for target in targets),
        offsets,
    )


def lip_mask() -> np.ndarray:
    """(S, S, 1) from 0 to 1, in the base mesh's own UVs."""
    image = EncodedImage("lips", third_party("anny", "mpfb_lips.jpg").read_bytes())
    return image.pixels()[..., :1] / np.float32(255)
