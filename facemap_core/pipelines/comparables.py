"""Opening a thing for `compare`. Each kind of thing gives a Look (report/looks.py)."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from facemap_core.base.progress import Progress
from facemap_core.face.anchors import Face
from facemap_core.options.compare import CompareOptions
from facemap_core.pipelines.captures import Capture, subject_of
from facemap_core.report.looks import Look, MeshLook, Textures
from facemap_core.report.splat_looks import SplatLook


class Comparable(NamedTuple):
    look: Look
    files: tuple[Path, ...]  # all that were read, and so must not be written
    face: Callable[[], Face]  # called for the source alone; may raise NoFaceError


def open_comparable(thing: Any, options: CompareOptions, textures: Textures, progress: Progress) -> Comparable:
    """`thing` is any Source, or a task's result that has a `model` or `splats`."""
    subject = subject_of(getattr(thing, "model", getattr(thing, "splats", thing)), options, progress)
    if isinstance(subject, Capture):
        return Comparable(SplatLook(subject.splats), subject.files, lambda: subject.face)
    look = MeshLook(subject.model, subject.surface, textures=textures)
    return Comparable(look, subject.files, lambda: subject.face)
