"""The studio: where the head stands, where the cameras are, and the light.

Studio space is the face's frame in metres: X to the subject's left, Y up, Z forward. Every head gets the same distance
between its eyes, whatever its units.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from facemap_core.base.errors import InputError, naming
from facemap_core.base.files import read_bytes
from facemap_core.base.limits import check_pixel_count
from facemap_core.face.anchors import Face
from facemap_core.image import exr
from facemap_core.image.colour import to_bytes
from facemap_core.image.encoded import EncodedImage
from facemap_core.image.texels import decode_texels
from facemap_core.mesh.geometry import unit
from facemap_core.mesh.material import Material, Texture
from facemap_core.mesh.types import Mesh, Model
from facemap_core.mesh.weld import unique_rows, used_rows
from facemap_core.mesh.world import Surface
from facemap_core.render.camera import Camera, axes_from
from facemap_core.render.shading import CLAY, Renderer

DISTANCE, FIELD_OF_VIEW = 0.65, 30.0
YAWS = {"front": 0.0, "left": 45.0, "right": -45.0}  # towards the subject's left
EYE_DISTANCE = 0.09  # between the outer corners
BACKGROUND = 0.0296  # linear; the grey of the study's page
_RIM = np.array([0.72, 0.35, -0.6])  # towards a sun behind the head's left
RIM_AXES, RIM_STRENGTH = axes_from(np.cross([0, 1, 0], _RIM), np.cross(_RIM, np.cross([0, 1, 0], _RIM))), 2.0

_CENTRE = np.array([0.0, -0.15, -0.55])  # in the face frame
_MARGIN = 0.08  # of a picture's width: surface this far outside is kept, so that no cut edge moves into view
_LARGEST_TEXTURE = 4096
_FRONT_LIGHT = 0.85  # how bright a white surface is that faces forward
_PANORAMA_HEIGHT = 128
# Direction, angular radius and radiance of the key, the fill and the top light.
_SOFTBOXES = (((-0.5, 0.5, 0.75), 22, 12.0), ((0.85, 0.05, 0.55), 30, 2.2), ((0, 1, -0.1), 25, 1.5))
_WALLS = 0.12


@dataclass(frozen=True, eq=False)
class Look:
    """A head in studio space, distorted or not. Its textures are 8-bit RGBA, and all are addressed by `surface.uvs`."""

    surface: Surface
    pixels: dict[EncodedImage, np.ndarray]

    @cached_property
    def colour_images(self) -> list[EncodedImage]:
        textures = (material.colour_texture for material in self.surface.materials)
        return list(dict.fromkeys(texture.image for texture in textures if texture))

    def model(self) -> Model:
        s = self.surface
        data = {"normal": s.normals, "uv0": s.uvs} | ({} if s.colours is None else {"color0": s.colours})
        faces = {"material": s.face_materials}
        return Model((Mesh(s.points, s.triangles, s.corners, {}, data, faces, materials=s.materials),))


def cameras(size: int) -> dict[str, Camera]:
    half_height = DISTANCE * np.tan(np.radians(FIELD_OF_VIEW / 2))
    return {view: Camera.orbiting(np.zeros(3), half_height, size, yaw, distance=DISTANCE) for view, yaw in YAWS.items()}


def to_studio(points: np.ndarray, face: Face) -> np.ndarray:
    return ((face.to_local(points) - _CENTRE) * EYE_DISTANCE).astype(np.float32)


def from_studio(points: np.ndarray, face: Face) -> np.ndarray:
    return face.to_world(points / EYE_DISTANCE + _CENTRE)


def staged(surface: Surface, face: Face) -> tuple[Look, np.ndarray]:
    """What the views can show of a model, and the source's number for each of its triangles."""
    points = to_studio(surface.points, face)
    near = np.flatnonzero(np.linalg.norm(points, axis=1) < 0.9 * DISTANCE)
    framed = np.zeros(len(points), bool)
    for camera in cameras(1).values():
        framed[near] |= (np.abs(camera.project(points[near])[:, :2] - 0.5) < 0.5 + _MARGIN).all(axis=1)
    faces = np.flatnonzero(framed[surface.triangles].any(axis=1))
    if not len(faces):
        raise InputError("no surface is near the anchors; place them on the face")
    first, welded = unique_rows(points)  # so that no distortion opens a crack between two meshes
    kept, triangles = used_rows(welded[surface.triangles[faces]], len(first))
    rows, corners = used_rows(surface.corners[faces], len(surface.normals))
    slots, face_materials = used_rows(surface.face_materials[faces], len(surface.materials))
    clay = None if Renderer(surface).has_colour else Material(colour=(*CLAY.tolist(), 1.0))
    materials = tuple(clay or _addressed(surface.materials[slot]) for slot in slots)
    normals = (surface.normals[rows] @ face.axes.T).astype(np.float32)
    colours = None if surface.colours is None else surface.colours[rows]
    head = Surface(
        points[first[kept]], triangles, corners, normals, surface.uvs[rows], colours, face_materials, materials
    )
    textures = {texture.image: texture for material in materials for texture in material.textures}
    return Look(head, {image: _pixels(texture) for image, texture in textures.items()}), faces


