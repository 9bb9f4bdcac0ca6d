"""The `decimate` task."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.files import PathLike, check_output, write_files
from facemap_core.base.progress import Progress, span
from facemap_core.base.suffixes import MODEL_SUFFIXES
from facemap_core.formats.files import encode
from facemap_core.mesh.geometry import bounds
from facemap_core.mesh.types import Model
from facemap_core.mesh.world import per_mesh
from facemap_core.options.decimate import TARGETS, DecimateOptions
from facemap_core.pipelines.attention import Attention
from facemap_core.pipelines.inputs import Source, Subject, task
from facemap_core.remesh.decimator import FULLNESS, Decimator, Settings
from facemap_core.remesh.weave import Piece

PerPoint = Sequence[np.ndarray | None] | np.ndarray | None


@dataclass(frozen=True, eq=False)
class Lod:
    model: Model  # its meshes match the source's one to one
    budget: int | None  # None for a target of deviation or screen size
    file: Path | None

    @property
    def triangles(self) -> int:
        return self.model.triangle_count


def decimate(
    source: Source,
    output: PathLike | None = None,
    *,
    importance: PerPoint = None,
    locked: PerPoint = None,
    progress: Progress | None = None,
    **options: Any,
) -> list[Lod]:
    """Make one level of detail for each target, in the order given.

    `importance` multiplies the weight of each point (1 changes nothing), and `locked` points stay as they are. Each is
    one array per mesh, or None for a mesh. `options` are the fields of DecimateOptions.

        (lod,) = decimate("head.glb", "lod.glb", triangles=2000)
        (lod,) = decimate((points, triangles), ratio=0.1)
        lod.model.meshes[0].points
    """
    settings = DecimateOptions(**options)
    with task(progress) as report:
        subject = Subject(source, settings, span(report, 0, 0.3))
        paths = _paths(output, max(len(getattr(settings, target)) for target in TARGETS))
        for path in filter(None, paths):
            check_output(path, subject.files, MODEL_SUFFIXES)
        with subject.named_in_errors():
            budgets = _budgets(subject.model, settings)
            decimator = _decimator(subject, settings, importance, locked)
            models = _models(
                subject, settings, decimator, budgets, span(report, 0.35, 0.6 if settings.bake_normals else 0.95)
            )
            if settings.bake_normals:
                from facemap_core.pipelines.bake import bake_chain

                models = bake_chain(subject.model, models, settings.bake_size, span(report, 0.6, 0.95))
        lods = [Lod(*parts) for parts in zip_longest(models, budgets, paths)]
        report("Writing", 0.95)
        files: dict[Path, bytes] = {}
        for lod in lods:
            files |= encode(lod.model, lod.file) if lod.file else {}
        write_files(files, subject.files)
        return lods


def _paths(output: PathLike | None, count: int) -> list[Path | None]:
    if output is None:
        return [None] * count
    path = Path(output)
    if count == 1 or not path.stem:
        return [path] * count
    return [path.with_stem(f"{path.stem}_LOD{number + 1}") for number in range(count)]


def _budgets(model: Model, settings: DecimateOptions) -> list[int]:
    total = model.triangle_count
    budgets = [*settings.triangles, *(int(ratio * total + 1e-6) for ratio in settings.ratio)]
    for budget in budgets:
        if budget == 0:
            raise InputError(f"that share of its {total:,} triangles is none; give a larger --ratio")
        if FULLNESS * budget > total:
            raise InputError(f"it has only {total:,} triangles, fewer than {budget:,}; ask for fewer, or use --ratio")
    return budgets


def _decimator(subject: Subject, settings: DecimateOptions, importance: PerPoint, locked: PerPoint) -> Decimator:
    model = subject.model
    painted, held = _by_mesh(model, importance, "importance", 1), _by_mesh(model, locked, "locked", 0)
    kept = _kept_points(model, settings.keep)
    attention = Attention(subject, settings)
    columns = per_mesh(model, attention.importance()), per_mesh(model, attention.watched), painted, held, kept
    pieces = [
        Piece(mesh, weight * np.clip(paint, 1e-3, 1e3), (hold > 0) | keep, watched)
        for mesh, weight, watched, paint, hold, keep in zip(model.meshes, *columns, strict=True)
    ]
    mirror = None
    if settings.symmetry:
        from facemap_core.remesh.symmetry import mirror_frame

        guesses = [
            *np.eye(3),
            model.meshes[0].placements[0, :3, 0],
            *([attention.face.axes[0]] if attention.face else []),
        ]
        mirror = mirror_frame(subject.surface.points, guesses)
    feature_size = attention.face.radius if attention.face else subject.surface.sphere[1] / 2
    return Decimator(
        pieces,
        Settings(
            feature_size=feature_size if settings.poses else None,
            refit=settings.refit,
            lock_borders=settings.lock_borders,
            max_bones=settings.max_bones,
            mirror=mirror,
            shots=attention.shots(),
        ),
    )


def _models(
    subject: Subject, settings: DecimateOptions, decimator: Decimator, budgets: list[int], progress: Progress
) -> list[Model]:
    model = subject.model
    span_on_screen = float(np.ptp(bounds(subject.surface.points), axis=0).max())
    distances = [*settings.deviation, *(span_on_screen / pixels for pixels in settings.screen_size)]
    models = {}
    order = np.argsort(distances or np.negative(budgets), kind="stable")
    for done, index in enumerate(order):
        step = span(progress, done / len(order), (done + 1) / len(order))
        if distances:
            meshes = decimator.to_deviation(distances[index], step)
        elif budgets[index] >= model.triangle_count and not settings.max_bones:
            meshes = list(model.meshes)
        else:
            meshes = decimator.to_budget(budgets[index], step)
        models[index] = replace(model, meshes=tuple(meshes))
    return [models[index] for index in sorted(models)]


def _by_mesh(model: Model, values: PerPoint, name: str, default: float) -> list[np.ndarray]:
    given = [None] * len(model.meshes) if values is None else [values] if isinstance(values, np.ndarray) else values
    arrays = [
        np.full(len(mesh.points), default) if part is None else np.asarray(part, float).ravel()
        for mesh, part in zip(model.meshes, given, strict=False)
    ]
    sizes = [len(mesh.points) for mesh in model.meshes]
    if len(given) != len(sizes) or [*map(len, arrays)] != sizes or not all(np.isfinite(a).all() for a in arrays):
        raise InputError(f"`{name}` does not fit; give one array per mesh, of {sizes} finite numbers")
    return arrays


def _kept_points(model: Model, patterns: Sequence[str]) -> list[np.ndarray]:
    kept = [np.zeros(len(mesh.points), bool) for mesh in model.meshes]
    for pattern in patterns:
        expression = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE)
        names = [[(mesh.name, material.name) for material in mesh.materials] for mesh in model.meshes]
        matches = [np.array([any(map(expression.fullmatch, pair)) for pair in slots]) for slots in names]
        if not any(slots.any() for slots in matches):
            known = dict.fromkeys(name for slots in names for pair in slots for name in pair if name)
            raise InputError(f"no mesh or material is called {pattern!r}; --keep takes {', '.join(known):.300}")
        for mesh, slots, points in zip(model.meshes, matches, kept, strict=True):
            points[slice(None) if slots.all() else mesh.triangles[slots[mesh.face_materials]]] = True
    return kept
