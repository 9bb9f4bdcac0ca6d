"""The `skin` tasks that start from photographs: `correct` and `audit`."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from facemap_core.base.errors import InputError, NoFaceError, naming
from facemap_core.base.files import PathLike, check_output, read_bytes, write_files
from facemap_core.base.optional import library
from facemap_core.base.progress import Progress
from facemap_core.base.suffixes import PICTURE_SUFFIXES
from facemap_core.chromophores.audit import Audit, Audited
from facemap_core.chromophores.correction import Correction, find_reference
from facemap_core.chromophores.deca import read_deca
from facemap_core.chromophores.shifts import FREE
from facemap_core.chromophores.unwrap import CROP_MARGIN, CROP_SIZE, FittedFace, fit_face
from facemap_core.face.masks import Outlines
from facemap_core.face.networks import crop
from facemap_core.face.picture import find_faces
from facemap_core.formats.files import encode
from facemap_core.image.codec import EncodedImage, encode_picture
from facemap_core.image.colour import to_bytes, to_srgb
from facemap_core.mesh.material import Material, Texture
from facemap_core.mesh.types import Mesh, Model
from facemap_core.options.skin import AuditOptions, CorrectOptions
from facemap_core.perception.tables import encode_table
from facemap_core.pipelines.inputs import task
from facemap_core.portrait.photo import Photo
from facemap_core.report.tone_plots import plot_audit

Picture = PathLike | np.ndarray


def correct(
    source: Picture, output: PathLike | None = None, *, progress: Progress | None = None, **options: Any
) -> Correction:
    """Recover the albedo of the largest face in a photograph (a file or sRGB pixels), and correct its tone.

    `output` is a folder. `options` are the fields of CorrectOptions.

        result = skin.correct("portrait.jpg", "out")
        result.after.ita, result.reason
    """
    settings = CorrectOptions(**options)
    with task(progress) as report:
        report("Fitting the face", 0.0)
        if output is not None:
            check_output(Path(output, "albedo.png"), paths_among(source))
        face, result = _corrected(source, settings)
        if output is not None:
            report("Writing", 0.9)
            write_files(_files(result, None if settings.deca else face.mesh, Path(output)), paths_among(source))
        return result


def audit(
    source: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Audit:
    """Run `correct` on a folder of photographs, or on several files, and sum up its tone errors by ITA group.

    `output` is a folder. `options` are the fields of AuditOptions.

        skin.audit("portraits", "audit").groups["dark"]["before"]["delta_l"]
    """
    settings, given = AuditOptions(**options), paths_among(source) or paths_among(*source)  # type: ignore[misc]
    paths = [path for one in given for path in (_pictures_in(one) if one.is_dir() else [one])]
    if not paths:
        raise InputError(f"{given[0] if given else 'the list'}: holds no pictures; give a folder of JPEG or PNG files")
    if settings.deca and not settings.deca.is_dir():
        raise InputError(f"{settings.deca}: is no folder; give DECA's output folder, with a .mat for each picture")
    if output is not None:
        check_output(Path(output, "audit.png"), paths)
        if settings.plot:
            library("matplotlib")
    result = Audit([], {})
    with task(progress) as report:
        for number, path in enumerate(paths):
            report(f"Auditing {path.name}", number / len(paths))
            try:
                result.faces.append(Audited.of(str(path), _corrected(path, settings)[1]))
            except InputError as error:
                result.skipped[str(path)] = str(error).removeprefix(f"{path}: ")
        if not result.faces:
            raise InputError(f"no picture could be used, such as {paths[0]}: {result.skipped[str(paths[0])]}")
        if output is not None:
            rows = [face.row() for face in result.faces]
            files = {"audit.csv": encode_table(list(rows[0]), [list(row.values()) for row in rows])}
            files["audit.json"] = json_bytes(result.document())
            files |= {"audit.png": plot_audit(result)} if settings.plot else {}
            write_files({Path(output, name): data for name, data in files.items()}, paths)
    return result


def fitted_face(source: Picture) -> FittedFace:
    with named(source):
        photo = Photo.of(source) if isinstance(source, np.ndarray) else Photo.decode(read_bytes(Path(source)))
        if not (faces := find_faces(photo.preview)):
            raise NoFaceError("no face was found; give a picture that shows one from the front")
        pixels, to_picture = crop(photo.pixels, faces[0].box, CROP_MARGIN, CROP_SIZE)
        return fit_face(faces[0], Outlines.of(photo.preview, faces[0]), photo.srgb(pixels), to_picture)


def paths_among(*things: object) -> list[Path]:
    return [Path(thing) for thing in things if isinstance(thing, str | os.PathLike)]


def named(source: object) -> AbstractContextManager[None]:
    """Errors inside start with the source's name, if it is a file."""
    return naming(source) if paths_among(source) else nullcontext()


def json_bytes(document: Any) -> bytes:
    return json.dumps(document, indent=2).encode()


def _corrected(source: Picture, settings: CorrectOptions) -> tuple[FittedFace, Correction]:
    face, deca = fitted_face(source), None
    if settings.deca:
        with naming(path := _deca_file(settings.deca, source)):
            deca = read_deca(read_bytes(path))
    reference = find_reference(face, deca, settings.cues)
    return face, Correction.of(reference, FREE[settings.free], settings.force, is_pigment=deca is not None)


def _deca_file(given: Path, source: Picture) -> Path:
    if not given.is_dir() or isinstance(source, np.ndarray):
        return given
    name = Path(source).stem
    return given / name / f"{name}.mat" if (given / name).is_dir() else given / f"{name}.mat"


def _pictures_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in PICTURE_SUFFIXES)


def _files(result: Correction, mesh: Mesh | None, folder: Path) -> dict[Path, bytes]:
    reference = result.reference
    views = [reference.maps.photo, *map(reference.lighting.render, (reference.coarse, result.albedo))]
    pictures = {
        "albedo": result.albedo,
        "coarse": reference.coarse,
        "reference": reference.albedo * reference.maps.covered[..., None],
        "comparison": cv2.hconcat([(view * reference.maps.covered[..., None]).astype(np.float32) for view in views]),
    }
    files = {folder / f"{name}.png": encode_picture(to_bytes(to_srgb(linear))) for name, linear in pictures.items()}
    files[folder / "correction.json"] = json_bytes(result.document())
    if mesh:
        material = Material("Skin", colour_texture=Texture(EncodedImage("albedo.png", files[folder / "albedo.png"])))
        files |= encode(Model((replace(mesh, materials=(material,)),)), folder / "face.glb")
    return files
