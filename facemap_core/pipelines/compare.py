"""The `compare` task."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from facemap_core.base.errors import InputError, NoFaceError, naming
from facemap_core.base.files import PathLike, check_output, write_files
from facemap_core.base.progress import Progress, silent, span
from facemap_core.face.anchors import Face
from facemap_core.mesh.expressions import parse_poses, telling_poses
from facemap_core.mesh.world import Pose
from facemap_core.options.compare import CompareOptions
from facemap_core.pipelines.comparables import Comparable, open_comparable
from facemap_core.pipelines.inputs import Source, task
from facemap_core.report.compare_page import compare_page
from facemap_core.report.comparison import REST, draw_scenes, heat_tops, region_errors
from facemap_core.report.looks import Look, Textures
from facemap_core.report.splat_looks import on_equal_terms

FORMAT_VERSION = 1
MOST_OTHERS = 16
_SUFFIXES = (".html", ".htm")
_SCALES = (0.125, 2.0)  # of a version against its source; one that lost whole parts is still worth a report


@dataclass(frozen=True, eq=False)
class Comparison:
    document: dict[str, Any]  # what `compare --json` prints; see docs/compare.md
    html: str = field(repr=False)
    file: Path | None

    @property
    def errors(self) -> dict[str, dict[str, dict[str, float | None]]]:
        """Name -> region -> measure -> the mean over all poses."""
        return {other["name"]: other["regions"] for other in self.document["others"]}


def compare(
    source: Source,
    others: Any,
    output: PathLike | None = None,
    *,
    name: str = "",
    progress: Progress | None = None,
    **options: Any,
) -> Comparison:
    """Measure how `others` differ from `source`, and make an HTML report of it.

    `others` is one model, a list of them (the result of `decimate` is one), or a dict of them by name. `name` replaces
    the source's. `options` are the fields of CompareOptions.

        compare("head.glb", ["lod1.glb", "lod2.glb"], "report.html").errors["lod2.glb"]["eyes"]["colour"]
    """
    settings = CompareOptions(**options)
    names, things = _named(source, others, name)
    path = None if output is None else Path(output)
    with task(progress) as report:
        if path:
            check_output(path, suffixes=_SUFFIXES)
        textures = Textures()
        opened = [
            open_comparable(t, settings, textures, silent if i else span(report, 0, 0.2)) for i, t in enumerate(things)
        ]
        looks = on_equal_terms([thing.look for thing in opened])
        for title, look in zip(names[1:], looks[1:], strict=True):
            with naming(title):
                _check_overlap(looks[0], look)
        with naming(names[0]):
            poses = parse_poses(settings.pose, looks[0].keys) or telling_poses(looks[0].keys)
            face = None if settings.no_face else _face(opened[0])
        rest: dict[str, Pose] = {REST: {}}
        poses = rest | {f"{title} (key)" if title == REST else title: pose for title, pose in poses.items()}
        scenes = draw_scenes(looks, face, poses, settings.size, span(report, 0.2, 0.95))
        described = [_described(title, look) for title, look in zip(names, looks, strict=True)]
        for number, (entry, look) in enumerate(zip(described[1:], looks[1:], strict=True)):
            entry["missing_keys"] = [key for key in looks[0].keys if key not in look.keys]
            entry["regions"] = region_errors(scenes, number)
            entry["poses"] = {pose: region_errors([s for s in scenes if s.pose == pose], number) for pose in poses}
        document = {"version": FORMAT_VERSION, "poses": poses, "source": described[0], "others": described[1:]}
        html = compare_page(document, scenes, heat_tops(looks[0], face))
        if path:
            write_files({path: html.encode()}, [file for thing in opened for file in thing.files])
        return Comparison(document, html, path)


def _named(source: Source, others: Any, name: str) -> tuple[list[str], list[Any]]:
    """Everything to compare, the source first, under the shortest names that tell them apart."""
    if isinstance(others, Mapping):
        given, things = [name, *map(str, others)], [source, *others.values()]
    else:
        several = isinstance(others, Sequence) and not isinstance(others, str)
        things = [source, *(others if several and not any(isinstance(x, np.ndarray) for x in others) else [others])]
        given = [name] + [""] * (len(things) - 1)
    if not 1 <= len(things) - 1 <= MOST_OTHERS:
        raise InputError(f"there are {len(things) - 1} models to compare with the source; give from 1 to {MOST_OTHERS}")
    files = [thing if isinstance(thing, str | os.PathLike) else getattr(thing, "file", None) for thing in things]
    paths = [Path(file or (f"model {number}" if number else "source")) for number, file in enumerate(files)]
    for depth in (1, 2, 3):
        names = [title or "/".join(path.parts[-depth:]) for title, path in zip(given, paths, strict=True)]
        if len(set(names)) == len(set(zip(given, paths, strict=True))):
            break
    return [f"{title} ({i})" if title in names[:i] else title for i, title in enumerate(names)], things


def _face(source: Comparable) -> Face:
    try:
        return source.face()
    except NoFaceError:
        raise NoFaceError("no face was found; place one with --anchors FILE, or use --no-face") from None


def _check_overlap(source: Look, other: Look) -> None:
    """Other units or another origin would give a page of numbers that mean nothing."""
    (centre, radius), (other_centre, other_radius) = source.sphere, other.sphere
    if not radius > 0:
        raise InputError("the source has no size to compare it with; give a surface mesh")
    if np.linalg.norm(centre - other_centre) > radius or not _SCALES[0] < other_radius / radius < _SCALES[1]:
        raise InputError("it does not lie where the source does; export both with the same units, axes and origin")


def _described(name: str, look: Look) -> dict[str, Any]:
    counts = {"count": look.count, "unit": look.unit, "shape_keys": len(look.keys)}
    return {"name": name, **counts, "materials": look.materials}
