"""A fast first cut for meshes that are far denser than their target.

At that density the choice of edge hardly matters, so this does without quadrics: short edges over which little changes
collapse to their middles. It leaves seams, borders and anything non-manifold to the careful passes that follow.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from facemap_core.base.kernels import helper, lean_kernel, parallel_map
from facemap_core.remesh.algebra import add, cross, dot, normalised, put, row, scale, sub
from facemap_core.remesh.fabric import FREE, UV_WEIGHT, WEIGHT, Fabric, compacted
from facemap_core.remesh.topology import Topology

_MOST_NEIGHBOURS = 24
_REGIONS = 4  # fixed, so that the result does not depend on the number of cores
_PROBES = 2000


class _Sweep(NamedTuple):
    points: np.ndarray
    triangles: np.ndarray  # flat, like `corners` and `twins`
    corners: np.ndarray
    twins: np.ndarray
    values: np.ndarray
    gains: np.ndarray
    plain: int  # the columns of `values` before the UVs
    exits: np.ndarray  # (P,) a half-edge that leaves each point; -1 where the point must be left alone
    valences: np.ndarray
    regions: np.ndarray  # (P,) a thread changes only faces that lie wholly in its region
    touched: np.ndarray
    merged_into: np.ndarray  # (W,)


def thin(fabric: Fabric, topology: Topology, goal: int) -> tuple[Fabric, np.ndarray]:
    """About `goal` faces, if the seams allow, and the wedge that each old one became. This overwrites `fabric`."""
    valences, flat = np.diff(topology.starts), fabric.triangles.ravel()
    exits = np.where(
        (valences > 0) & (fabric.kinds == FREE), topology.around.take(topology.starts[:-1], mode="clip"), -1
    )
    exits[flat[topology.seams]] = exits[topology.on_border] = -1
    sweep = _Sweep(
        fabric.points,
        flat,
        fabric.corners.ravel(),
        topology.twins.copy(),
        fabric.values,
        fabric.gains,
        fabric.values.shape[1] - 2 * fabric.has_uvs,
        exits.astype(np.int32),
        valences,
        np.zeros(len(exits), np.uint8),
        np.zeros(len(exits), bool),
        np.arange(len(fabric.values), dtype=np.int32),
    )
    count, turn = len(fabric.triangles), 0
    while count > 1.3 * goal and len(alive := np.flatnonzero(sweep.exits >= 0)):
        probes = alive[:: len(alive) // _PROBES + 1]
        # Slabs along another axis each time, so that no place is always on a boundary.
        _assign_regions(
            sweep, turn % 3, np.quantile(fabric.points[probes, turn % 3], np.arange(1, _REGIONS) / _REGIONS)
        )
        costs = np.empty(len(probes))
        _probe(sweep, probes, costs, np.empty(_MOST_NEIGHBOURS, np.int32))
        limit = np.quantile(np.minimum(costs, 1e30), np.clip(1 - 1.2 * goal / count, 0.25, 0.85))
        removed = sum(parallel_map(partial(_sweep_region, sweep, alive, float(limit)), range(_REGIONS)))
        count, turn = count - removed, turn + 1
        if removed < 0.2 * count:
            break
    _resolve(sweep.merged_into)
    return compacted(fabric, sweep.merged_into)


def _sweep_region(sweep: _Sweep, alive: np.ndarray, limit: float, region: int) -> int:
    return _sweep(
        sweep, alive, limit, region, np.empty(_MOST_NEIGHBOURS, np.int32), np.empty(_MOST_NEIGHBOURS, np.int32)
    )


@helper
def _next(edge: int) -> np.uint32:
    return np.uint32(edge + 1 if np.uint32(edge) % np.uint32(3) < 2 else edge - 2)


@helper
def _previous(edge: int) -> np.uint32:
    return np.uint32(edge - 1 if np.uint32(edge) % np.uint32(3) else edge + 2)


@helper
def _ring(sweep: _Sweep, point: np.uint32, ring: np.ndarray) -> int:
    """List the half-edges that leave a point, in order. Gives 0 unless they make one fan within one region."""
    size, edge = sweep.valences[point], np.uint32(sweep.exits[point])
    if size > _MOST_NEIGHBOURS:
        return 0
    for i in range(size):
        if (i and edge == ring[0]) or sweep.regions[np.uint32(sweep.triangles[_next(edge)])] != sweep.regions[point]:
            return 0
        ring[i] = edge
        edge = np.uint32(sweep.twins[_previous(edge)])
    return size


@helper
def _cheapest(sweep: _Sweep, point: np.uint32, ring: np.ndarray, size: int) -> tuple[int, float]:
    """The shortest edge in the ring that may go, and its importance × area × how much changes around it."""
    here, wedge = row(sweep.points, point), np.uint32(sweep.corners[np.uint32(sweep.exits[point])])
    best, shortest, change = -1, np.inf, 0.0
    for i in range(size):
        ahead = _next(ring[i])
        other = np.uint32(sweep.triangles[ahead])
        along, turn = (
            sub(row(sweep.points, other), here),
            sub(row(sweep.values, sweep.corners[ahead]), row(sweep.values, wedge)),
        )
        length = dot(along, along) * (0.01 + dot(turn, turn))
        change += dot(turn, turn) + 4 * dot(along, along)
        if length < shortest and sweep.exits[other] >= 0 and not sweep.touched[other]:
            best, shortest = i, length
    if best < 0:
        return -1, np.inf
    ahead, change = _next(ring[best]), change / size
    for k in range(3, sweep.values.shape[1]):
        step = sweep.values[np.uint32(sweep.corners[ahead]), k] - sweep.values[wedge, k]
        change += step * step * (1.0 if k < sweep.plain else 0.1 * sweep.gains[wedge, UV_WEIGHT])
    along = sub(row(sweep.points, sweep.triangles[ahead]), here)
    return best, sweep.gains[wedge, WEIGHT] * dot(along, along) * np.sqrt(change)


@helper
def _keeps_facing(
    sweep: _Sweep, ring: np.ndarray, size: int, edge: int, point: np.uint32, middle: tuple[float, float, float]
) -> bool:
    """Whether the faces that stay, all but the two on `edge`, turn by under 45° and keep some area."""
    here = row(sweep.points, point)
    for i in range(size):
        if ring[i] != edge and sweep.twins[_previous(ring[i])] != edge:
            b, c = (
                row(sweep.points, sweep.triangles[_next(ring[i])]),
                row(sweep.points, sweep.triangles[_previous(ring[i])]),
            )
            before, after = cross(sub(b, here), sub(c, here)), cross(sub(b, middle), sub(c, middle))
            agreement, was = dot(before, after), dot(before, before)
            if agreement < 0.3 * was or agreement * agreement < 0.5 * was * dot(after, after):
                return False
    return True


@lean_kernel
def _assign_regions(sweep: _Sweep, axis: int, cuts: np.ndarray) -> None:
    for point in range(len(sweep.points)):
        sweep.touched[point], sweep.regions[point] = False, 0
        for cut in cuts:
            sweep.regions[point] += sweep.points[point, axis] > cut


@lean_kernel
def _probe(sweep: _Sweep, probes: np.ndarray, costs: np.ndarray, ring: np.ndarray) -> None:
    for i in range(len(probes)):
        size = _ring(sweep, np.uint32(probes[i]), ring)
        costs[i] = _cheapest(sweep, np.uint32(probes[i]), ring, size)[1]


@lean_kernel
def _sweep(sweep: _Sweep, alive: np.ndarray, limit: float, region: int, ring: np.ndarray, far_ring: np.ndarray) -> int:
    triangles, twins, removed = sweep.triangles, sweep.twins, 0
    for number in alive:
        goes = np.uint32(number)
        if sweep.regions[goes] != region or sweep.touched[goes]:
            continue
        size = _ring(sweep, goes, ring)
        best, cost = _cheapest(sweep, goes, ring, size)
        if not cost < limit:
            continue
        edge = np.uint32(ring[best])
        twin = np.uint32(twins[edge])
        stays, left, right = np.uint32(triangles[twin]), triangles[_previous(edge)], triangles[_previous(twin)]
        far_size, common = _ring(sweep, stays, far_ring), 0
        for j in range(far_size):
            neighbour = triangles[_next(far_ring[j])]
            for i in range(size):
                common += triangles[_next(ring[i])] == neighbour
        if common != 2 or min(sweep.valences[left], sweep.valences[right]) < 5 or not 7 < size + far_size < 16:
            continue
        middle = scale(add(row(sweep.points, goes), row(sweep.points, stays)), 0.5)
        if not (
            _keeps_facing(sweep, ring, size, edge, goes, middle)
            and _keeps_facing(sweep, far_ring, far_size, twin, stays, middle)
        ):
            continue

        old, wedge = np.uint32(sweep.corners[edge]), np.uint32(sweep.corners[twin])
        put(sweep.points, stays, middle)
        for k in range(sweep.values.shape[1]):
            sweep.values[wedge, k] = 0.5 * (sweep.values[wedge, k] + sweep.values[old, k])
        put(sweep.values, wedge, normalised(row(sweep.values, wedge)))
        put(sweep.gains, wedge, scale(add(row(sweep.gains, wedge), row(sweep.gains, old)), 0.5))
        for i in range(size):
            triangles[np.uint32(ring[i])], sweep.corners[np.uint32(ring[i])] = stays, wedge
        for half in (edge, twin):
            apex, inward, outward = triangles[_previous(half)], twins[_previous(half)], twins[_next(half)]
            twins[inward], twins[outward] = outward, inward
            sweep.valences[apex] -= 1
            sweep.exits[stays] = inward
            if sweep.exits[apex] >= 0:
                sweep.exits[apex] = outward
            triangles[half - half % np.uint32(3)] = -1
        sweep.valences[stays], sweep.exits[goes], sweep.merged_into[old] = size + far_size - 4, -1, wedge
        sweep.touched[goes] = sweep.touched[stays] = True
        removed += 2
    return removed


@lean_kernel
def _resolve(merged_into: np.ndarray) -> None:
    for wedge in range(len(merged_into)):
        last = merged_into[wedge]
        while merged_into[last] != last:
            last = merged_into[last]
        merged_into[wedge] = last
