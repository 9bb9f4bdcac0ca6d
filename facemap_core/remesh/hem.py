"""Keeping a level's UVs on their own islands.

A straight edge that stands for a curved seam can cut across texels of another island, and show them as a streak.
"""

from __future__ import annotations

import numpy as np

from facemap_core.image.sampling import sample_bilinear
from facemap_core.mesh.geometry import interpolate, islands
from facemap_core.remesh.fabric import Fabric
from facemap_core.remesh.locate import locate
from facemap_core.remesh.ties import SAME_VALUE, first_alike, tied
from facemap_core.remesh.topology import Topology
from facemap_core.remesh.weave import Weave

_STOPS = np.linspace(0, 1, 9, dtype=np.float32)
_ROUNDS = 6
_NOTICED = 14  # of 255


def hemmed(weave: Weave, small: Fabric, feet: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """UVs for the wedges of `small`, which lie on the faces `feet`. Edges may overhang padding of the right colour."""
    source = weave.fabric
    source_uvs, uvs = np.ascontiguousarray(source.values[:, -2:]), tied(small.values[:, -2:], ties)
    leaders = first_alike(source.wedge_points, source_uvs, np.full(2, SAME_VALUE, np.float32), len(source.points))
    corners, layout, flat = source.corners, weave.topology, np.pad(source_uvs, ((0, 0), (0, 1)))
    if (leaders != np.arange(len(leaders))).any():  # some seams are not UV seams
        corners = leaders.take(corners)
        layout = Topology.of(corners, corners, len(leaders))

    own = ties[small.corners]
    edges = np.flatnonzero(Topology.of(own, own, len(uvs)).twins < 0)
    ends = np.column_stack([own.ravel()[edges], np.roll(own, -1, axis=1).ravel()[edges]])
    parts, shares = weave.tally.parts[small.origins[edges // 3]], np.column_stack([1 - _STOPS, _STOPS])
    for _ in range(_ROUNDS):
        probes = (shares @ uvs[ends]).reshape(-1, 2)
        inside, least = probes.copy(), np.full(len(probes), np.inf)
        for end in ends.T:  # a walk from one end can be stopped by a bay in the island
            faces = np.repeat(feet[end], len(_STOPS))
            weights, distances = locate(flat, corners, layout, np.pad(probes, ((0, 0), (0, 1))), faces)
            weights = np.maximum(weights, 0)
            found = interpolate(source_uvs, corners[faces], weights / weights.sum(axis=1, keepdims=True))
            inside, least = np.where((distances < least)[:, None], found, inside), np.minimum(distances, least)
        wrong = (least > 1e-8) & _looks_different(weave, np.repeat(parts, len(_STOPS)), probes, inside)
        if not wrong.any():
            break
        pulls = ((inside - probes) * wrong[:, None]).reshape(len(edges), -1, 1, 2) * (
            shares / (shares**2).sum(axis=1, keepdims=True)
        )[..., None]
        targets, pulls = np.broadcast_to(ends[:, None], pulls.shape[:3]).ravel(), pulls.reshape(-1, 2)
        step, order = np.zeros_like(uvs), np.argsort((pulls**2).sum(axis=1), kind="stable")
        step[targets[order]] = pulls[order]  # each end follows its strongest pull
        uvs += _unfolding(uvs, own, step)
    return _within_bounds(uvs[ties], source_uvs, islands(corners, len(source_uvs)), corners[feet, 0])


def _looks_different(weave: Weave, parts: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """True also where the texture is unknown."""
    different = np.ones(len(parts), bool)
    for part in np.unique(parts):
        texture, mine = weave.materials[part].colour_texture, parts == part
        if texture and (pixels := texture.image.preview) is not None:
            a, b = (sample_bilinear(pixels, texture.address(uvs[mine])) for uvs in (first, second))
            different[mine] = np.abs(a - b).max(axis=1) > _NOTICED
    return different


def _unfolding(uvs: np.ndarray, corners: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The step, shortened where it would squash a triangle's UVs flat."""

    def doubled_areas(places: np.ndarray) -> np.ndarray:
        a, b, c = places[corners.T]
        return (b - a)[:, 0] * (c - a)[:, 1] - (b - a)[:, 1] * (c - a)[:, 0]

    before = doubled_areas(uvs)
    for share in (0.5, 0.5, 0.5, 0.0, 0.0, 0.0):
        step[corners[doubled_areas(uvs + step) * before < 0.3 * before**2]] *= share
    return step


def _within_bounds(uvs: np.ndarray, source_uvs: np.ndarray, charts: np.ndarray, wedges: np.ndarray) -> np.ndarray:
    """UVs held inside the bounds of their islands, so that none strays into the next tile."""
    for axis, column in enumerate(source_uvs.T):
        low, high = column.copy(), column.copy()
        np.minimum.at(low, charts, column)
        np.maximum.at(high, charts, column)
        uvs[:, axis] = np.clip(uvs[:, axis], low[charts[wedges]], high[charts[wedges]])
    return uvs
