"""A face's geometry from its landmarks, and the photograph laid out flat on it."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.chromophores.eyes import Eye, read_eye
from facemap_core.chromophores.tone import LUMINANCE, to_lab
from facemap_core.face.masks import Outlines
from facemap_core.face.picture import PictureFace
from facemap_core.image.sampling import fill_outward
from facemap_core.image.texels import to_floats
from facemap_core.mesh.geometry import interpolate, point_normals, unit
from facemap_core.mesh.types import Mesh
from facemap_core.render.camera import axes_from
from facemap_core.render.raster import rasterise_uvs

CROP_SIZE, CROP_MARGIN = 512, 1.2
MAP_SIZE = 256
CLIPPED = 0.96  # linear light from which a channel may have been cut off
_RIM = 21  # crop pixels across the outline, where the background may show
_DARKEST = 0.2  # of the median, below which a texel is no lit skin
_SMALLEST_FACE = 48  # pixels
_EYES_APART = 0.09  # metres between the outer corners
_BRIDGE = np.array([[-0.22, -0.15], [0.22, 0.1]])  # a box about their middle, in that distance, with y down
_AXIS_DEPTH = 1.1  # of the cylinder that the face is unrolled from, behind the eyes, in that distance


@dataclass(frozen=True, eq=False)
class Unwrapped:
    """A photograph in a face's UV layout."""

    photo: np.ndarray  # (S, S, 3) linear
    normals: np.ndarray  # (S, S, 3) in the camera's axes
    covered: np.ndarray  # (S, S) where the face is
    skin: np.ndarray  # (S, S) where it is bare, seen and not clipped


@dataclass(frozen=True, eq=False)
class FittedFace:
    mesh: Mesh  # in metres, with Y up and the face towards +Z
    maps: Unwrapped
    eyes: list[Eye]  # those that are open
    bridge: np.ndarray  # the colour of the skin between them


def fit_face(face: PictureFace, outlines: Outlines, crop: np.ndarray, to_picture: np.ndarray) -> FittedFace:
    """`crop` is the sRGB square around the face, and `to_picture` the matrix from its pixels to the photograph's."""
    if face.box.size < _SMALLEST_FACE:
        raise InputError(f"the face is {face.box.size:.0f} pixels high; give a picture with {_SMALLEST_FACE} or more")
    to_crop = cv2.invertAffineTransform(to_picture)
    pixels, zoom = face.points[:, :2] @ to_crop[:, :2].T + to_crop[:, 2], np.linalg.norm(to_crop[0, :2])
    seen = np.c_[pixels, face.points[:, 2] * zoom] * (1, -1, -1)
    mesh = _mesh(seen)
    fragments = rasterise_uvs(mesh.corner_data["uv0"], mesh.triangles, MAP_SIZE, MAP_SIZE)
    triangle, weights = fragments.hits
    values = np.c_[pixels - 0.5, point_normals(seen.astype(np.float32), mesh.triangles)].astype(np.float32)
    drawn = fill_outward(fragments.picture(interpolate(values, mesh.triangles[triangle], weights)), fragments.covered)
    places, normals = np.ascontiguousarray(drawn[..., :2]), unit(cv2.GaussianBlur(drawn[..., 2:], (0, 0), 2))

    linear, masks = to_floats(crop, True), outlines.masks(crop.shape, to_crop)
    photo = cv2.remap(cv2.GaussianBlur(linear, (0, 0), 0.7), places, None, cv2.INTER_LINEAR)
    inner = cv2.erode(masks.face.view(np.uint8), np.ones((_RIM, _RIM), np.uint8))
    skin, covered = (cv2.remap(m.view(np.uint8), places, None, cv2.INTER_NEAREST) > 0 for m in (masks.skin, inner))
    covered &= fragments.covered
    skin = bare_skin(photo, skin & covered & (normals[..., 2] > 0.4))

    eyes = [read_eye(linear, lids @ to_crop[:, :2].T + to_crop[:, 2], float(zoom)) for lids in outlines.open_eyes]
    bridge = _bridge(linear, masks.skin, pixels[[33, 263]], np.median(photo[skin], axis=0))
    return FittedFace(mesh, Unwrapped(photo, normals, covered, skin), [eye for eye in eyes if eye], bridge)


def _bridge(crop: np.ndarray, skin: np.ndarray, corners: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """`corners` are the eyes' outer ones. Where a fringe or frames hide this skin, the `usual` colour stands in."""
    box = corners.mean(axis=0) + np.linalg.norm(corners[1] - corners[0]) * _BRIDGE
    (left, top), (right, bottom) = box.round().astype(int).clip(0)
    colours = crop[top:bottom, left:right][skin[top:bottom, left:right]]
    lit = colours @ LUMINANCE > _DARKEST * (usual @ LUMINANCE)
    return np.median(colours[lit], axis=0) if 2 * lit.sum() > len(colours) else usual


def bare_skin(photo: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """`skin` without what is clipped, or much darker than the rest: hair, frames, deep shadow. Refuses what is left."""
    if skin.mean() < 0.05 or np.mean(photo[skin].max(axis=1) == 0) > 0.3:
        raise InputError("too little of the face is in view, or it is clipped to black; give a picture of all of it")
    clipped, luminance = photo.max(axis=2) > CLIPPED, photo @ LUMINANCE
    if (share := clipped[skin].mean()) > 0.4:
        raise InputError(f"{share:.0%} of the skin is clipped to white; give a picture with less exposure")
    if np.median(luminance[skin]) < 0.004:
        raise InputError("the skin is clipped to black; give a picture with more exposure")
    tints = np.log(photo[skin] + 1e-3) - np.log(luminance[skin, None] + 1e-3)
    if np.median(np.hypot(*to_lab(photo[skin])[:, 1:].T)) < 1.5 and tints.std(axis=0).max() < 0.03:
        raise InputError("the picture is grey, and skin tone needs colour; give a colour photograph")
    return skin & ~clipped & (luminance > _DARKEST * np.median(luminance[skin]))


def _mesh(seen: np.ndarray) -> Mesh:
    """The landmarks turned to the front, and joined where they are neighbours when unrolled."""
    from scipy.spatial import Delaunay

    across = seen[263] - seen[33]
    local = (seen - seen[[33, 263]].mean(axis=0)) @ axes_from(across, seen[10] - seen[152]).T / np.linalg.norm(across)
    x, y, z = local.T
    flat = np.c_[np.arctan2(x, np.minimum(z, 0) + _AXIS_DEPTH), y]
    uvs = 0.02 + 0.96 * (flat - flat.min(axis=0)) / np.ptp(flat, axis=0)
    uvs[:, 1] = 1 - uvs[:, 1]
    triangles = Delaunay(flat).simplices
    data = {"uv0": uvs, "normal": point_normals(local.astype(np.float32), triangles)}
    return Mesh(local * _EYES_APART, triangles, corner_data=data, name="Face")
