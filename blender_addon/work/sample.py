"""The sample head, for Blender's glTF importer."""

from __future__ import annotations

from pathlib import Path

from facemap_core.base.progress import Progress
from facemap_core.formats.files import save
from facemap_core.sample.head import sample_head


def write(path: Path, progress: Progress) -> None:
    progress("Making the sample head", 0.0)
    save(sample_head(), path)
