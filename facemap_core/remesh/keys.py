"""Fitting shape keys to a level, by least squares over the surface rather than by their values at its points."""

from __future__ import annotations

import numpy as np

from facemap_core.remesh.fabric import PINNED
from facemap_core.remesh.level import KeyChanges, Level, Places, footprints, point_footprints
from facemap_core.remesh.reduce import sample_level
from facemap_core.remesh.weave import Weave

_RESTRAINT = 0.15  # how firmly each point is held to the offset beneath it
_NEGLIGIBLE = 2e-5  # of the model's radius; leaving such changes out keeps keys sparse


def fit_keys(weave: Weave, level: Level) -> KeyChanges:
    if not weave.key_names:
        return {}
    from scipy import sparse

    def blender(rows: np.ndarray, weights: np.ndarray, count: int) -> sparse.csr_array:
        return sparse.csr_array((weights.ravel(), rows.ravel(), np.arange(0, rows.size + 1, 3)), (len(rows), count))

    source, small, samples = weave.fabric, level.fabric, sample_level(weave, level)
    places, feet = (
        Places.nearest(small, level.topology, samples.points, samples.faces),
        point_footprints(level, footprints(weave, level)),
    )
    on_level = blender(small.triangles[places.faces], places.weights, len(small.points))
    weighted = (on_level * samples.masses[:, None]).T.tocsr()
    mass = weighted @ on_level
    beneath = blender(source.triangles[feet.faces], feet.weights, len(source.points))
    misfit = weighted @ blender(samples.sources, samples.shares, len(source.points)) - mass @ beneath
    lumped = mass.sum(axis=1)[:, None] + 1e-30
    steps = (small.kinds < PINNED)[:, None] / lumped
    changes = {}
    for name in weave.key_names:
        offsets = weave.offsets(name)
        pull, change = misfit @ offsets, np.zeros_like(small.points)
        free = steps * (beneath @ offsets).any(axis=1, keepdims=True)
        for _ in range(8):
            change += free * (pull - mass @ change - _RESTRAINT * lumped * change)
        changes[name] = change * (np.abs(change).max(axis=1, keepdims=True) > _NEGLIGIBLE)
    return changes
