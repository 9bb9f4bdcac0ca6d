"""facemap3d as an entrant."""

from __future__ import annotations

import numpy as np

import facemap_core
from benchmarks.race.runs import Job
from facemap_core.mesh.types import Model
from facemap_core.mesh.world import per_mesh
from facemap_core.options.decimate import DecimateOptions
from facemap_core.pipelines.attention import Attention
from facemap_core.pipelines.inputs import Subject
from facemap_core.remesh.collapse import collapse
from facemap_core.remesh.decimator import Decimator, Settings
from facemap_core.remesh.level import Level
from facemap_core.remesh.topology import Topology
from facemap_core.remesh.unweave import unweave
from facemap_core.remesh.weave import Piece, weave


def whole_job(job: Job, budget: int) -> Model:
    """Default settings, from a model in memory to a model in memory: face finding, visibility, collapse and refit."""
    model = job.model
    with job.timed():
        (lod,) = facemap_core.decimate(model, triangles=budget)
    return lod.model


def collapse_alone(job: Job, budget: int) -> Model:
    """From arrays of points, triangles, normals, UVs and weights to reduced ones, as meshoptimizer's call goes."""
    woven = weave(_pieces(job, budget), None, lock_borders=False)
    source = woven.fabric
    with job.timed():
        topology = Topology.of(source.triangles, source.corners, len(source.points))
        level = Level(*collapse(source, topology, woven.tally, budget, 1))
    return Model(tuple(unweave(woven, level, {}, 0)))


def collapse_with_meshes(job: Job, budget: int) -> Model:
    """The same, with joining the meshes before it and carrying every attribute back after it."""
    pieces = _pieces(job, budget)
    with job.timed():
        meshes = Decimator(pieces, Settings(refit=False)).to_budget(budget)
    return Model(tuple(meshes))


def _pieces(job: Job, budget: int) -> list[Piece]:
    options = DecimateOptions(triangles=(budget,))
    weights = per_mesh(job.model, Attention(Subject(job.model, options), options).importance())
    return [
        Piece(mesh, weight, locked=np.zeros(len(weight), bool), watched=np.ones(len(weight), bool))
        for mesh, weight in zip(job.model.meshes, weights, strict=True)
    ]
