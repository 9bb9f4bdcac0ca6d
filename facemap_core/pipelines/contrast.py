"""The `contrast` task."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from facemap_core.base.errors import InputError, naming
from facemap_core.base.files import PathLike, check_output, read_bytes, write_files
from facemap_core.base.progress import Progress, silent
from facemap_core.base.suffixes import PICTURE_SUFFIXES
from facemap_core.options.contrast import ContrastOptions
from facemap_core.perception.tables import encode_table
from facemap_core.pipelines.contrast_scores import picture_scores
from facemap_core.portrait import sets
from facemap_core.portrait.balance import FEWEST_TO_RANK
from facemap_core.portrait.crop import Crop
from facemap_core.portrait.measures import baselines, components, has_fringe
from facemap_core.portrait.photo import Photo
from facemap_core.portrait.placement import Placement, place
from facemap_core.portrait.results import Contrast, Reading
from facemap_core.report.contrast_page import contrast_page, face_pictures

Picture = PathLike | bytes | np.ndarray
"""A file, the bytes of one, or sRGB pixels of 8 bits, 16 bits or floats from 0 to 1."""

_OUTPUTS = (".csv", ".json", ".html")
_LISTED = (*PICTURE_SUFFIXES, ".dng")  # an unreadable kind is reported, not skipped
_MOST_THREADS = 8  # each holds a decoded picture


def contrast(
    source: Picture | Iterable[Picture] | Mapping[str, Picture],
    output: PathLike | Iterable[PathLike] | None = None,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Contrast:
    """Measure the overall, eye and micro-contrast of every face in a picture, a folder, a list, or a dict by name.

    `output` is one or more .csv, .json or .html files, and `options` are the fields of ContrastOptions. A lone picture
    that cannot be measured raises InputError; among several, it gets a reading with an `error`.

        contrast("portrait.jpg")[0].overall
        best = min(contrast("renders/", "report.html", rank=True), key=lambda reading: reading.rank)
    """
    settings, report, pictures = ContrastOptions(**options), progress or silent, _pictures(source)
    outputs = [Path(path) for path in ([output] if isinstance(output, str | os.PathLike) else output or ())]
    masks = [mask for name in pictures for mask in _mask_sources(settings, name).values()]
    sources = [path for path in (*pictures.values(), *masks, settings.scores) if isinstance(path, Path)]
    for path in outputs:
        check_output(path, sources, _OUTPUTS)
    ranked = settings.rank or settings.scores is not None
    if ranked and len(pictures) < FEWEST_TO_RANK:
        raise InputError(f"balanced contrast is relative to a set; give at least {FEWEST_TO_RANK} pictures")
    scores, notes = dict[str, float](), list[str]()
    if settings.scores is not None:
        scores, notes = picture_scores(settings.scores, settings.score_column, list(pictures))

    meter = _Meter(settings, illustrated=any(path.suffix.lower() == ".html" for path in outputs))
    faces = meter.measure_all(pictures, report)
    result = Contrast([reading for reading, _ in faces], notes=notes, files=tuple(outputs))
    if ranked:
        sets.rank(result)
    if scores:
        for reading in result:
            reading.score = scores.get(reading.file) if reading.face in (1, None) else None
        sets.hold_against_scores(result)
    write_files({path: _encoded(path, result, [shown for _, shown in faces]) for path in outputs}, sources)
    report("Done", 1.0)
    return result


_Face = tuple[Reading, dict[str, bytes]]
"""With its pictures for the report."""


@dataclass
class _Meter:
    settings: ContrastOptions
    illustrated: bool
    _first: tuple[tuple[int, ...], list[Placement]] | None = field(default=None, init=False)

    def measure_all(self, pictures: Mapping[str, Picture], progress: Progress) -> list[_Face]:
        progress("Measuring", 0.0)
        faces, waiting = [], list(pictures.items())
        if len(waiting) == 1 or self.settings.aligned:
            name, picture = waiting.pop(0)
            with naming(name):
                faces += self._measure(name, picture)
        with _picture_threads(len(waiting)) as pool:
            for done, found in enumerate(pool.map(lambda item: self._measure_or_report(*item), waiting), 1):
                faces += found
                progress("Measuring", done / len(waiting))
        return faces

    def _measure_or_report(self, name: str, picture: Picture) -> list[_Face]:
        try:
            return self._measure(name, picture)
        except InputError as error:
            return [(Reading(name, error=str(error)), {})]

    def _measure(self, name: str, picture: Picture) -> list[_Face]:
        photo, faces = _photo(picture), []
        for number, placement in enumerate(self._placements(name, photo), 1):
            crop, masks = placement.crop, placement.masks
            lightness = crop.lightness(photo)
            found = components(lightness, masks)
            values: dict[str, Any] = {key: one.value for key, one in found.items()} | baselines(lightness, masks.face)
            reading = Reading(name, number, **values, crop=crop.document(), notes=list(placement.notes))
            if photo.was_linear:
                reading.notes.append("linear light was shown through the plain sRGB curve, clipped at 1")
            if "micro" in found and self.settings.skin_mask is None and has_fringe(found["micro"].map, masks.skin):
                reading.notes.append("hair may cover the forehead and raise the values")
            faces.append((reading, face_pictures(crop.colours(photo), masks, found) if self.illustrated else {}))
        return faces

    def _placements(self, name: str, photo: Photo) -> list[Placement]:
        if self._first:
            shape, placements = self._first
            if photo.pixels.shape != shape:
                raise InputError("its size is not the first picture's; leave out --aligned")
            return placements
        given = {part: _mask(mask) for part, mask in _mask_sources(self.settings, name).items()}
        placements = place(photo, Crop.at(*self.settings.crop) if self.settings.crop else None, given)
        if self.settings.aligned:
            self._first = photo.pixels.shape, placements
        return placements


@contextmanager
def _picture_threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """One picture to a core. When that fills the cores, OpenCV's own threads only get in the way."""
    cores, before = cv2.getNumberOfCPUs(), cv2.getNumThreads()
    pool = ThreadPoolExecutor(min(cores, _MOST_THREADS))
    cv2.setNumThreads(1 if count >= cores else before)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(before)


