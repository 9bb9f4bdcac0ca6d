"""What every task on a model starts with: the model, its face, and its saliency."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np

from facemap_core.base.errors import InputError, NoFaceError, naming
from facemap_core.base.files import PathLike
from facemap_core.base.kernels import reporting_compiles
from facemap_core.base.progress import Progress, silent
from facemap_core.face.anchors import Face, face_from_document, read_anchors
from facemap_core.face.search import find_face
from facemap_core.formats.files import load
from facemap_core.formats.reading import check_edges
from facemap_core.importance.chart import Chart
from facemap_core.importance.learned import SaliencyModel, SiteScores, adapted
from facemap_core.importance.sites import published_scores
from facemap_core.importance.spread import spread_scores
from facemap_core.mesh.types import Mesh, Model
from facemap_core.mesh.weld import weld
from facemap_core.mesh.world import Surface
from facemap_core.options.face import BudgetOptions, LandmarkOptions, MapKind, MapOptions
from facemap_core.perception.site_scores import study_scores

Source = PathLike | Model | Mesh | Sequence[Any]
"""A file, a Model, a Mesh, several Meshes, or a pair of arrays: points (P, 3) and triangles (T, 3)."""


def as_model(source: Source) -> Model:
    if isinstance(source, (str, os.PathLike)):
        return load(source)
    if isinstance(source, Mesh):
        model = Model((source,))
    elif isinstance(source, Model):
        model = source
    elif all(isinstance(item, Mesh) for item in source):
        model = Model(tuple(cast(Sequence[Mesh], source)))
    elif len(source) == 2:
        model = Model((weld(Mesh(*source)),))
    else:
        raise InputError("this is no model; give a file name, a Mesh, or (points, triangles)")
    if not model.triangle_count:
        raise InputError("the model holds no triangles; give a surface mesh")
    for mesh in model.meshes:
        check_edges(mesh)
    return model


class Subject:
    """A model, and what is known of it. Each fact is worked out once, when it is first needed."""

    def __init__(self, source: Source, options: LandmarkOptions, progress: Progress = silent) -> None:
        progress("Reading", 0.0)
        self.model, self.options, self.progress = as_model(source), options, progress
        self._given_face = given_face(options.anchors)
        self._scores = site_scores(options)

    @property
    def files(self) -> tuple[Path, ...]:
        """Everything that was read, and so must not be written."""
        given = (getattr(self.options, name, None) for name in ("anchors", "scores", "saliency_model"))
        return (*self.model.files, *(path for path in given if isinstance(path, Path)))

    @cached_property
    def surface(self) -> Surface:
        return Surface.of(self.model)

    @cached_property
    def face(self) -> Face:
        if face := self._given_face:
            if np.linalg.norm(self.surface.points - face.centre, axis=1).min() > 2 * face.radius:
                raise InputError("the anchors are nowhere near the model; give them in its world coordinates")
            return face
        if face := find_face(self.surface, self.progress):
            return face
        skip = "use" if isinstance(self.options, BudgetOptions) else "decimate with"
        raise NoFaceError(f"no face was found; place one with --anchors FILE, or {skip} --no-face")

    def saliency(self, kind: str) -> np.ndarray:
        """From 0 to 1 for each point of the surface."""
        values = spread_scores(self.surface.points, self.face, self._scores[kind])
        learned = isinstance(self.options, MapOptions) and self.options.is_learned
        return adapted(values, self._log_gains, kind) if learned else values

    @cached_property
    def chart(self) -> Chart:
        return Chart.of(self.surface, self.face)

    @cached_property
    def _log_gains(self) -> np.ndarray:
        model = given_model(cast(MapOptions, self.options).saliency_model) or SaliencyModel.read()
        return self.chart.read(model.log_gains(self.chart), self.surface.points)

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        with naming(self.model.files[0]) if self.model.files else nullcontext():
            yield


@contextmanager
def task(progress: Progress | None) -> Iterator[Progress]:
    """The frame around a user task: reports waits for the compiler, and the end."""
    with reporting_compiles(progress or silent) as report:
        yield report
        report("Done", 1.0)


def given_face(anchors: Any) -> Face | None:
    """From the `anchors` option: a file, or in Python a Face or a dict."""
    if anchors is None or isinstance(anchors, Face):
        return anchors
    return read_anchors(anchors) if isinstance(anchors, Path) else face_from_document(anchors)


def given_model(model: Any) -> SaliencyModel | None:
    """From the `saliency_model` option: a file, or in Python what `train` made."""
    if model is None or isinstance(model, SaliencyModel):
        return model
    if not isinstance(model, Path):
        raise InputError("this is no saliency model; give the name of a file that `train` wrote")
    return SaliencyModel.read(model)


def site_scores(options: LandmarkOptions) -> SiteScores:
    """For each kind of map, each site's visibility: from the `scores` option, the given model, or as published."""
    if isinstance(options, MapOptions):
        model = given_model(options.saliency_model)
        if options.scores is not None:
            return {kind: study_scores(options.scores, kind) for kind in get_args(MapKind)}
        if model:
            return model.scores
    return {kind: published_scores(kind) for kind in get_args(MapKind)}
