"""The studio without Blender: prefiltered HDRI light, a shadowed rim light, mip-mapped colour and normal maps."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from facemap_core.base.kernels import helper, kernel
from facemap_core.image.colour import to_bytes, to_linear, to_srgb
from facemap_core.mesh.geometry import unit
from facemap_core.mesh.material import Texture
from facemap_core.mesh.world import Surface
from facemap_core.perception import studio
from facemap_core.perception.studio import Look
from facemap_core.render.camera import Camera
from facemap_core.render.raster import Cutouts, rasterise

_SAMPLES = 2  # along each side of a pixel
_LIGHT_MAP, _SHADOW_MAP = 49, 768
_GLOSS, _SHEEN = 10.0, 0.04  # close to a Principled BSDF of roughness 0.5
_SHADOW_BIAS, _SHADOW_REACH = 0.002, 0.3
_LINEAR = to_linear(np.arange(256) / 255).astype(np.float32)
_SIGNED = np.linspace(-1, 1, 256, dtype=np.float32)
_ENCODED = to_bytes(to_srgb(np.linspace(0, 1, 16384)))

Mips = tuple[np.ndarray, np.ndarray]  # all levels' texels (N, 4), and each level's first texel, width and height


class FastRenderer:
    def __init__(self, cameras: dict[str, Camera], panorama: np.ndarray) -> None:
        self._cameras = cameras
        x, y = np.meshgrid(*[np.linspace(-1, 1, _LIGHT_MAP)] * 2)
        z = 1 - np.abs(x) - np.abs(y)  # an octahedral map, which is read without trigonometry
        folded = unit(np.column_stack([(a - np.copysign(np.maximum(-z, 0), a)).ravel() for a in (x, y)] + [z.ravel()]))
        maps = [studio.gathered(panorama, folded, sharpness) for sharpness in (1, _GLOSS)]
        self._light = np.array(maps, np.float32).reshape(2, _LIGHT_MAP, _LIGHT_MAP, 3)
        axes = studio.RIM_AXES
        self._sun = Camera(np.zeros(3), axes, _SHADOW_REACH, _SHADOW_MAP, _SHADOW_MAP)
        self._rim = np.r_[axes.ravel(), 1 / self._sun.pixel_size, studio.RIM_STRENGTH / np.pi].astype(np.float32)

    def draw(self, look: Look) -> dict[str, np.ndarray]:
        """Each view in 8-bit sRGB."""
        s = look.surface
        cutouts, mips = Cutouts.of(s), {image: _mips(pixels) for image, pixels in look.pixels.items()}
        lights = self._light, self._rim, self._shadows(s, cutouts)
        colours = np.ones((0, 4), np.float32) if s.colours is None else s.colours
        mesh = s.points, s.triangles, s.corners, s.normals, s.uvs, colours, s.face_materials

        def levels(texture: Texture | None) -> Mips:
            return mips[texture.image] if texture else (np.zeros((0, 4), np.uint8), np.zeros((0, 3), np.int64))

        views = {}
        for view, camera in self._cameras.items():
            fine = replace(camera, width=camera.width * _SAMPLES, height=camera.height * _SAMPLES)
            seen = rasterise(s.points, s.triangles, fine, cutouts)
            facets = _facets(s.points, s.triangles, s.corners, s.uvs, fine.project(s.points))
            eye = (camera.axes[2] * camera.distance).astype(np.float32)
            image = np.full((fine.height, fine.width, 3), studio.BACKGROUND, np.float32)
            for slot, m in enumerate(s.materials):
                paint = np.array(m.colour, np.float32), *levels(m.colour_texture), *levels(m.normal_texture)
                _shade(slot, seen.triangle, seen.weights, *mesh, facets, *paint, *lights, eye, image)
            linear = cv2.resize(image, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
            views[view] = _ENCODED.take((np.minimum(linear, 1) * (len(_ENCODED) - 1) + 0.5).astype(np.uint16))
        return views

    def baked(self, look: Look) -> Look:
        """With the studio's diffuse light in its vertex colours, as a capture would have it."""
        s = look.surface
        places = np.zeros_like(s.normals)
        places[s.corners] = s.points[s.triangles]
        light = _irradiances(places, s.normals, self._light, self._rim, self._shadows(s, Cutouts.of(s)))
        return replace(look, surface=replace(s, colours=light if s.colours is None else light * s.colours))

    def _shadows(self, surface: Surface, cutouts: Cutouts) -> np.ndarray:
        return rasterise(surface.points, surface.triangles, self._sun, cutouts).depth


