"""Fitting a decimated fabric to samples of its source: points slide and lift, values follow, and edges flip.

Each round is one damped Gauss-Newton step on the error that quadrics.py describes. Samples are reweighted so that the
sum of errors, not of their squares, is what falls.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from facemap_core.base.kernels import helper, lean_kernel, over_range
from facemap_core.mesh.geometry import unit
from facemap_core.remesh.algebra import (
    TINY,
    Vector,
    add,
    apply,
    at_most,
    dot,
    frame,
    matrix,
    normalised,
    plus,
    put,
    row,
    scale,
    shape,
    solve,
    stays_sound,
    sub,
    three,
    trace,
    uv_area,
)
from facemap_core.remesh.fabric import EXPOSURE, LOCKED, ON_MIRROR, PINNED, UV_WEIGHT, Fabric
from facemap_core.remesh.locate import locate
from facemap_core.remesh.quadrics import Quadrics, add_outlines
from facemap_core.remesh.samples import Samples
from facemap_core.remesh.ties import tied
from facemap_core.remesh.topology import Topology, grouped

OFF_FACE = -0.4  # a sample with a barycentric weight below this says nothing about its face
_UNNOTICED = 0.03  # errors below this are fitted by their squares
_DAMPING = 0.02
_OVERSHOOT = 1.3  # lumped masses make each step too short
_MOMENTUM = 0.5


class _Fit(NamedTuple):
    """The samples, face by face."""

    starts: np.ndarray  # (T + 1,) into `members`
    members: np.ndarray
    weights: np.ndarray  # (S, 3) barycentric
    distance_weights: np.ndarray  # (T,)


class _Motion(NamedTuple):
    homes: np.ndarray  # (P, 3) where the points started
    outlines: np.ndarray  # (P, 6) the stiffness that holds borders and seams there
    last: np.ndarray  # (P, 3) each point's previous step


def refit(
    fabric: Fabric,
    samples: Samples,
    smooth: np.ndarray,
    rounds: int,
    on_round: Callable[[int], None],
    hold_shape: bool = False,
) -> None:
    """Improve `fabric` in place. Wedges with the same `smooth` label share a normal. `hold_shape` spares the points."""
    count, width = len(fabric.triangles), fabric.values.shape[1]
    topology, quadrics = Topology.of(fabric.triangles, fabric.corners, len(fabric.points)), Quadrics.of(fabric)
    motion = _Motion(fabric.points.copy(), np.zeros_like(quadrics.stiffness), np.zeros_like(fabric.points))
    add_outlines(fabric, topology, quadrics.point_masses, motion.outlines)
    masses, errors = np.empty((count, 3), np.float32), np.empty((count, 3, width + 1), np.float32)

    def located() -> _Fit:
        weights = locate(fabric.points, fabric.triangles, topology, samples.points, samples.faces)[0]
        return _Fit(*grouped(samples.faces, count), weights, quadrics.distance_weights)

    for turn in range(rounds):
        on_round(turn)
        shaping = not hold_shape and turn < rounds - 2
        fit = located()
        if shaping and turn % 3 == 1:
            gains = np.zeros(3 * count, np.float32)
            over_range(_price_flips, count, fabric, topology, samples, fit, gains)
            _flip(
                fabric,
                topology,
                np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)],
                np.zeros(count, bool),
                np.zeros(len(fabric.points), bool),
            )
            topology = Topology.of(fabric.triangles, fabric.corners, len(fabric.points))
            fit = located()
        over_range(_gather_errors, count, fabric, samples, fit, masses, errors)
        quadrics = Quadrics.of(fabric, masses)
        _step(
            fabric,
            topology,
            quadrics,
            errors,
            motion,
            np.zeros(fabric.values.shape),
            np.zeros(len(fabric.values), bool),
            shaping,
        )
        fabric.values[:, :3] = unit(tied(fabric.values[:, :3], smooth, quadrics.masses))


@helper
def _squared_error(
    fabric: Fabric,
    samples: Samples,
    sample: int,
    wedges: tuple[int, int, int],
    weights: Vector,
    height: float,
    distance_weight: float,
) -> tuple[float, Vector]:
    """The whole error of a sample at a place on the fabric, and the error of its normal."""
    values, width = fabric.values, fabric.values.shape[1]
    a, b, c = wedges
    normal = add(
        add(scale(row(values, a), weights[0]), scale(row(values, b), weights[1])), scale(row(values, c), weights[2])
    )
    turn = sub(normalised(normal), row(samples.values, sample))
    total, weight = dot(turn, turn) + distance_weight * height * height, 1.0
    for k in range(3, width):
        if fabric.has_uvs and k == width - 2:
            weight = dot(weights, (fabric.gains[a, UV_WEIGHT], fabric.gains[b, UV_WEIGHT], fabric.gains[c, UV_WEIGHT]))
            weight = max(weight, 0.0)
        total += weight * (dot(weights, (values[a, k], values[b, k], values[c, k])) - samples.values[sample, k]) ** 2
    return total, turn


@lean_kernel
def _gather_errors(
    start: int, stop: int, fabric: Fabric, samples: Samples, fit: _Fit, masses: np.ndarray, errors: np.ndarray
) -> None:
    """For each corner, the mass of its face's samples, and their mass × error in each value and in height."""
    values, width = fabric.values, fabric.values.shape[1]
    for face in range(start, stop):
        (a, b, c), wedges = three(fabric.triangles, face), three(fabric.corners, face)
        origin = row(fabric.points, a)
        normal = shape(origin, row(fabric.points, b), row(fabric.points, c))[0]
        for corner in range(3):
            masses[face, corner] = 0
            for k in range(width + 1):
                errors[face, corner, k] = 0
        for i in range(fit.starts[face], fit.starts[face + 1]):
            sample = np.uint32(fit.members[i])
            weights = row(fit.weights, sample)
            if min(weights) < OFF_FACE:
                continue
            height = dot(normal, sub(origin, row(samples.points, sample)))
            squared, turn = _squared_error(fabric, samples, sample, wedges, weights, height, fit.distance_weights[face])
            mass = samples.masses[sample] * _UNNOTICED / np.sqrt(squared + _UNNOTICED**2)
            for corner in range(3):
                masses[face, corner] += mass * abs(weights[corner])
            for k in range(width + 1):
                if k < 3:
                    error = turn[0] if k == 0 else turn[1] if k == 1 else turn[2]
                elif k < width:
                    error = (
                        dot(weights, (values[wedges[0], k], values[wedges[1], k], values[wedges[2], k]))
                        - samples.values[sample, k]
                    )
                else:
                    error = height
                errors[face, 0, k] += mass * error * weights[0]
                errors[face, 1, k] += mass * error * weights[1]
                errors[face, 2, k] += mass * error * weights[2]


