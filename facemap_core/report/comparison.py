"""Things beside their source in several views and poses: the pictures, and the errors by facial region."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from facemap_core.base.kernels import parallel_map
from facemap_core.base.progress import Progress
from facemap_core.face.anchors import Face
from facemap_core.face.regions import ELSEWHERE, REGIONS, region_of
from facemap_core.image.colour import heat_colours, to_bytes
from facemap_core.mesh.world import Pose
from facemap_core.render.camera import Camera
from facemap_core.report.differences import MEASURES, differences, every_other, halved
from facemap_core.report.looks import Look, Shot

REST = "Rest"
HEAT = to_bytes(heat_colours(np.linspace(0, 1, 256)))
REGION_COLOURS = np.array(
    [(86, 180, 233), (230, 159, 0), (0, 158, 115), (213, 94, 0), (240, 228, 66), (204, 121, 167), (0, 114, 178)]
)
_LINES_QUALITY = 45  # dense lines would otherwise be most of the report's bytes
_BLOCK = 1 + ELSEWHERE

Errors = dict[str, dict[str, float | None]]
"""Region -> measure -> mean; None where nothing could be measured."""


class View(NamedTuple):
    name: str
    camera: Camera
    scores: str  # "face", "whole", or "" for a close-up, which would count its pixels twice
    posed: bool


@dataclass(frozen=True, eq=False)
class Scene:
    """One view of one pose."""

    view: View
    pose: str
    pictures: list[dict[str, bytes]]  # JPEGs by kind: the source's, then each other's
    totals: np.ndarray  # (others, measures, regions + 1, 2): the sum of the errors, and the pixels counted


def views_of(source: Look, face: Face | None, size: int) -> list[View]:
    centre, radius = source.sphere

    def whole(name: str, yaw: float, pitch: float = 10) -> View:
        return View(
            name,
            Camera.orbiting(centre, 1.03 * radius, size, yaw, pitch, face.axes if face else None),
            "whole",
            not face,
        )

    if face is None:
        return [whole("Front", 0), whole("Side", 90), whole("Back", 180), whole("Above", -60, 50)]
    eyes = Camera.orbiting(face.origin, 0.68 * face.size, size, 10, 0, face.axes)
    return [
        View("Front", face.camera(size), "face", True),
        View("Three-quarter", face.camera(size, 40), "face", True),
        View("Profile", face.camera(size, -80), "face", True),
        View("Eyes", eyes, "", True),
        whole("Whole", 25),
        whole("Behind", 205),
    ]


def heat_tops(source: Look, face: Face | None) -> dict[str, float]:
    """The error at the top of each heat map's scale. All reports on one source share it."""
    return {
        "colour": 15.0,
        "normal": 30.0,
        "distance": float(f"{0.025 * (face.size if face else source.sphere[1] / 2):.1g}"),
    }


def draw_scenes(
    looks: Sequence[Look], face: Face | None, poses: Mapping[str, Pose], size: int, progress: Progress
) -> list[Scene]:
    """`looks` starts with the source."""
    views, tops, scenes = views_of(looks[0], face, size), heat_tops(looks[0], face), []
    for number, (name, pose) in enumerate(poses.items()):
        progress(f"Drawing: {name}", number / len(poses))
        draw = partial(_scene, [look.posed(pose) for look in looks], face, tops, name)
        shown = [view for view in views if view.posed or not pose]
        alone = 0 if number else 1  # the first view decodes the textures for the rest
        scenes += [*map(draw, shown[:alone]), *parallel_map(draw, shown[alone:])]
    return scenes


def region_errors(scenes: Sequence[Scene], other: int) -> Errors:
    """Facial regions are measured in the views of the face; "elsewhere" and "whole" in those of the whole model."""
    rows: dict[str, np.ndarray] = {}
    by_view = {kind: [s.totals[other] for s in scenes if s.view.scores == kind] for kind in ("face", "whole")}
    if by_view["face"]:
        totals = np.sum(by_view["face"], axis=0)
        rows |= {"face": totals[:, :ELSEWHERE].sum(axis=1)} | {name: totals[:, i] for i, name in enumerate(REGIONS)}
    if by_view["whole"]:
        totals = np.sum(by_view["whole"], axis=0)
        rows |= ({"elsewhere": totals[:, ELSEWHERE]} if rows else {}) | {"whole": totals.sum(axis=1)}
    return {name: means(totals) for name, totals in rows.items()}


def means(totals: np.ndarray) -> dict[str, float | None]:
    """From (measures, 2) sums and counts."""

    pairs = zip(MEASURES, totals, strict=True)
    return {name: float(f"{total / count:.4g}") if count else None for name, (total, count) in pairs}


def _scene(
    shoot: list[Callable[[Camera], Shot]], face: Face | None, tops: dict[str, float], pose: str, view: View
) -> Scene:
    source = shoot[0](view.camera)
    regions = _regions(source, face)
    pictures = [{"shaded": _jpeg(source.shaded), "structure": _jpeg(source.structure, _LINES_QUALITY)}]
    if face:
        pictures[0]["regions"] = _jpeg(_region_picture(source, regions))
    totals = np.zeros((len(shoot) - 1, len(MEASURES), _BLOCK, 2))
    for total, draw in zip(totals, shoot[1:], strict=True):
        other = draw(view.camera)
        errors = differences(source, other)
        labels = np.where(regions < 0, _regions(other, face, regions < 0), regions)
        for row, error in zip(total, errors.values(), strict=True):
            known = np.isfinite(error)
            row[:, 0], row[:, 1] = (np.bincount(labels[known], values, _BLOCK) for values in (error[known], None))
        heat = {name: _jpeg(_heat_picture(source, errors[name] / top, errors["outline"])) for name, top in tops.items()}
        pictures.append({"shaded": _jpeg(other.shaded), "structure": _jpeg(other.structure, _LINES_QUALITY), **heat})
    return Scene(view, pose, pictures, totals)


def _regions(shot: Shot, face: Face | None, wanted: np.ndarray | bool = True) -> np.ndarray:
    """Each wanted pixel's region; -1 on the background."""
    covered = np.isfinite(every_other(shot.depth)) & wanted
    labels = np.full(covered.shape, -1)
    labels[covered] = region_of(every_other(shot.places)[covered], face) if face else ELSEWHERE
    return labels


def _region_picture(source: Shot, regions: np.ndarray) -> np.ndarray:
    picture, on_face = halved(source.shaded), (regions >= 0) & (regions < ELSEWHERE)
    picture[on_face] = 0.45 * picture[on_face] + 0.55 * REGION_COLOURS[regions[on_face]]
    return picture


def _heat_picture(source: Shot, shares: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """What only one of the two covers is at the top of the scale."""
    shares = np.where(outline > 0, 1, shares)
    picture = halved(source.shaded)
    np.copyto(picture, HEAT.take(to_bytes(np.nan_to_num(shares)), axis=0), where=np.isfinite(shares)[..., None])
    return picture


def _jpeg(picture: np.ndarray, quality: int = 85) -> bytes:
    settings = (cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1)
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), settings)[1].tobytes()