def _mips(pixels: np.ndarray) -> Mips:
    levels = [pixels]
    while min(levels[-1].shape[:2]) > 1:
        height, width = levels[-1].shape[:2]
        levels.append(cv2.resize(levels[-1], (width // 2, height // 2), interpolation=cv2.INTER_AREA))
    sizes = np.array([level.shape[1::-1] for level in levels], np.int64)
    starts = np.cumsum(sizes.prod(axis=1)) - sizes.prod(axis=1)
    return np.concatenate([level.reshape(-1, 4) for level in levels]), np.column_stack([starts, sizes])


@helper
def _blend(values: np.ndarray, rows: tuple, weights: tuple, column: int) -> float:
    a, b, c = values[rows[0], column], values[rows[1], column], values[rows[2], column]
    return a * weights[0] + b * weights[1] + c * weights[2]


@helper
def _blend3(values: np.ndarray, rows: tuple, weights: tuple) -> tuple:
    return _blend(values, rows, weights, 0), _blend(values, rows, weights, 1), _blend(values, rows, weights, 2)


@helper
def _row(values: np.ndarray, row: int, first: int = 0) -> tuple:
    return values[row, first], values[row, first + 1], values[row, first + 2]


@helper
def _dot(a: tuple, b: tuple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def _plus(a: tuple, b: tuple, times: float) -> tuple:
    share = np.float32(times)
    return a[0] + b[0] * share, a[1] + b[1] * share, a[2] + b[2] * share


@helper
def _unit(a: tuple) -> tuple:
    scale = np.float32(1) / np.sqrt(_dot(a, a) + np.float32(1e-30))
    return a[0] * scale, a[1] * scale, a[2] * scale


@helper
def _texel(texels: np.ndarray, levels: np.ndarray, decoded: np.ndarray, u: float, v: float, footprint: float) -> tuple:
    """Trilinear. `footprint` is the base-2 logarithm of the UV distance that a sample covers."""
    depth = min(max(footprint + 0.5 * np.log2(np.float32(levels[0, 1] * levels[0, 2])), 0.0), len(levels) - 1.0)
    total, level = (np.float32(0), np.float32(0), np.float32(0)), int(depth)
    for step in range(1 + (depth > level)):
        share = depth - level if step else 1 - depth + level
        start, width, height = _row(levels, level + step)
        x, y = (u - np.floor(u)) * width + 0.5, (v - np.floor(v)) * height + 0.5
        right, below = int(x), int(y)
        for corner in range(4):
            column, row = right - (corner & 1), below - (corner >> 1)
            weight = (1 - x + right if corner & 1 else x - right) * (1 - y + below if corner >> 1 else y - below)
            column = width - 1 if column < 0 else 0 if column >= width else column
            row = height - 1 if row < 0 else 0 if row >= height else row
            red, green, blue = _row(texels, start + row * width + column)
            total = _plus(total, (decoded[red], decoded[green], decoded[blue]), weight * share)
    return total


@helper
def _environment(light: np.ndarray, layer: int, towards: tuple) -> tuple:
    scale = 1 / (abs(towards[0]) + abs(towards[1]) + abs(towards[2]) + 1e-20)
    fold, half = max(-towards[2] * scale, 0.0), (_LIGHT_MAP - 1.001) / 2
    x = min(max(towards[0] * scale + np.copysign(fold, towards[0]) + 1, 0.0), 2.0) * half
    y = min(max(towards[1] * scale + np.copysign(fold, towards[1]) + 1, 0.0), 2.0) * half
    total = (np.float32(0), np.float32(0), np.float32(0))
    for corner in range(4):
        column, row = int(x) + (corner & 1), int(y) + (corner >> 1)
        colour = light[layer, row, column, 0], light[layer, row, column, 1], light[layer, row, column, 2]
        total = _plus(total, colour, (1 - abs(x - column)) * (1 - abs(y - row)))
    return total


@helper
def _rim_light(place: tuple, normal: tuple, rim: np.ndarray, shadows: np.ndarray) -> float:
    """What a white matte surface reflects of the rim light."""
    facing = _dot(normal, (rim[6], rim[7], rim[8]))
    if facing <= 0:
        return 0.0
    lifted = _plus(place, normal, _SHADOW_BIAS)
    x = _dot(lifted, (rim[0], rim[1], rim[2])) * rim[9] + _SHADOW_MAP / 2 - 0.5
    y = _SHADOW_MAP / 2 - 0.5 - _dot(lifted, (rim[3], rim[4], rim[5])) * rim[9]
    depth, lit = -_dot(lifted, (rim[6], rim[7], rim[8])) - _SHADOW_BIAS, 1.0
    if min(x, y) >= 2 and max(x, y) < _SHADOW_MAP - 3:
        for row in range(int(y) - 1, int(y) + 3):
            for column in range(int(x) - 1, int(x) + 3):
                lit -= (shadows[row, column] < depth) * (2 - abs(x - column)) * (2 - abs(y - row)) / 16
    return max(lit, 0.0) * facing * rim[10]


@kernel
def _irradiances(
    places: np.ndarray, normals: np.ndarray, light: np.ndarray, rim: np.ndarray, shadows: np.ndarray
) -> np.ndarray:
    out = np.ones((len(places), 4), np.float32)
    for i in range(len(places)):
        soft, edge = (
            _environment(light, 0, _row(normals, i)),
            _rim_light(_row(places, i), _row(normals, i), rim, shadows),
        )
        for channel in range(3):
            out[i, channel] = soft[channel] + edge
    return out


@kernel
def _facets(
    points: np.ndarray, triangles: np.ndarray, corners: np.ndarray, uvs: np.ndarray, screen: np.ndarray
) -> np.ndarray:
    """For each triangle: the directions of the texture's right and up, its normal, and a sample's footprint."""
    out = np.empty((len(triangles), 10), np.float32)
    for face in range(len(triangles)):
        (a, b, c), (i, j, k) = _row(triangles, face), _row(corners, face)
        e, f = _plus(_row(points, b), _row(points, a), -1), _plus(_row(points, c), _row(points, a), -1)
        u1, v1, u2, v2 = uvs[j, 0] - uvs[i, 0], uvs[j, 1] - uvs[i, 1], uvs[k, 0] - uvs[i, 0], uvs[k, 1] - uvs[i, 1]
        uv_area = u1 * v2 - u2 * v1
        for axis in range(3):
            out[face, axis] = (e[axis] * v2 - f[axis] * v1) * np.sign(uv_area)
            out[face, 3 + axis] = (e[axis] * u2 - f[axis] * u1) * np.sign(uv_area)
            out[face, 6 + axis] = e[(axis + 1) % 3] * f[(axis + 2) % 3] - e[(axis + 2) % 3] * f[(axis + 1) % 3]
        p, q = _plus(_row(screen, b), _row(screen, a), -1), _plus(_row(screen, c), _row(screen, a), -1)
        out[face, 9] = 0.5 * np.log2((abs(uv_area) + 1e-30) / (abs(p[0] * q[1] - p[1] * q[0]) + 1e-20))
    return out


@kernel
def _shade(
    slot: int,
    shown: np.ndarray,
    barycentrics: np.ndarray,
    points: np.ndarray,
    triangles: np.ndarray,
    corners: np.ndarray,
    normals: np.ndarray,
    uvs: np.ndarray,
    colours: np.ndarray,
    face_materials: np.ndarray,
    facets: np.ndarray,
    tint: np.ndarray,
    colour_texels: np.ndarray,
    colour_levels: np.ndarray,
    normal_texels: np.ndarray,
    normal_levels: np.ndarray,
    light: np.ndarray,
    rim: np.ndarray,
    shadows: np.ndarray,
    eye: np.ndarray,
    image: np.ndarray,
) -> None:
    """Linear colour for the samples that show one material."""
    white = (np.float32(1), np.float32(1), np.float32(1))
    for y in range(shown.shape[0]):
        for x in range(shown.shape[1]):
            face = shown[y, x]
            if face < 0 or face_materials[face] != slot:
                continue
            weights, rows = (barycentrics[y, x, 0], barycentrics[y, x, 1], barycentrics[y, x, 2]), _row(corners, face)
            place, normal = _blend3(points, _row(triangles, face), weights), _unit(_blend3(normals, rows, weights))
            to_eye = _unit(_plus((eye[0], eye[1], eye[2]), place, -1))
            if _dot(_row(facets, face, 6), to_eye) * _dot(_row(facets, face, 6), normal) < 0:
                normal = _plus(normal, normal, -2)
            u, v, footprint = _blend(uvs, rows, weights, 0), _blend(uvs, rows, weights, 1), facets[face, 9]
            albedo = _texel(colour_texels, colour_levels, _LINEAR, u, v, footprint) if len(colour_levels) else white
            painted = _blend3(colours, rows, weights) if len(colours) else white
            if len(normal_levels):
                bump = _texel(normal_texels, normal_levels, _SIGNED, u, v, footprint)
                right, up = _row(facets, face), _row(facets, face, 3)
                right, up = _plus(right, normal, -_dot(right, normal)), _plus(up, normal, -_dot(up, normal))
                normal = _unit(
                    _plus(_plus(_plus(normal, normal, bump[2] - 1), _unit(right), bump[0]), _unit(up), bump[1])
                )
            facing = _dot(normal, to_eye)
            mirrored = _plus(_plus(to_eye, to_eye, -2), normal, 2 * facing)
            sheen = _SHEEN + 0.25 * (1 - min(abs(facing), 1)) ** 5
            soft, gloss = _environment(light, 0, normal), _environment(light, 1, mirrored)
            edge = _rim_light(place, normal, rim, shadows)
            glint = edge * (_GLOSS + 2) / 2 * max(_dot(mirrored, (rim[6], rim[7], rim[8])), 0) ** int(_GLOSS)
            for c in range(3):
                diffuse = albedo[c] * painted[c] * tint[c] * (soft[c] + edge)
                image[y, x, c] = max(diffuse * (1 - sheen) + (gloss[c] + glint) * sheen, 0)
