"""The `saliency` task."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.files import PathLike, check_output, write_files
from facemap_core.base.progress import Progress, span
from facemap_core.base.suffixes import MODEL_SUFFIXES, WRITTEN_SUFFIXES
from facemap_core.face.anchors import Face
from facemap_core.formats.files import encode
from facemap_core.formats.splats import encode_splats
from facemap_core.image.codec import encode_picture
from facemap_core.image.colour import to_bytes
from facemap_core.mesh.gaussians import Gaussians
from facemap_core.mesh.types import Model
from facemap_core.mesh.world import per_mesh
from facemap_core.options.face import SaliencyOptions
from facemap_core.pipelines.captures import Capture, SplatSource, subject_of
from facemap_core.pipelines.inputs import Subject, task
from facemap_core.render.uv_maps import uv_maps
from facemap_core.report.heat_map import heat_map

ATTRIBUTE = "saliency"
_OUTPUT_SUFFIXES = (*(suffix for suffix in MODEL_SUFFIXES if suffix not in (".obj", ".stl")), *WRITTEN_SUFFIXES)


@dataclass(frozen=True, eq=False)
class Saliency:
    model: Model  # the source, with the point attribute "saliency" on every mesh
    face: Face
    files: tuple[Path, ...]

    @property
    def values(self) -> list[np.ndarray]:
        """For each mesh, one value from 0 to 1 per point."""
        return [mesh.point_data[ATTRIBUTE][:, 0] for mesh in self.model.meshes]


@dataclass(frozen=True, eq=False)
class SplatSaliency:
    splats: Gaussians
    values: list[np.ndarray]  # one array, with a value from 0 to 1 per splat
    face: Face
    files: tuple[Path, ...]


def saliency(
    source: SplatSource,
    output: PathLike | None = None,
    *,
    picture: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Saliency | SplatSaliency:
    """Map how visible a flaw is at each point of a head.

    `output` is a model, which gets a vertex attribute, or an image in UV space; for splats it is a PLY. `picture` is a
    heat map of the head from three sides. `options` are the fields of SaliencyOptions.

        saliency("head.glb", "map.ply", picture="map.png", kind="geometry").values
    """
    settings = SaliencyOptions(**options)
    with task(progress) as report:
        subject = subject_of(source, settings, span(report, 0, 0.7))
        kinds = (".ply",) if isinstance(subject, Capture) else _OUTPUT_SUFFIXES
        for path, suffixes in ((output, kinds), (picture, WRITTEN_SUFFIXES)):
            if path is not None:
                check_output(Path(path), subject.files, suffixes)
        if output is not None and picture is not None and Path(output).resolve() == Path(picture).resolve():
            raise InputError(f"{output}: is both the output and the picture; give them different names")
        with subject.named_in_errors():
            values = subject.saliency(settings.kind)
        report("Drawing", 0.7)
        files: dict[Path, bytes] = {}
        if picture is not None:
            drawn = subject.splats if isinstance(subject, Capture) else subject.surface
            files[Path(picture)] = encode_picture(heat_map(drawn, subject.face, values), Path(picture).suffix)
        if isinstance(subject, Capture):
            if output is not None:
                files = {Path(output): encode_splats(subject.splats, Path(output), {ATTRIBUTE: values})} | files
            write_files(files, subject.files)
            return SplatSaliency(subject.splats, [values], subject.face, tuple(files))
        model = _with_attribute(subject.model, values)
        if output is not None and Path(output).suffix.lower() in WRITTEN_SUFFIXES:
            with subject.named_in_errors():
                files = _uv_images(subject, values, Path(output), settings.size) | files
        elif output is not None:
            files = encode(model, Path(output)) | files
        write_files(files, subject.files)
        return Saliency(model, subject.face, tuple(files))


def _with_attribute(model: Model, values: np.ndarray) -> Model:
    meshes = [
        replace(
            mesh,
            point_data=mesh.point_data | {ATTRIBUTE: part},
            corner_data={name: data for name, data in mesh.corner_data.items() if name != "_SALIENCY"},
        )
        for mesh, part in zip(model.meshes, per_mesh(model, values), strict=True)
    ]
    return replace(model, meshes=tuple(meshes))


def _uv_images(subject: Subject, values: np.ndarray, path: Path, size: int) -> dict[Path, bytes]:
    """The layout that holds the face goes to `path`, and any others beside it."""
    files: dict[Path, bytes] = {}
    for number, (name, image) in enumerate(uv_maps(subject.surface, values, size)):
        label = re.sub(r"\W+", "_", name)[:40]
        files[path.with_stem(f"{path.stem}_{number}_{label}") if number else path] = encode_picture(
            to_bytes(image), path.suffix
        )
    if not files:
        raise InputError("it has no UVs to draw an image in; write a .ply, or use --picture for a heat map")
    return files
