"""Face contrast, with results that Blender can take without importing OpenCV."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

import facemap_core
from facemap_core.base.progress import Progress
from facemap_core.portrait.measures import SIZE

# In outer-eye distances: what the crop of a photograph holds, and a portrait's distance, about 1 m.
_CROP_HEIGHT, _UNDER_THE_CHIN, _DISTANCE, _CLEARANCE = 2.25, 0.08, 11.0, 2.0


def measure(name: str, picture: bytes, report: Path | None, **options: Any) -> list[dict[str, Any]]:
    return facemap_core.contrast({name: picture}, report, **options).document()["faces"]


def frame(model: facemap_core.Model, anchors: Any, progress: Progress) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A camera whose picture is the face's crop, and the masks in it as options of `contrast`."""
    from facemap_core.face.surface_masks import surface_masks
    from facemap_core.options.face import LandmarkOptions
    from facemap_core.pipelines.inputs import Subject
    from facemap_core.render.camera import Camera

    subject = Subject(model, LandmarkOptions(anchors=anchors), progress)
    face, half = subject.face, _CROP_HEIGHT / 2
    bottom = face.to_local(face.anchors["chin"])[1] - _UNDER_THE_CHIN
    half = max(half, -0.88 * bottom)  # a long face needs more room
    centre = face.to_world(np.array([0, bottom + half, 0]))
    camera = Camera(centre, face.axes, half * face.size, *SIZE, _DISTANCE * face.size)
    view = {
        "place": centre + face.axes[2] * camera.distance,
        "axes": face.axes,
        "focal_over_height": _DISTANCE / (2 * half),
        "near": camera.distance - _CLEARANCE * face.size,  # a wall or a prop may stand between camera and face
        "size": SIZE,
    }
    progress("Drawing the masks", 0.5)
    masks = surface_masks(subject.surface, face, camera)
    return view, {"face_mask": masks.face, "eye_mask": masks.eyes, "skin_mask": masks.skin}