def _pixels(texture: Texture) -> np.ndarray:
    pixels = texture.image.pixels(_LARGEST_TEXTURE)
    if texture.role == "normal" and texture.strength != 1:
        pixels[..., :2] = to_bytes(0.5 + (np.arange(256) / 255 - 0.5) * texture.strength)[pixels[..., :2]]
    return pixels


def _addressed(material: Material) -> Material:
    """A Surface's UVs are the colour texture's, so a normal map that is laid out otherwise is left off."""
    colour, normal = material.colour_texture, material.normal_texture
    uv, transform = (colour.uv, colour.transform) if colour else ("uv0", None)
    fits = normal and normal.uv == uv and np.array_equal(normal.transform, transform)  # type: ignore[arg-type]
    return replace(
        material,
        colour_texture=colour and Texture(colour.image),
        normal_texture=Texture(normal.image, strength=normal.strength) if normal and fits else None,
        other_textures=(),
    )


def panorama(own: np.ndarray | None = None) -> np.ndarray:
    """The HDRI as (H, 2H, 3) linear radiance: three softboxes, or one's `own`, at the studio's exposure."""
    if own is None:
        directions = panorama_directions(_PANORAMA_HEIGHT)[0]
        radiance = np.full(len(directions), _WALLS)
        for towards, degrees, strength in _SOFTBOXES:
            off = np.degrees(np.arccos(np.clip(directions @ unit(np.array(towards, float)), -1, 1)))
            radiance += strength * np.clip((degrees - off) / 8 + 0.5, 0, 1)
        own = np.repeat(radiance.reshape(_PANORAMA_HEIGHT, -1, 1), 3, axis=2)
    height = min(len(own), 4 * _PANORAMA_HEIGHT)
    image = np.nan_to_num(own, posinf=0).clip(0).astype(np.float32)
    image = cv2.resize(image, (2 * height, height), interpolation=cv2.INTER_AREA)
    front = gathered(image, np.array([[0.0, 0, 1]]), 1).mean()
    if not front > 0:
        raise InputError("no light in it reaches the face; give another panorama")
    return image * np.float32(_FRONT_LIGHT / front)


def read_panorama(path: Path) -> np.ndarray:
    with naming(path):
        data, image = read_bytes(path), None
        if data.startswith(exr.MAGIC):
            image = decode_texels(EncodedImage(path.name, data))
        elif data.startswith(b"#?") and (size := re.search(rb"\n-Y (\d{1,12}) \+X (\d{1,12})\s", data[:65536])):
            check_pixel_count(int(size[2]), int(size[1]))
            image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
        if image is None:
            raise InputError("this is no high-dynamic-range panorama; give an .hdr or .exr file")
        return panorama(np.broadcast_to(image[..., :3], (*image.shape[:2], 3)))


def gathered(image: np.ndarray, towards: np.ndarray, sharpness: float) -> np.ndarray:
    """The mean radiance of a panorama around each direction, weighted by the cosine to the power of `sharpness`."""
    directions, areas = panorama_directions(32)
    weights = np.maximum(towards.astype("f4") @ directions.T, 0) ** sharpness * areas
    small = cv2.resize(image, (64, 32), interpolation=cv2.INTER_AREA).reshape(-1, 3)
    return weights @ small / weights.sum(axis=1, keepdims=True)


def panorama_directions(height: int) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, its direction as Blender maps a world texture, and its relative solid angle."""
    row, column = (np.indices((height, 2 * height), np.float32).reshape(2, -1) + 0.5) * np.float32(np.pi / height)
    return np.column_stack([-np.cos(column) * np.sin(row), np.cos(row), -np.sin(column) * np.sin(row)]), np.sin(row)
