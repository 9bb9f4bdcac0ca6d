"""The face, eye and skin masks of a model in a camera's view, from its geometry: no lighting can move them."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from facemap_core.face.anchors import Face
from facemap_core.face.masks import FaceMasks, face_masks
from facemap_core.face.picture import find_faces
from facemap_core.face.regions import ELSEWHERE, REGIONS, region_of
from facemap_core.mesh.geometry import interpolate
from facemap_core.mesh.world import Surface
from facemap_core.render.camera import Camera
from facemap_core.render.raster import rasterise
from facemap_core.render.shading import Renderer

_SKIN = [REGIONS.index(name) for name in ("nose", "forehead", "cheeks", "chin")]
# In outer-eye distances.
_EYE_CENTRE = (0.35, 0.0, -0.05)
_RIM = 0.03
_EYEBALL_WIDTHS = (0.2, 0.5)
_FEWEST_EYE_PIXELS = 0.003  # as a share of the face's; closed lids may leave a slit


def surface_masks(surface: Surface, face: Face, camera: Camera) -> FaceMasks:
    """The eyes are what shows of the eyeballs. Without those, as on a scan, they are found in a plainly lit view."""
    renderer = Renderer(surface)
    fragments = renderer.fragments(camera)
    triangle, weights = fragments.hits
    places = interpolate(surface.points, surface.triangles[triangle], weights)
    regions = fragments.picture(region_of(places, face)[:, None], ELSEWHERE)[..., 0]

    # Hair and lashes are cards of see-through materials.
    materials = surface.face_materials[fragments.triangle]
    solid = np.array([material.alpha == "OPAQUE" for material in surface.materials])
    solid[np.bincount(materials[np.isin(regions, _SKIN)], minlength=1).argmax()] = True
    whole = (regions != ELSEWHERE) & (solid[materials] | ~np.isin(regions, _SKIN))
    rim = 2 * round(_RIM * face.size / camera.pixel_size) + 1
    skin = cv2.erode((np.isin(regions, _SKIN) & whole).view(np.uint8), np.ones((rim, rim), np.uint8)).view(bool)

    eyeballs, trimmings = _eye_parts(surface, face)
    if eyeballs.any():
        kept = ~trimmings[surface.triangles[:, 0]]
        cutouts = renderer.cutouts
        if len(cutouts.face_masks):
            cutouts = replace(cutouts, face_masks=cutouts.face_masks[kept], corners=cutouts.corners[kept])
        bare = rasterise(surface.points, surface.triangles[kept], camera, cutouts)
        eyes = bare.covered & eyeballs[surface.triangles[kept][bare.triangle, 0]] & whole
        eyes &= eyes.sum() > _FEWEST_EYE_PIXELS * whole.sum()
    else:
        picture = renderer.picture(camera, samples=1)
        seen = find_faces(picture)
        eyes = face_masks(picture, seen[0]).eyes if seen else np.zeros_like(whole)
    return FaceMasks(whole, eyes, skin & ~eyes)


def _eye_parts(surface: Surface, face: Face) -> tuple[np.ndarray, np.ndarray]:
    """For each point: is it on an eyeball, and is it on another small piece by an eye, such as lashes or a tear line?

    An eyeball is a piece that is round from the front, with whatever round pieces (iris, cornea) lie on it.
    """
    local, (_, piece) = face.to_local(surface.points), np.unique(surface.islands, return_inverse=True)
    low, high = np.full((piece.max() + 1, 3), np.inf), np.full((piece.max() + 1, 3), -np.inf)
    np.minimum.at(low, piece, local)
    np.maximum.at(high, piece, local)
    centre, (width, height, _) = (low + high) / 2, (high - low).T
    near = np.linalg.norm(np.c_[np.abs(centre[:, 0]), centre[:, 1:]] - _EYE_CENTRE, axis=1) < 0.25
    small = near & (np.maximum(width, height) < _EYEBALL_WIDTHS[1])
    round_ = small & (np.abs(width - height) < 0.15 * width)
    round_ &= (round_ & (width > _EYEBALL_WIDTHS[0])).any()
    return round_[piece], (small & ~round_)[piece]
