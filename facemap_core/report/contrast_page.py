"""The report of `contrast`: the set side by side, with masks and the map of each component."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from facemap_core.face.masks import FaceMasks
from facemap_core.image.codec import encode_picture
from facemap_core.image.colour import heat_colours, to_bytes
from facemap_core.portrait.measures import COMPONENTS, Component
from facemap_core.portrait.results import Contrast
from facemap_core.report.page import web_page

# Fixed, so that the same colour means the same value in every face and every report.
_SCALES = {"overall": (0.0, 0.5), "eye": (-0.4, 0.4), "micro": (0.0, 0.25)}
_MASK_COLOURS = {"face": (70, 130, 255), "skin": (60, 220, 120), "eyes": (255, 60, 160)}
_OVERLAY_ZOOM = 0.6


def face_pictures(colours: np.ndarray, masks: FaceMasks, components: Mapping[str, Component]) -> dict[str, bytes]:
    """JPEGs of a crop, of its masks, and of each component that it has."""
    overlays = {"masks": colours.copy()}
    for name, colour in _MASK_COLOURS.items():
        mask = getattr(masks, name)
        overlays["masks"][mask] = 0.6 * colours[mask] + 0.4 * np.array(colour)
    dimmed = cv2.cvtColor(cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY) // 3, cv2.COLOR_GRAY2RGB)
    for name, mask in zip(COMPONENTS, masks, strict=True):
        if name in components:
            low, high = _SCALES[name]
            overlays[name] = dimmed.copy()
            overlays[name][mask] = _heat((components[name].map[mask] - low) / (high - low))
    small = {
        name: cv2.resize(overlay, None, fx=_OVERLAY_ZOOM, fy=_OVERLAY_ZOOM, interpolation=cv2.INTER_AREA)
        for name, overlay in overlays.items()
    }
    return {name: encode_picture(pixels, ".jpg") for name, pixels in ({"picture": colours} | small).items()}


def contrast_page(result: Contrast, pictures: Sequence[Mapping[str, bytes]]) -> str:
    """`pictures` holds the `face_pictures` of each reading."""
    data = {
        "columns": result.columns,
        "scales": _SCALES,
        "heat": _heat(np.linspace(0, 1, 16)).tolist(),
        "maskColours": _MASK_COLOURS,
        "pictures": [{name: b64encode(jpeg).decode() for name, jpeg in own.items()} for own in pictures],
    }
    return web_page("contrast", result.document() | data)


def _heat(values: np.ndarray) -> np.ndarray:
    return to_bytes(heat_colours(np.clip(values, 0, 1)))
