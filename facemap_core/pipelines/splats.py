"""The `splats` task."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.files import PathLike, check_output, write_files
from facemap_core.base.progress import Progress, span
from facemap_core.base.suffixes import SPLAT_SUFFIXES
from facemap_core.face.anchors import Face
from facemap_core.formats.splats import encode_splats
from facemap_core.gaussians.appearance import Appearance
from facemap_core.gaussians.clusters import nearest
from facemap_core.gaussians.from_surface import from_surface
from facemap_core.gaussians.merge import merge
from facemap_core.gaussians.rasterisers import Rasteriser, rasteriser_soon
from facemap_core.gaussians.refine import Effort, refine
from facemap_core.gaussians.spectral import NODES, spectral_saliency
from facemap_core.gaussians.views import Stage
from facemap_core.importance.spread import spread_scores
from facemap_core.mesh.gaussians import HALF_TURN, Gaussians
from facemap_core.options.splats import MOST_FROM_A_MESH, SplatOptions
from facemap_core.pipelines.captures import Capture, SplatSource, subject_of
from facemap_core.pipelines.inputs import Subject, site_scores, task

_MAPS = ("texture", "overall")  # too few splats both blur the colours, as the first measures, and change the shape
_STEPS = 500
_FAVOUR = 1.25  # at strength 1, splats per area go with this power of saliency


@dataclass(frozen=True, eq=False)
class Splats:
    splats: Gaussians  # in the coordinates of the PLY
    face: Face | None  # in the same coordinates
    refined_on: str | None  # "cpu" or "cuda"
    file: Path | None

    @property
    def on_face(self) -> int | None:
        """How many lie within the face's sphere."""
        if self.face is None:
            return None
        return int((np.linalg.norm(self.splats.positions - self.face.centre, axis=1) < self.face.radius).sum())

    def document(self) -> dict[str, Any]:
        facts = {"file": self.file, "count": len(self.splats), "degree": self.splats.degree, "on_face": self.on_face}
        return facts | {"refined_on": self.refined_on} | (self.face.document() if self.face else {})


def splats(
    source: SplatSource, output: PathLike | None = None, *, progress: Progress | None = None, **options: Any
) -> Splats:
    """Make exactly `count` Gaussian splats from a model, or reduce a splat capture to that many.

    `output` is NAME.ply, NAME.compressed.ply or NAME.spz. A capture keeps its coordinates. A model, which has Y up, is
    given half a turn about X, because viewers take a PLY to have Y down. `options` are the fields of SplatOptions.

        splats("head.glb", "head.ply", count=4096, refine=True).splats.positions
    """
    settings = SplatOptions(**options)
    with task(progress) as report:
        subject = subject_of(source, settings, span(report, 0, 0.1))
        if output is not None:
            check_output(Path(output), subject.files, SPLAT_SUFFIXES)
        with subject.named_in_errors():
            _check_count(subject, settings.count)
            face = subject.face if settings.uses_face else None
            if isinstance(subject, Capture) and settings.count == len(subject.splats):
                result, refined_on = subject.splats, None
            else:
                trainer = rasteriser_soon(settings.device if settings.refine else "cpu")
                result = _fit(subject, face, settings, trainer, span(report, 0.1, 0.98))
                refined_on = trainer().name if settings.refine else None
        if isinstance(subject, Subject) != settings.flip:
            result = result.flipped()
            face = face and Face({name: point * HALF_TURN for name, point in face.anchors.items()})
        if output is not None:
            write_files({Path(output): encode_splats(result, Path(output))}, subject.files)
        return Splats(result, face, refined_on, None if output is None else Path(output))


def _check_count(subject: Subject | Capture, count: int) -> None:
    if isinstance(subject, Capture) and count > len(subject.splats):
        raise InputError(f"--count is {count:,}, but it has only {len(subject.splats):,} splats; ask for fewer")
    if isinstance(subject, Subject) and count > MOST_FROM_A_MESH:
        raise InputError(f"--count is {count:,}, past the limit of {MOST_FROM_A_MESH:,} for a mesh; ask for fewer")


def _fit(
    subject: Subject | Capture,
    face: Face | None,
    settings: SplatOptions,
    trainer: Callable[[], Rasteriser],
    report: Progress,
) -> Gaussians:
    source: Gaussians | Appearance
    if isinstance(subject, Capture):
        source = subject.splats.tidied()
        stage, points = Stage(*subject.splats.sphere, face), source.positions
        place = partial(merge, source, stage)
    else:
        stage, points = Stage(*subject.surface.sphere, face), subject.surface.points
        source = Appearance(subject.surface, settings.light)
        place = partial(from_surface, source, stage)
    scores, density = site_scores(settings), np.ones(len(points), np.float32)

    def saliency(places: np.ndarray) -> np.ndarray:
        if face is None:
            return np.ones(len(places), np.float32)
        if isinstance(subject, Subject) and settings.is_learned:
            return np.mean([subject.saliency(kind) for kind in _MAPS], axis=0)[nearest(points, places, 1)[:, 0]]
        return np.mean([spread_scores(places, face, scores[kind]) for kind in _MAPS], axis=0)

    if settings.allocation == "spectral":
        nodes = place(density, min(NODES, len(points)) if isinstance(subject, Capture) else NODES, False).positions
        density = spectral_saliency(nodes, points) ** settings.strength
    elif settings.allocation == "saliency":
        density = saliency(points) ** (settings.strength * _FAVOUR)
    share = 0.1 if settings.refine else 0.5
    placed = place(density, settings.count, settings.allocation == "saliency", span(report, 0, share))
    effort = Effort.full(settings.count, settings.steps or _STEPS) if settings.refine else Effort.brief(settings.count)
    importance = saliency(placed.positions) ** settings.strength
    return refine(placed, importance, source, stage, effort, trainer, span(report, share, 1))
