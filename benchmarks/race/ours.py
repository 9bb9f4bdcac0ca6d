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
from facemap_core.remesh.decimator import Decimator, Settings
from facemap_core.remesh.weave import Piece


def whole_job(job: Job, budget: int) -> Model:
    """Default settings, from a model in memory to a model in memory: face finding, visibility, collapse and refit."""
    model = job.model
    with job.timed():
        (lod,) = facemap_core.decimate(model, triangles=budget)
    return lod.model


def collapse_alone(job: Job, budget: int) -> Model:
    """From meshes and their weights to the reduced meshes, with no refit."""
    options = DecimateOptions(triangles=(budget,))
    weights = per_mesh(job.model, Attention(Subject(job.model, options), options).importance())
    pieces = [
        Piece(mesh, weight, locked=np.zeros(len(weight), bool), watched=np.ones(len(weight), bool))
        for mesh, weight in zip(job.model.meshes, weights, strict=True)
    ]
    with job.timed():
        meshes = Decimator(pieces, Settings(refit=False)).to_budget(budget)
    return Model(tuple(meshes))
