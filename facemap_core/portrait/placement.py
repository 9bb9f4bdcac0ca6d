"""Where a face is measured: its crop and its masks, found in the picture or given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from facemap_core.base.errors import InputError, NoFaceError
from facemap_core.face.masks import FaceMasks, Outlines
from facemap_core.face.picture import PictureFace, find_faces
from facemap_core.portrait.crop import Crop
from facemap_core.portrait.measures import SIZE
from facemap_core.portrait.photo import Photo

SMALLEST_FOR_MICRO = SIZE[1] // 2  # crop height; a picture enlarged more than twice holds little of the fine band
_SHAPE = SIZE[::-1]
_CUT_OFF = 0.02  # the share of the face that may lie outside the picture without a note


@dataclass(frozen=True, eq=False)
class Placement:
    crop: Crop
    masks: FaceMasks  # at SIZE; the mask of a component that cannot be measured is empty
    notes: tuple[str, ...]


def place(photo: Photo, crop: Crop | None, given: Mapping[str, np.ndarray]) -> list[Placement]:
    """Every face, largest first, or the one face that `crop` or the `given` masks point at.

    `given` holds boolean masks by FaceMasks's field names, as large as the picture or as the resampled crop.
    """
    shape = photo.pixels.shape[:2]
    for name, mask in given.items():
        if mask.shape not in (shape, _SHAPE):
            raise InputError(
                f"the {name} mask is {mask.shape[1]} × {mask.shape[0]}; give it the picture's size, "
                f"{shape[1]} × {shape[0]}, or the crop's, {SIZE[0]} × {SIZE[1]}"
            )
    if crop is None and "face" in given and shape == _SHAPE:
        crop = Crop.at(0, 0, *SIZE)
    elif crop is None and "face" in given and given["face"].shape == shape:
        if not given["face"].any():
            raise InputError("the face mask is empty; paint the face white on black")
        crop = Crop.around(Crop.at(*cv2.boundingRect(given["face"].view(np.uint8))).corners)
    if crop is not None and not all(0 <= at <= side for at, side in zip(crop.centre, shape[::-1], strict=True)):
        raise InputError(f"the crop lies outside the picture, which is {shape[1]} × {shape[0]}; move it")

    faces = [] if crop is not None and len(given) == len(FaceMasks._fields) else find_faces(photo.preview)
    if crop is not None:
        faces = [face for face in faces if (np.abs(face.box.centre - crop.centre) < crop.size / 2).all()]
    if not faces and (crop is None or "face" not in given):
        where = "" if crop is None else " in the crop"
        raise NoFaceError(f"no face was found{where}; give a picture that shows one from the front, or --face-mask")
    if crop is None and not given:
        return [_placement(photo, face, None, given) for face in faces]
    return [_placement(photo, _meant(faces, given, shape), crop, given)]


def _meant(faces: list[PictureFace], given: Mapping[str, np.ndarray], shape: tuple[int, ...]) -> PictureFace | None:
    """The face nearest to a mask that is painted on the whole picture, or else the largest."""
    painted = next((mask for mask in given.values() if mask.shape == shape and mask.any()), None)
    if painted is None or len(faces) < 2:
        return faces[0] if faces else None
    middle = np.argwhere(painted).mean(axis=0)[::-1]
    return min(faces, key=lambda face: float(np.linalg.norm(face.box.centre - middle)))


def _placement(photo: Photo, face: PictureFace | None, crop: Crop | None, given: Mapping[str, np.ndarray]) -> Placement:
    shape, found = photo.pixels.shape[:2], FaceMasks(*np.zeros((3, *_SHAPE), bool))
    if face is not None:
        outlines = Outlines.of(photo.preview, face)
        crop = crop or Crop.around(outlines.face, face.box.angle)
        found = outlines.masks(_SHAPE, crop.from_picture)
    assert crop is not None
    whole = found._replace(**{name: crop.mask(mask) if mask.shape == shape else mask for name, mask in given.items()})
    inside = crop.mask(np.ones(shape, bool))
    masks, notes = FaceMasks(*(mask & inside for mask in whole)), []
    if not masks.face.any():
        raise InputError("the face mask is empty inside the crop; paint the face white on black")
    if (outside := 1 - np.count_nonzero(masks.face) / np.count_nonzero(whole.face)) > _CUT_OFF:
        notes.append(f"{outside:.0%} of the face is outside the picture")

    def why_empty(name: str, otherwise: str) -> str:
        return f"no face was found for the {name} mask" if face is None and name not in given else otherwise

    if not masks.eyes.any():
        notes.append(f"no eye contrast: {why_empty('eyes', 'the eyes are closed or hidden')}")
    if crop.size[1] < SMALLEST_FOR_MICRO:
        masks = masks._replace(skin=np.zeros(_SHAPE, bool))
        notes.append(f"no micro-contrast: the face is {int(crop.size[1])} pixels high, under {SMALLEST_FOR_MICRO}")
    elif not masks.skin.any():
        notes.append(f"no micro-contrast: {why_empty('skin', 'the skin mask is empty')}")
    return Placement(crop, masks, tuple(notes))
