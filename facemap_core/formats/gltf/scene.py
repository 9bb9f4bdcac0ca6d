"""Where a glTF file's nodes put its meshes."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.formats.gltf.document import Document
from facemap_core.formats.gltf.schema import INSTANCING, Json

_TANGLED = "a node has two parents or is its own ancestor; export it again"


class Scene:
    def __init__(self, document: Document) -> None:
        self.document = document
        nodes = document.listed("nodes")
        children = {child for node in nodes for child in node.get("children", [])}
        self.worlds: dict[int, np.ndarray] = {}
        pending = [(index, np.eye(4)) for index in range(len(nodes)) if index not in children]
        while pending:
            index, parent = pending.pop()
            if index in self.worlds:
                raise InputError(_TANGLED)
            self.worlds[index] = parent @ _local_matrix(nodes[index])
            pending += [(child, self.worlds[index]) for child in nodes[index].get("children", [])]
        if len(self.worlds) < len(nodes):
            raise InputError(_TANGLED)
        self.users: dict[int, list[int]] = defaultdict(list)
        for index in sorted(self.worlds):
            if "mesh" in nodes[index]:
                self.users[nodes[index]["mesh"]].append(index)

    def copies(self, mesh: int) -> int:
        """How many `placements` there would be."""
        accessors = self.document.listed("accessors")
        tables = [self._instancing(node) for node in self.users[mesh]]
        return sum(max((accessors[at]["count"] for at in table.values()), default=1) for table in tables) or 1

    def placements(self, mesh: int) -> np.ndarray:
        placed = [self.worlds[node] @ self._instances(node) for node in self.users[mesh]]
        return np.concatenate(placed) if placed else np.eye(4)[None]

    def _instancing(self, node: int) -> dict[str, int]:
        return self.document.tree["nodes"][node].get("extensions", {}).get(INSTANCING, {}).get("attributes", {})

    def _instances(self, node: int) -> np.ndarray:
        """(I, 4, 4) within the node."""
        table = self._instancing(node)
        columns = {name.lower(): self.document.read(accessor).tolist() for name, accessor in table.items()}
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return np.array([_local_matrix(row) for row in rows] or [np.eye(4)])

    def joint_matrices(self, mesh: int) -> np.ndarray | None:
        nodes = [self.document.tree["nodes"][node] for node in self.users[mesh]]
        skin = next((self.document.tree["skins"][node["skin"]] for node in nodes if "skin" in node), None)
        if skin is None:
            return None
        matrices = np.array([self.worlds[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" not in skin:
            return matrices
        unbind = self.document.read(skin["inverseBindMatrices"])[: len(matrices)]
        return matrices @ unbind.reshape(-1, 4, 4).transpose(0, 2, 1)


def _local_matrix(node: Json) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    x, y, z, w = node.get("rotation", (0, 0, 0, 1))
    skew = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]], float)
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * w * skew + 2 * skew @ skew) * np.array(node.get("scale", 1), float)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix
