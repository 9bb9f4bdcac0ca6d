"""Opening a thing for `compare`. Each kind of thing gives a Look (report/looks.py)."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from facemap_core.base.progress import Progress
from facemap_core.face.anchors import Face
from facemap_core.options.compare import CompareOptions
from facemap_core.pipelines.inputs import Subject
from facemap_core.report.looks import Look, MeshLook


class Comparable(NamedTuple):
    look: Look
    files: tuple[Path, ...]  # all that were read, and so must not be written
    face: Callable[[], Face]  # called for the source alone; may raise NoFaceError


def open_comparable(thing: Any, options: CompareOptions, progress: Progress) -> Comparable:
    """`thing` is any Source, or a task's result that has a `model`."""
    subject = Subject(getattr(thing, "model", thing), options, progress)
    return Comparable(MeshLook(subject.model, subject.surface), subject.files, lambda: subject.face)
