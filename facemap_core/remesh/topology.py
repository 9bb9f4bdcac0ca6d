"""Which faces meet. Half-edge 3f + k runs from corner k of face f to the next corner."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from facemap_core.base.kernels import lean_kernel, over_range


class Topology(NamedTuple):
    starts: np.ndarray  # (P + 1,) point p's corners are around[starts[p]:starts[p + 1]]
    around: np.ndarray  # (3T,)
    twins: np.ndarray  # (3T,) the opposite half-edge, or -1 on a border or where there is no single one
    seams: np.ndarray  # (3T,) true on borders, and where the two sides have different wedges
    on_border: np.ndarray  # (P,)

    @classmethod
    def of(cls, triangles: np.ndarray, corners: np.ndarray, points: int) -> Topology:
        size = triangles.size
        topology = cls(
            *grouped(triangles.ravel(), points), np.empty(size, np.int32), np.empty(size, bool), np.zeros(points, bool)
        )
        over_range(_pair_edges, points, triangles.ravel(), corners.ravel(), topology)
        return topology


def grouped(keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Starts and items: the positions of key k are items[starts[k]:starts[k + 1]]. Negative keys are left out."""
    starts, items = np.zeros(count + 2, np.int32), np.empty(len(keys), np.int32)
    _counting_sort(keys, starts, items)
    return starts[:-1], items[: starts[-1]]


@lean_kernel
def _counting_sort(keys: np.ndarray, starts: np.ndarray, items: np.ndarray) -> None:
    for i in range(len(keys)):
        if keys[i] >= 0:
            starts[np.uint32(keys[i] + 2)] += 1
    for key in range(2, len(starts)):
        starts[key] += starts[key - 1]
    for i in range(len(keys)):
        if keys[i] >= 0:
            slot = np.uint32(keys[i] + 1)
            items[np.uint32(starts[slot])] = i
            starts[slot] += 1


@lean_kernel
def _pair_edges(start: int, stop: int, points: np.ndarray, wedges: np.ndarray, topology: Topology) -> None:
    for point in range(start, stop):
        first, last = np.uint32(topology.starts[point]), np.uint32(topology.starts[point + 1])
        for i in range(first, last):
            edge = np.uint32(topology.around[i])
            ahead = np.uint32(edge + 1 if edge % np.uint32(3) < 2 else edge - 2)
            twin, smooth_twin, twins, smooth_twins, rivals, smooth_rivals = -1, -1, 0, 0, 0, 0
            for j in range(first, last):
                corner = np.uint32(topology.around[j])
                k = corner % np.uint32(3)
                before, after = (
                    np.uint32(corner - 1 if k else corner + 2),
                    np.uint32(corner + 1 if k < 2 else corner - 2),
                )
                if points[before] == points[ahead]:
                    twin, twins = int(np.int64(before)), twins + 1
                    if wedges[before] == wedges[ahead] and wedges[corner] == wedges[edge]:
                        smooth_twin, smooth_twins = twin, smooth_twins + 1
                if points[after] == points[ahead]:
                    rivals += 1
                    smooth_rivals += wedges[after] == wedges[ahead] and wedges[corner] == wedges[edge]
            # Where more than two faces share an edge, as on double-sided cards, wedges may still tell the pairs apart.
            smooth = smooth_twins == 1 and smooth_rivals == 1
            twin = smooth_twin if smooth else twin if twins == 1 and rivals == 1 else -1
            topology.twins[edge], topology.seams[edge] = twin, not smooth
            if twin < 0 or twins != rivals:
                topology.on_border[point] = True
