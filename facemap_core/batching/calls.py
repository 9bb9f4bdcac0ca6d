"""Calling each task for a step, and saying what it made."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import facemap_core
from facemap_core.base.errors import InputError
from facemap_core.base.suffixes import MODEL_SUFFIXES
from facemap_core.batching.steps import MODEL, PICTURE, SPLATS, TASKS, Step, split_name
from facemap_core.face.anchors import Face
from facemap_core.formats.files import companions
from facemap_core.formats.splats import holds_splats
from facemap_core.perception import manifest

CONTRAST_FILE = "contrast.json"


class Input:
    """A file that a step reads. It is loaded once, for finding its face and for every step."""

    def __init__(self, path: Path) -> None:
        self.path, self.stem = path, split_name(path)[0]
        self.kind = SPLATS if holds_splats(path) else MODEL if path.suffix.lower() in MODEL_SUFFIXES else PICTURE

    @cached_property
    def loaded(self) -> Any:
        return {MODEL: facemap_core.load, SPLATS: facemap_core.load_splats, PICTURE: Path}[self.kind](self.path)

    @property
    def files(self) -> list[Path]:
        """Only Blender can tell a .blend file's textures, so those are known once it is loaded."""
        return [self.path, *self._companions, *getattr(vars(self).get("loaded"), "files", ())]

    @cached_property
    def _companions(self) -> list[Path]:
        return companions(self.path)


@dataclass
class Call:
    """A step's work on one asset. The task writes into `folder`, and the other fields say what it made."""

    step: Step
    inputs: list[Input]
    options: dict[str, Any]
    photo: Path | None
    folder: Path
    label: Callable[[Path], str]  # what a table calls a file
    files: list[Path] = field(default_factory=list)
    products: list[Path] | None = None  # what a later step reads, if that is not `files`
    face: Face | None = None  # on the products, if they are in other coordinates than the inputs
    notes: list[str] = field(default_factory=list)

    def run(self) -> None:
        _CALLS[self.step.task](self)

    def output(self, one: Input) -> Path:
        formats, own = TASKS[self.step.task].saves_as, split_name(one.path)[1]
        suffix = self.step.save_as or (own if own in formats else "png" if one.kind == PICTURE else formats[0])
        return self.folder / f"{one.stem}.{suffix}"

    def subfolder(self, one: Input) -> Path:
        return self.folder / one.stem if len(self.inputs) > 1 else self.folder


def _decimate(call: Call) -> None:
    for one in call.inputs:
        call.files += [lod.file for lod in facemap_core.decimate(one.loaded, call.output(one), **call.options)]


def _texture(call: Call) -> None:
    for one in call.inputs:
        call.notes += facemap_core.texture(one.loaded, call.output(one), **call.options).notes
        call.files.append(call.output(one))


def _splats(call: Call) -> None:
    for one in call.inputs:
        call.face = facemap_core.splats(one.loaded, call.output(one), **call.options).face
        call.files.append(call.output(one))


def _stimuli(call: Call) -> None:
    for one in call.inputs:
        result = facemap_core.stimuli({one.stem: one.loaded}, call.folder, **call.options)
        call.notes += result.notes
    front = [s for head in result.manifest.heads.values() for s in head.stimuli if s.view == "front"]
    call.products = [call.folder / name for name in dict.fromkeys(n for s in front for n in (s.reference, s.image))]
    call.files = [call.folder / manifest.NAME]


def _contrast(call: Call) -> None:
    call.files = [call.folder / CONTRAST_FILE]
    result = facemap_core.contrast({call.label(one.path): one.path for one in call.inputs}, call.files, **call.options)
    if len(result.failures) == len(result):
        raise InputError(f"{result[0].file}: {result[0].error}")
    call.notes += [f"{reading.file}: {reading.error}" for reading in result.failures]


def _skin_edit(call: Call) -> None:
    edit = partial(facemap_core.skin.match, photo=call.photo) if call.photo else facemap_core.skin.edit
    for one in call.inputs:
        if reason := edit(one.loaded, output=call.output(one), **call.options).reason:
            call.notes.append(f"{one.stem} was left as it is: {reason}")
        call.files.append(call.output(one))


def _skin_maps(call: Call) -> None:
    for one in call.inputs:
        call.files += facemap_core.skin.maps(one.loaded, call.subfolder(one), **call.options).files


def _skin_correct(call: Call) -> None:
    for one in call.inputs:
        if reason := facemap_core.skin.correct(one.path, call.subfolder(one), **call.options).reason:
            call.notes.append(f"{one.stem} was not corrected: {reason}")
        call.files += sorted(call.subfolder(one).iterdir())


_CALLS: dict[str, Callable[[Call], None]] = {
    "decimate": _decimate,
    "texture": _texture,
    "splats": _splats,
    "stimuli": _stimuli,
    "contrast": _contrast,
    "skin edit": _skin_edit,
    "skin match": _skin_edit,
    "skin maps": _skin_maps,
    "skin correct": _skin_correct,
}
