"""Edge collapse in passes: price every edge, then collapse the cheapest that do not touch each other."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from facemap_core.base.kernels import helper, lean_kernel, over_range
from facemap_core.mesh.geometry import areas, islands
from facemap_core.mesh.weld import used_rows
from facemap_core.remesh.algebra import (
    TINY,
    Vector,
    add,
    apply,
    at_most,
    dot,
    matrix,
    normalised,
    outer,
    plus,
    put,
    row,
    scale,
    solve,
    stays_sound,
    sub,
    three,
    trace,
    uv_area,
)
from facemap_core.remesh.fabric import EXPOSURE, LOCKED, ON_MIRROR, PINNED, UV_WEIGHT, WEIGHT, Fabric, compacted, follow
from facemap_core.remesh.quadrics import Quadrics, add_outlines
from facemap_core.remesh.thin import thin
from facemap_core.remesh.topology import Topology, grouped

# When no edge can go, the rules are relaxed a step at a time.
STRICT = 0
UVS_MAY_FOLD = 1
HANDLES_MAY_CLOSE = 2

_LOST_SHELL = 2.0  # the error where a shell is missing, on the scale of a change of normal
_CAREFUL_FROM = 5  # times the target; what is above that is thinned
_FEW = 36_000  # triangles that take no time to treat carefully
_BUCKETS = 2048  # costs are sorted by their exponent and three bits of their mantissa


class Tally(NamedTuple):
    """How the faces of the source fabric count. A part is one material of one mesh, and is never erased."""

    parts: np.ndarray  # (T,)
    copies: np.ndarray  # (T,) how often each face is drawn
    shells: np.ndarray  # (T,) each face's connected piece
    shell_masses: np.ndarray  # importance × area

    @classmethod
    def of(cls, fabric: Fabric, parts: np.ndarray, copies: np.ndarray) -> Tally:
        shells = used_rows(islands(fabric.triangles, len(fabric.points)), len(fabric.points))[1].take(
            fabric.triangles[:, 0]
        )
        masses = areas(fabric.points, fabric.triangles) * fabric.gains[:, WEIGHT].take(fabric.corners[:, 0])
        return cls(parts.astype(np.int32), copies.astype(np.int32), shells, np.bincount(shells, masses))

    def tolls(self, fabric: Fabric) -> np.ndarray:
        """For each shell, what a collapse costs on top of its quadric.

        A quadric sees one small step at a time, and would let a tooth or a lash dwindle away cheaply. The toll
        falls off so fast that only the last dozen faces of a shell feel it.
        """
        sizes = np.bincount(self.shells[fabric.origins], minlength=len(self.shell_masses))
        return _LOST_SHELL * self.shell_masses * (6 / (sizes + 2.0)) ** 4

    def count(self, fabric: Fabric) -> int:
        return int(self.copies.take(fabric.origins).sum())


class _Scratch(NamedTuple):
    touched: np.ndarray  # (P,) in a collapse of this pass, so its quadric is out of date
    marks: np.ndarray  # (P,) which edge last saw it as a neighbour
    merged_into: np.ndarray  # (W,)
    part_sizes: np.ndarray
    fan: np.ndarray  # the corners around the edge in hand
    doomed: np.ndarray  # for each of those, whether its face goes
    wedges: np.ndarray  # the distinct wedges among them
    slots: np.ndarray  # (W,) a wedge's place in `wedges`
    groups: np.ndarray  # for each place, the place that it merges into
    blends: np.ndarray  # for each place, sums of the values, mass, area, UV weight and exposure


def collapse(
    fabric: Fabric,
    topology: Topology,
    tally: Tally,
    most: int,
    least: int,
    on_pass: Callable[[int], None] = lambda count: None,
) -> tuple[Fabric, np.ndarray]:
    """Collapse down to at most `most` triangles where that is possible, and never below `least`.

    Gives the smaller fabric, and for each wedge of `fabric` the one that it became, or -1.
    """
    goal = max(_CAREFUL_FROM * most, _FEW)
    if len(fabric.triangles) > 2 * goal:
        fabric, first_map = thin(fabric.copy(), topology, goal)
    else:
        fabric, first_map = compacted(fabric.copy())
    maps, count, rules = [first_map], tally.count(fabric), STRICT
    while count > most and rules <= HANDLES_MAY_CLOSE:
        on_pass(count)
        topology = Topology.of(fabric.triangles, fabric.corners, len(fabric.points))
        quadrics = Quadrics.of(fabric)
        add_outlines(fabric, topology, quadrics.point_masses, quadrics.stiffness)
        costs = np.empty(fabric.triangles.size, np.float32)
        over_range(_price_edges, len(fabric.triangles), fabric, topology, quadrics, tally, tally.tolls(fabric), costs)
        order = grouped(costs.view(np.int32) >> 20, _BUCKETS)[1]
        # Far from the target, every one of the cheaper edges has to go anyway.
        share = 0.5 if count > 24 * most else 0.2 if count > 4 * most else 0.1
        quota = int(min(share * len(order), 0.75 * (count - most))) + 2
        scratch = _scratch(fabric, topology, tally)
        left = _collapse_edges(fabric, topology, quadrics, tally, scratch, order, quota, count, most, least, rules)
        fabric, wedge_map = compacted(fabric, scratch.merged_into)
        maps.append(wedge_map)
        rules += left == count
        count = left
    while len(maps) > 1:  # from the small end, so that the long maps are gone through once
        maps[-2:] = [follow(*maps[-2:])]
    return fabric.copy(), maps[0]


def _scratch(fabric: Fabric, topology: Topology, tally: Tally) -> _Scratch:
    points, (wedges, width) = len(fabric.points), fabric.values.shape
    room = 2 * int(np.diff(topology.starts).max())
    return _Scratch(
        np.zeros(points, bool),
        np.full(points, -1, np.int32),
        np.arange(wedges, dtype=np.int32),
        np.bincount(tally.parts[fabric.origins]),
        np.empty(room, np.int32),
        np.empty(room, bool),
        np.empty(room, np.int32),
        np.zeros(wedges, np.int32),
        np.empty(room, np.int32),
        np.empty((room, width + 4)),
    )


@helper
def _place(fabric: Fabric, topology: Topology, quadrics: Quadrics, edge: int) -> tuple[float, Vector, int, int]:
    """The cost of collapsing a half-edge, where the merged point goes, the point that stays and the one that goes."""
    face, k = edge // 3, edge % 3
    ahead = k + 1 if k < 2 else 0
    u, v = fabric.triangles[face, k], fabric.triangles[face, ahead]
    start = row(fabric.points, u)
    half = scale(sub(row(fabric.points, v), start), 0.5)
    at_u, at_v = matrix(quadrics.stiffness, u), matrix(quadrics.stiffness, v)
    # The error at the midpoint + d is dᵀ system d - 2 pull · d + error.
    from_u, from_v = apply(at_u, half), apply(at_v, half)
    system, pull, error = plus(at_u, at_v, 1.0), sub(from_v, from_u), dot(half, add(from_u, from_v))
    wu, wv = np.uint32(fabric.corners[face, k]), np.uint32(fabric.corners[face, ahead])
    twin, width = topology.twins[edge], fabric.values.shape[1]
    for side in range(1 + (twin >= 0 and topology.seams[edge])):
        if side:
            wu, wv = (
                np.uint32(fabric.corners[twin // 3, (twin + 1) % 3]),
                np.uint32(fabric.corners[twin // 3, twin % 3]),
            )
        mu, mv = np.float64(quadrics.masses[wu]), np.float64(quadrics.masses[wv])
        weight = mu * mv / (mu + mv)
        for column in range(width):
            if fabric.has_uvs and column == width - 2:
                weight *= 0.5 * (fabric.gains[wu, UV_WEIGHT] + fabric.gains[wv, UV_WEIGHT])
            gu, gv = row(quadrics.slopes, wu, 3 * column), row(quadrics.slopes, wv, 3 * column)
            gap, slope = fabric.values[wu, column] - fabric.values[wv, column] + dot(add(gu, gv), half), sub(gu, gv)
            system, pull = plus(system, outer(slope), weight), sub(pull, scale(slope, weight * gap))
            error += weight * gap * gap
    ku, kv = fabric.kinds[u], fabric.kinds[v]
    reach = dot(half, half)
    v_stays = kv > ku or (kv == ku and dot(pull, half) > 0)
    if max(ku, kv) >= PINNED:
        move = half if v_stays else scale(half, -1.0)
    else:
        move = at_most(solve(system, pull, 1e-3 * trace(system)), np.sqrt(2 * reach))
        freedom = min(fabric.gains[wu, EXPOSURE] + fabric.gains[wv, EXPOSURE], 1.0)
        if freedom < 1:
            along = dot(pull, half) / (dot(half, apply(system, half)) + 1e-3 * trace(system) * reach + TINY)
            move = add(scale(move, freedom), scale(half, (1 - freedom) * min(max(along, -1.0), 1.0)))
        if max(ku, kv) == ON_MIRROR:
            move = (-start[0] - half[0], move[1], move[2])
    mass = np.float64(quadrics.point_masses[u]) + quadrics.point_masses[v]
    error = max(error + dot(move, apply(system, move)) - 2 * dot(pull, move), 0.0) + 1e-6 * mass * reach
    # Mass × the root mean square: eyes add errors up, rather than their squares.
    cost = np.sqrt(mass * error)
    stays, goes = (v, u) if v_stays else (u, v)
    return cost, row(fabric.points, stays) if max(ku, kv) >= PINNED else add(add(start, half), move), stays, goes


@lean_kernel
def _price_edges(
    start: int,
    stop: int,
    fabric: Fabric,
    topology: Topology,
    quadrics: Quadrics,
    tally: Tally,
    tolls: np.ndarray,
    costs: np.ndarray,
) -> None:
    """One half of each edge gets its cost; the other, and any that must stay, get -1."""
    for edge in range(3 * start, 3 * stop):
        costs[edge] = -1
        if topology.twins[edge] < edge:
            cost, place, _, goes = _place(fabric, topology, quadrics, edge)
            leaves_mirror = fabric.kinds[goes] == ON_MIRROR and abs(place[0]) > 1e-9
            if fabric.kinds[goes] != LOCKED and not leaves_mirror and cost < 1e30:
                costs[edge] = cost + tolls[tally.shells[fabric.origins[edge // 3]]]


@helper
def _others(table: np.ndarray, corner: int) -> tuple[np.int64, np.int64]:
    a, b, c = three(table, corner // 3)
    k = corner % 3
    return (
        (np.int64(b), np.int64(c)) if k == 0 else (np.int64(c), np.int64(a)) if k == 1 else (np.int64(a), np.int64(b))
    )


@helper
def _gather_fan(
    fabric: Fabric, topology: Topology, work: _Scratch, edge: int, stays: int, goes: int
) -> tuple[int, int, int]:
    """List the living corners of both ends, and doom the faces on the edge.

    Gives how many belong to `stays`, how many there are, and how many common neighbours are not across the edge.
    Each of those marks a handle or a tube that the collapse would pinch shut.
    """
    size = own = pinches = 0
    seen, counted = 2 * edge, 2 * edge + 1
    for point, other in ((stays, goes), (goes, stays)):
        own = size
        for i in range(topology.starts[point], topology.starts[point + 1]):
            corner = topology.around[i]
            if fabric.triangles[corner // 3, 0] < 0:
                continue
            b, c = _others(fabric.triangles, corner)
            work.fan[size], work.doomed[size] = corner, b == other or c == other
            for neighbour in (b, c):
                if point == goes:
                    if work.marks[neighbour] == seen:
                        pinches += 1
                        work.marks[neighbour] = counted
                elif work.doomed[size]:
                    work.marks[neighbour] = counted
                elif work.marks[neighbour] != counted:
                    work.marks[neighbour] = seen
            size += 1
    return own, size, pinches


@helper
def _doom_pillows(fabric: Fabric, work: _Scratch, own: int, size: int, edge: int) -> None:
    """Two faces that would end up back to back enclose nothing. This is how a closed piece finally vanishes."""
    for i in range(own, size):
        b, c = _others(fabric.triangles, work.fan[i])
        if not work.doomed[i] and work.marks[b] == work.marks[c] == 2 * edge + 1:
            for j in range(own):
                if not work.doomed[j] and _others(fabric.triangles, work.fan[j]) == (c, b):
                    work.doomed[i] = work.doomed[j] = True
                    break


@helper
def _blend_wedges(
    fabric: Fabric, quadrics: Quadrics, work: _Scratch, size: int, stays: int, goes: int, place: Vector
) -> int:
    """Work out, without storing, what each wedge of the fan becomes at `place`. Gives how many wedges there are."""
    count, width = 0, fabric.values.shape[1]
    for i in range(size):
        wedge = fabric.corners[work.fan[i] // 3, work.fan[i] % 3]
        if work.slots[wedge] >= count or work.wedges[work.slots[wedge]] != wedge:
            work.slots[wedge], work.wedges[count], work.groups[count] = count, wedge, count
            for column in range(width + 4):
                work.blends[count, column] = 0
            count += 1
    for i in range(size):
        if work.doomed[i]:
            face = work.fan[i] // 3
            for k in range(3):
                if fabric.triangles[face, k] == goes:
                    a = work.groups[work.slots[fabric.corners[face, work.fan[i] % 3]]]
                    b = work.groups[work.slots[fabric.corners[face, k]]]
                    for slot in range(count):
                        if work.groups[slot] == max(a, b):
                            work.groups[slot] = min(a, b)
    for slot in range(count):
        wedge, group = work.wedges[slot], work.groups[slot]
        point, mass = fabric.wedge_points[wedge], np.float64(quadrics.masses[wedge])
        if fabric.kinds[point] == LOCKED:
            mass *= 1e9
        move = sub(place, row(fabric.points, point))
        for column in range(width):
            value = fabric.values[wedge, column] + dot(row(quadrics.slopes, wedge, 3 * column), move)
            work.blends[group, column] += mass * value
        work.blends[group, width] += mass
        work.blends[group, width + 1] += mass / fabric.gains[wedge, WEIGHT]
        work.blends[group, width + 2] += mass * np.sqrt(fabric.gains[wedge, UV_WEIGHT])
        work.blends[group, width + 3] += mass / fabric.gains[wedge, WEIGHT] * fabric.gains[wedge, EXPOSURE]
    return count


@helper
def _fan_stays_sound(fabric: Fabric, work: _Scratch, size: int, place: Vector, rules: int) -> bool:
    values, width = fabric.values, fabric.values.shape[1]
    for i in range(size):
        if work.doomed[i]:
            continue
        corner = work.fan[i]
        point, wedge = fabric.triangles[corner // 3, corner % 3], fabric.corners[corner // 3, corner % 3]
        (b, c), (wb, wc) = _others(fabric.triangles, corner), _others(fabric.corners, corner)
        group = work.groups[work.slots[wedge]]
        shading = add(add(row(values, wb), row(values, wc)), normalised(row(work.blends, group)))
        old, cosine = row(fabric.points, point), 0.2 if rules == STRICT else 0.0
        if not stays_sound(old, place, row(fabric.points, b), row(fabric.points, c), shading, cosine):
            return False
        if fabric.has_uvs and rules == STRICT:
            mass = work.blends[group, width]
            after = uv_area(values, work.blends[group, width - 2] / mass, work.blends[group, width - 1] / mass, wb, wc)
            if after * uv_area(values, values[wedge, width - 2], values[wedge, width - 1], wb, wc) < 0:
                return False
    return True


@helper
def _count_doomed(
    fabric: Fabric, tally: Tally, work: _Scratch, own: int, size: int, stays: int, sign: int
) -> tuple[int, bool]:
    """Add `sign` times the doomed faces to their parts. Gives the triangles drawn, and whether all parts remain."""
    drawn, whole = 0, True
    for i in range(size):
        if work.doomed[i]:
            b, c = _others(fabric.triangles, work.fan[i])
            if i < own or (b != stays and c != stays):  # a face on the edge is listed at both ends
                origin = fabric.origins[work.fan[i] // 3]
                work.part_sizes[tally.parts[origin]] += sign
                drawn += tally.copies[origin]
                whole = whole and work.part_sizes[tally.parts[origin]] > 0
    return drawn, whole


@helper
def _strands_a_lock(fabric: Fabric, work: _Scratch, size: int, stays: int) -> bool:
    """Whether a locked point would lose its place in the fan, and perhaps its last face."""
    for i in range(size):
        for k in range(3 * work.doomed[i]):
            point = fabric.triangles[work.fan[i] // 3, k]
            kept = fabric.kinds[point] != LOCKED
            for j in range(0 if kept else size):
                if not work.doomed[j]:
                    b, c = _others(fabric.triangles, work.fan[j])
                    kept = kept or point in (b, c, np.int64(stays))
            if not kept:
                return True
    return False


@helper
def _commit(fabric: Fabric, work: _Scratch, size: int, wedges: int, stays: int, place: Vector) -> None:
    width = fabric.values.shape[1]
    put(fabric.points, stays, place)
    for slot in range(wedges):
        wedge, into = work.wedges[slot], work.wedges[work.groups[slot]]
        work.merged_into[wedge], fabric.wedge_points[wedge] = into, stays
        if into == wedge:
            mass = work.blends[slot, width]
            put(fabric.values, wedge, normalised(row(work.blends, slot)))
            for column in range(3, width):
                fabric.values[wedge, column] = work.blends[slot, column] / mass
            fabric.gains[wedge, WEIGHT] = mass / work.blends[slot, width + 1]
            fabric.gains[wedge, UV_WEIGHT] = (work.blends[slot, width + 2] / mass) ** 2
            fabric.gains[wedge, EXPOSURE] = work.blends[slot, width + 3] / work.blends[slot, width + 1]
    for i in range(size):
        face, k = work.fan[i] // 3, work.fan[i] % 3
        if work.doomed[i]:
            fabric.triangles[face, 0] = -1
        else:
            fabric.triangles[face, k], fabric.corners[face, k] = stays, work.merged_into[fabric.corners[face, k]]


@lean_kernel
def _collapse_edges(
    fabric: Fabric,
    topology: Topology,
    quadrics: Quadrics,
    tally: Tally,
    work: _Scratch,
    order: np.ndarray,
    quota: int,
    count: int,
    most: int,
    least: int,
    rules: int,
) -> int:
    """Go through `quota` edges of `order`, not counting forbidden ones. Gives the triangles left."""
    for position in range(len(order)):
        if quota == 0 or count <= most:
            break
        edge = np.int64(order[position])
        face = edge // 3
        u, v = fabric.triangles[face, edge % 3], fabric.triangles[face, (edge + 1) % 3]
        if fabric.triangles[face, 0] < 0 or work.touched[u] or work.touched[v]:
            quota -= 1
            continue
        bridges_borders = topology.twins[edge] >= 0 and topology.on_border[u] and topology.on_border[v]
        if bridges_borders and rules < HANDLES_MAY_CLOSE:
            continue
        _, place, stays, goes = _place(fabric, topology, quadrics, edge)
        own, size, pinches = _gather_fan(fabric, topology, work, edge, stays, goes)
        if pinches and rules < HANDLES_MAY_CLOSE:
            continue
        _doom_pillows(fabric, work, own, size, edge)
        wedges = _blend_wedges(fabric, quadrics, work, size, stays, goes, place)
        if not _fan_stays_sound(fabric, work, size, place, rules) or _strands_a_lock(fabric, work, size, stays):
            continue
        drawn, whole = _count_doomed(fabric, tally, work, own, size, stays, -1)
        if not whole or count - drawn < least:
            _count_doomed(fabric, tally, work, own, size, stays, 1)
            continue
        _commit(fabric, work, size, wedges, stays, place)
        work.touched[u] = work.touched[v] = True
        count, quota = count - drawn, quota - 1
    return count
