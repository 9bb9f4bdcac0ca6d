"""Who races, and with which settings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from benchmarks.race import ours, peers
from facemap_core.mesh.types import Model

OURS = "facemap3d"
COLLAPSE = "facemap3d collapse"


class Entrant(NamedTuple):
    cut: Callable[..., Model]  # (job, budget, **settings)
    settings: tuple[dict[str, Any], ...] = ({},)  # the quality race tries all and keeps the best; speed uses the first


ENTRANTS = {
    OURS: Entrant(ours.whole_job),
    COLLAPSE: Entrant(ours.collapse_alone),
    f"{COLLAPSE} and meshes": Entrant(ours.collapse_with_meshes),
    "meshoptimizer": Entrant(
        peers.meshoptimizer,
        (
            {"normals": 1, "uvs": 0},
            {"normals": 0.5, "uvs": 2},
            {"normals": 1, "uvs": 2, "flags": peers.PRUNE},
            {"normals": 0.5, "uvs": 5, "flags": peers.PRUNE | peers.PERMISSIVE},
        ),
    ),
    "gltfpack": Entrant(peers.gltfpack, ({"flags": "-sv"}, {"flags": "-sv -sp"})),
    "Blender": Entrant(peers.blender, ({"normals": "own"}, {"normals": "source"})),
    "MeshLab": Entrant(peers.meshlab, ({"normals": "source"}, {"normals": "own", "planar": False})),
}
