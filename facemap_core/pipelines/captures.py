"""What every task on splats starts with: the splats, their face, and their saliency."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path

import numpy as np

from facemap_core.base.errors import InputError, NoFaceError, naming
from facemap_core.base.files import PathLike
from facemap_core.base.progress import Progress, silent
from facemap_core.face.anchors import Face
from facemap_core.face.scenes import SplatScene
from facemap_core.face.search import find_face
from facemap_core.formats.splats import holds_splats, load_splats
from facemap_core.importance.spread import spread_scores
from facemap_core.mesh.gaussians import Gaussians
from facemap_core.options.face import BudgetOptions, LandmarkOptions
from facemap_core.pipelines.inputs import Source, Subject, given_face, site_scores

SplatSource = Source | Gaussians
"""A model, or splats: a file or a Gaussians."""


class Capture:
    """A Subject made of splats."""

    def __init__(self, source: PathLike | Gaussians, options: LandmarkOptions, progress: Progress = silent) -> None:
        progress("Reading", 0.0)
        self.splats = source if isinstance(source, Gaussians) else load_splats(source)
        self.options, self.progress = options, progress
        self._given_face, self._scores = given_face(options.anchors), site_scores(options)

    @property
    def files(self) -> tuple[Path, ...]:
        return (*self.splats.files, *(value for value in vars(self.options).values() if isinstance(value, Path)))

    @cached_property
    def face(self) -> Face:
        if face := self._given_face or find_face(SplatScene(self.splats.plain().tidied()), self.progress):
            if np.linalg.norm(self.splats.positions - face.centre, axis=1).min() > 2 * face.radius:
                raise InputError("the anchors are nowhere near the splats; give them in the coordinates of the PLY")
            return face
        skip = "use" if isinstance(self.options, BudgetOptions) else "reduce it with"
        raise NoFaceError(f"no face was found; place one with --anchors FILE, or {skip} --no-face")

    def saliency(self, kind: str) -> np.ndarray:
        """From 0 to 1 for each splat."""
        return spread_scores(self.splats.positions, self.face, self._scores[kind])

    def named_in_errors(self) -> AbstractContextManager[None]:
        return naming(self.splats.files[0]) if self.splats.files else nullcontext()


def is_capture(source: object) -> bool:
    return isinstance(source, Gaussians) or (isinstance(source, str | os.PathLike) and holds_splats(Path(source)))


def subject_of(source: SplatSource, options: LandmarkOptions, progress: Progress = silent) -> Subject | Capture:
    return (Capture if is_capture(source) else Subject)(source, options, progress)  # type: ignore[arg-type]
