"""The `landmarks` task."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from facemap_core.base.errors import InputError, NoFaceError, naming
from facemap_core.base.files import read_bytes
from facemap_core.base.progress import Progress
from facemap_core.base.suffixes import PICTURE_SUFFIXES
from facemap_core.face.anchors import Face
from facemap_core.face.picture import PictureFace, find_faces
from facemap_core.image.codec import decode_picture
from facemap_core.options.face import LandmarkOptions
from facemap_core.pipelines.captures import SplatSource, subject_of
from facemap_core.pipelines.inputs import task


def landmarks(
    source: SplatSource | np.ndarray, *, progress: Progress | None = None, **options: Any
) -> Face | PictureFace:
    """Find the face on a model or on splats, or the largest one in a picture (a file, or 8-bit RGB pixels).

    `options` are the fields of LandmarkOptions.

        face = landmarks("head.glb")
        face.anchors["nose_tip"], face.axes
    """
    settings = LandmarkOptions(**options)
    with task(progress) as report:
        if isinstance(source, np.ndarray):
            return _largest_face(source, settings)
        if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in PICTURE_SUFFIXES:
            with naming(source):
                return _largest_face(decode_picture(read_bytes(Path(source))), settings)
        subject = subject_of(source, settings, report)
        with subject.named_in_errors():
            return subject.face


def _largest_face(picture: np.ndarray, settings: LandmarkOptions) -> PictureFace:
    if settings.anchors is not None:
        raise InputError("--anchors is for models, not pictures; leave it out")
    if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3:
        raise InputError("this array is no picture; give (H, W, 3) bytes, or (points, triangles) for a mesh")
    if faces := find_faces(picture):
        return faces[0]
    raise NoFaceError("no face was found; give a picture that shows one from the front")
