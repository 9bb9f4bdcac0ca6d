"""The `demo` task."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from facemap_core.base.files import PathLike, check_output, write_files
from facemap_core.base.progress import Progress, span
from facemap_core.face.anchors import Face
from facemap_core.formats.files import encode
from facemap_core.mesh.types import Model
from facemap_core.options.demo import DemoOptions
from facemap_core.pipelines.decimate import decimate
from facemap_core.pipelines.inputs import task
from facemap_core.pipelines.landmarks import landmarks
from facemap_core.report.sheet import Column, sheet
from facemap_core.sample.head import sample_head

UNIFORM: dict[str, Any] = {"strength": 0, "visibility": False, "poses": False, "refit": False}


@dataclass(frozen=True)
class Demo:
    picture: Path
    triangles: dict[Path, int]  # for each model written: the sample, then its LODs


def demo(output: PathLike = "facemap3d-demo", *, progress: Progress | None = None, **options: Any) -> Demo:
    """Write the sample head, its LODs and uniform ones, and a picture of them, into a folder.

    `options` are the fields of DemoOptions.
    """
    settings, folder = DemoOptions(**options), Path(output)
    picture = folder / "demo.jpg"
    check_output(picture)
    with task(progress) as report:
        report("Building the sample head", 0.0)
        head = sample_head(tone=settings.tone)
        face = landmarks(head, progress=span(report, 0.05, 0.15))
        assert isinstance(face, Face)
        ours = decimate(head, triangles=settings.triangles, anchors=face, progress=span(report, 0.15, 0.7))
        plain = decimate(head, triangles=settings.triangles, progress=span(report, 0.7, 0.8), **UNIFORM)
        columns = [Column("Source", head)]
        lods: dict[str, Model] = {}
        for level, (lod, uniform) in enumerate(zip(ours, plain, strict=True), 1):
            columns += [
                Column("Uniform", uniform.model, starts_group=True),
                Column("facemap3d", lod.model, highlighted=True),
            ]
            lods |= {f"uniform_LOD{level}.glb": uniform.model, f"sample_LOD{level}.glb": lod.model}
        report("Drawing", 0.8)
        files = {picture: sheet(columns, face)}
        models = {folder / name: model for name, model in ({"sample.glb": head} | lods).items()}
        for path, model in models.items():
            files |= encode(model, path)
        write_files(files)
        return Demo(picture, {path: model.triangle_count for path, model in models.items()})