def _pictures(source: Any) -> dict[str, Picture]:
    """By name, with folders opened and files as Paths."""
    if isinstance(source, Mapping):
        named = dict(source)
    else:
        named, lone = {}, isinstance(source, str | os.PathLike | bytes | np.ndarray)
        for number, item in enumerate([source] if lone else source, 1):
            if not isinstance(item, str | os.PathLike):
                named[f"picture {number}"] = item
            elif os.path.isdir(item):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
                named |= {str(path): path for path in _listed(Path(item))}
            else:
                named[os.fspath(item)] = item
    if not named:
        raise InputError("there is no picture to measure; give at least one")
    return {str(name): Path(item) if isinstance(item, str | os.PathLike) else item for name, item in named.items()}


def _listed(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _LISTED and not path.is_dir())
    if not paths:
        raise InputError(f"{folder}: holds no pictures; give a folder of JPEG, PNG or TIFF files")
    return paths


def _photo(picture: Picture) -> Photo:
    if isinstance(picture, Path | bytes):
        return Photo.decode(picture if isinstance(picture, bytes) else read_bytes(picture))
    return Photo.of(np.asarray(picture))


def _mask_sources(settings: ContrastOptions, name: str) -> dict[str, Picture]:
    given = {"face": settings.face_mask, "eyes": settings.eye_mask, "skin": settings.skin_mask}
    return {
        part: Path(str(mask).replace("{name}", Path(name).stem)) if isinstance(mask, Path) else mask
        for part, mask in given.items()
        if mask is not None
    }


def _mask(source: Picture) -> np.ndarray:
    """What is brighter than half of the brightest, so that masks of 0 and 1 work too."""
    with naming(source if isinstance(source, Path) else "a mask"):
        red, green, blue = np.moveaxis(_photo(source).pixels, 2, 0)
    brightness = np.maximum(np.maximum(red, green), blue)
    return brightness > brightness.max() // 2


def _encoded(path: Path, result: Contrast, pictures: list[dict[str, bytes]]) -> bytes:
    if path.suffix.lower() == ".html":
        return contrast_page(result, pictures).encode()
    if path.suffix.lower() == ".json":
        return json.dumps(result.document(), indent=2).encode()
    return contrast_table(result)


def contrast_table(result: Contrast) -> bytes:
    columns, rows = result.columns, []
    for one in result:
        cells = [*(getattr(one, name) for name in columns), "; ".join(one.notes), one.error]
        # A file's name need not be valid Unicode.
        rows.append([c.encode(errors="backslashreplace").decode() if isinstance(c, str) else c for c in cells])
    return encode_table([*columns, "notes", "error"], rows)