@helper
def _fan_allows(fabric: Fabric, topology: Topology, point: int, place: Vector) -> bool:
    for i in range(topology.starts[point], topology.starts[point + 1]):
        face, k = topology.around[i] // 3, topology.around[i] % 3
        wa, wb, wc = three(fabric.corners, face)
        shading = add(add(row(fabric.values, wa), row(fabric.values, wb)), row(fabric.values, wc))
        b, c = (
            row(fabric.points, fabric.triangles[face, (k + 1) % 3]),
            row(fabric.points, fabric.triangles[face, (k + 2) % 3]),
        )
        if not stays_sound(row(fabric.points, point), place, b, c, shading, 0.7):
            return False
    return True


@lean_kernel
def _step(
    fabric: Fabric,
    topology: Topology,
    quadrics: Quadrics,
    errors: np.ndarray,
    motion: _Motion,
    changes: np.ndarray,
    done: np.ndarray,
    shaping: bool,
) -> None:
    values, width = fabric.values, fabric.values.shape[1]
    plain = width - 2 * fabric.has_uvs
    for point in range(len(fabric.points)):
        if fabric.kinds[point] == LOCKED:
            continue
        here = row(fabric.points, point)
        pull, area = (0.0, 0.0, 0.0), 0.0
        first, last = topology.starts[point], topology.starts[point + 1]
        for i in range(first, last):
            face, corner = topology.around[i] // 3, topology.around[i] % 3
            (a, b, c), (wa, wb, wc) = three(fabric.triangles, face), three(fabric.corners, face)
            size, normal, to_b, to_c = frame(row(fabric.points, a), row(fabric.points, b), row(fabric.points, c))
            wedge, area = fabric.corners[face, corner], area + size
            pull = sub(pull, scale(normal, quadrics.distance_weights[face] * errors[face, corner, width]))
            for k in range(width):
                slope = add(scale(to_b, values[wb, k] - values[wa, k]), scale(to_c, values[wc, k] - values[wa, k]))
                weight = 1.0 if k < plain else fabric.gains[wedge, UV_WEIGHT]
                pull = add(
                    pull, scale(sub(slope, row(quadrics.slopes, wedge, 3 * k)), weight * errors[face, corner, k])
                )
                changes[wedge, k] -= errors[face, corner, k] / quadrics.masses[wedge]
        move = (0.0, 0.0, 0.0)
        if shaping and fabric.kinds[point] != PINNED and quadrics.point_masses[point] > 1e-25:
            outline, homeward = matrix(motion.outlines, point), sub(row(motion.homes, point), here)
            pull = add(pull, apply(outline, homeward))
            stiffness = matrix(quadrics.stiffness, point)
            move = solve(
                plus(stiffness, outline, 1.0),
                pull,
                _DAMPING * trace(stiffness) + 1e-5 * quadrics.point_masses[point] / (area + TINY),
            )
            move = add(scale(move, _OVERSHOOT), scale(row(motion.last, point), _MOMENTUM))
            # Samples cannot see a spike that points away from them, so a point stays near where it started.
            size = np.sqrt(area / (last - first)) * min(2 * fabric.gains[wedge, EXPOSURE], 1.0)
            move = add(homeward, at_most(sub(at_most(move, 0.3 * size), homeward), 0.6 * size))
            if fabric.kinds[point] == ON_MIRROR:
                move = (0.0, move[1], move[2])
            for shrink in (0.3, 0.0):
                if _fan_allows(fabric, topology, point, add(here, move)):
                    break
                move = scale(move, shrink)
        put(motion.last, point, move)
        put(fabric.points, point, add(here, move))
        for i in range(first, last):
            wedge = fabric.corners[topology.around[i] // 3, topology.around[i] % 3]
            if not done[wedge]:
                done[wedge] = True
                for k in range(width):
                    values[wedge, k] += _OVERSHOOT * changes[wedge, k] + dot(row(quadrics.slopes, wedge, 3 * k), move)
                put(values, wedge, normalised(row(values, wedge)))


@helper
def _quad(table: np.ndarray, edge: int, twin: int) -> tuple[np.uint32, np.uint32, np.uint32, np.uint32]:
    """The edge's start and end, then the far corners of its own face and of the other."""
    face, k = edge // 3, edge % 3
    own = table[face, k], table[face, (k + 1) % 3], table[face, (k + 2) % 3]
    return np.uint32(own[0]), np.uint32(own[1]), np.uint32(own[2]), np.uint32(table[twin // 3, (twin + 2) % 3])


@helper
def _error_on_pair(
    fabric: Fabric,
    samples: Samples,
    fit: _Fit,
    faces: tuple[int, int],
    points: tuple[int, int, int, int],
    wedges: tuple[int, int, int, int],
) -> float:
    """The error of two faces' samples on the triangles (0, 1, 2) and (1, 0, 3) of a quad."""
    a, b = row(fabric.points, points[0]), row(fabric.points, points[1])
    near, far = frame(a, b, row(fabric.points, points[2])), frame(a, b, row(fabric.points, points[3]))
    distance_weight = 0.5 * (fit.distance_weights[faces[0]] + fit.distance_weights[faces[1]])
    total = 0.0
    for face in faces:
        for i in range(fit.starts[face], fit.starts[face + 1]):
            sample = np.uint32(fit.members[i])
            if min(row(fit.weights, sample)) < OFF_FACE:
                continue
            offset = sub(row(samples.points, sample), a)
            is_near = dot(near[3], offset) * near[0] > dot(far[3], offset) * far[0]
            _, normal, to_b, to_c = near if is_near else far
            wb, wc = dot(to_b, offset), dot(to_c, offset)
            corners = wedges[0], wedges[1], wedges[2] if is_near else wedges[3]
            squared = _squared_error(
                fabric, samples, sample, corners, (1 - wb - wc, wb, wc), dot(normal, offset), distance_weight
            )[0]
            total += samples.masses[sample] * np.sqrt(squared + _UNNOTICED**2)
    return total


@helper
def _may_flip(fabric: Fabric, points: tuple[int, int, int, int], wedges: tuple[int, int, int, int]) -> bool:
    a, b, c, d = (
        row(fabric.points, points[0]),
        row(fabric.points, points[1]),
        row(fabric.points, points[2]),
        row(fabric.points, points[3]),
    )
    wa, wb, wc, wd = wedges
    values, across = fabric.values, add(row(fabric.values, wc), row(fabric.values, wd))
    # Each new face is an old one with a corner moved across the quad.
    if not (
        stays_sound(b, d, c, a, add(across, row(values, wa)), 0.3)
        and stays_sound(a, c, d, b, add(across, row(values, wb)), 0.3)
    ):
        return False
    if dot(shape(d, c, a)[0], shape(c, d, b)[0]) < 0 or fabric.kinds[points[2]] == fabric.kinds[points[3]] == ON_MIRROR:
        return False
    if not fabric.has_uvs:
        return True
    u = values.shape[1] - 2
    return (
        uv_area(values, values[wd, u], values[wd, u + 1], wc, wa)
        * uv_area(values, values[wc, u], values[wc, u + 1], wd, wb)
        >= 0
    )


@lean_kernel
def _price_flips(
    start: int, stop: int, fabric: Fabric, topology: Topology, samples: Samples, fit: _Fit, gains: np.ndarray
) -> None:
    for edge in range(3 * start, 3 * stop):
        twin = np.int64(topology.twins[edge])
        if twin > edge or topology.seams[edge]:
            continue
        points, wedges = _quad(fabric.triangles, edge, twin), _quad(fabric.corners, edge, twin)
        if fabric.kinds[points[0]] == fabric.kinds[points[1]] == LOCKED or not _may_flip(fabric, points, wedges):
            continue
        gain = 0.0
        for sign in (0.995, -1.0):
            gain += sign * _error_on_pair(fabric, samples, fit, (edge // 3, twin // 3), points, wedges)
            points, wedges = (points[3], points[2], points[0], points[1]), (wedges[3], wedges[2], wedges[0], wedges[1])
        gains[edge] = max(gain, 0.0)


@lean_kernel
def _flip(fabric: Fabric, topology: Topology, edges: np.ndarray, changed: np.ndarray, gained: np.ndarray) -> None:
    """Flip `edges` in order, but no face twice, and never into an edge that exists."""
    for edge in edges:
        twin = np.int64(topology.twins[edge])
        if changed[edge // 3] or changed[twin // 3]:
            continue
        points, wedges = _quad(fabric.triangles, edge, twin), _quad(fabric.corners, edge, twin)
        c, d = points[2], points[3]
        joined = c == d or (gained[c] and gained[d])
        for here, there in ((c, d), (d, c)):
            for i in range(topology.starts[here], topology.starts[here + 1]):
                joined = joined or there in three(fabric.triangles, topology.around[i] // 3)
        if joined:
            continue
        changed[edge // 3] = changed[twin // 3] = gained[c] = gained[d] = True
        for half, corner in ((edge, 3), (twin, 2)):
            face, k = half // 3, (half + 1) % 3
            fabric.triangles[face, k], fabric.corners[face, k] = points[corner], wedges[corner]
