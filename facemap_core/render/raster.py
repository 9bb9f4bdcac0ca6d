"""The one rasteriser: which triangle each pixel shows, where on it, and how far away."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from facemap_core.base.kernels import helper, kernel
from facemap_core.mesh.world import Surface
from facemap_core.render.camera import Camera

SOLID, CLEAR = -1, -2
_MASK_SIZE = 512
_WIDE = 5  # pixels from which it pays to find where each row of a triangle starts and ends


@dataclass(frozen=True, eq=False)
class Cutouts:
    """Where see-through materials let the view pass."""

    face_masks: np.ndarray  # (T,) SOLID, CLEAR, or a layer of `masks`; empty when all are solid
    masks: np.ndarray  # (layers, S, S) bool, true where solid
    corners: np.ndarray  # (T, 3) rows of `uvs`
    uvs: np.ndarray

    @classmethod
    def none(cls) -> Cutouts:
        return cls(np.zeros(0, np.int32), np.zeros((0, 1, 1), bool), np.zeros((0, 3), np.int32), np.zeros((0, 2), "f4"))

    @classmethod
    def of(cls, surface: Surface, least_cutoff: float = 0.0) -> Cutouts:
        kinds: list[int] = []
        masks: list[np.ndarray] = []
        for material in surface.materials:
            cutoff = max(material.alpha_cutoff, least_cutoff)
            texture = material.colour_texture
            pixels = texture.image.preview if texture and material.alpha != "OPAQUE" else None
            if pixels is None:
                faint = material.alpha != "OPAQUE" and material.colour[3] < cutoff
                kinds.append(CLEAR if faint else SOLID)
            else:
                alpha = cv2.resize(pixels[..., 3], (_MASK_SIZE, _MASK_SIZE), interpolation=cv2.INTER_AREA)
                kinds.append(len(masks))
                masks.append(alpha * material.colour[3] >= 255 * cutoff)
        if all(kind == SOLID for kind in kinds):
            return cls.none()
        face_masks = np.array(kinds, np.int32)[surface.face_materials]
        return cls(face_masks, np.array(masks, bool).reshape(-1, _MASK_SIZE, _MASK_SIZE), surface.corners, surface.uvs)


@dataclass(frozen=True, eq=False)
class Fragments:
    triangle: np.ndarray  # (H, W) int32; -1 on the background
    weights: np.ndarray  # (H, W, 3) barycentric coordinates
    depth: np.ndarray  # (H, W) as Camera.project gives it; infinite on the background

    @cached_property
    def covered(self) -> np.ndarray:
        return self.triangle >= 0

    @cached_property
    def hits(self) -> tuple[np.ndarray, np.ndarray]:
        """The triangle (N,) and weights (N, 3) of each covered pixel, in reading order."""
        pixels = np.flatnonzero(self.covered)
        return self.triangle.ravel()[pixels], self.weights.reshape(-1, 3).take(pixels, axis=0)

    def picture(self, values: np.ndarray, background: float = 0.0) -> np.ndarray:
        """An (H, W, C) image from one row of `values` for each covered pixel."""
        image = np.full((*self.triangle.shape, values.shape[1]), background, values.dtype)
        image[self.covered] = values
        return image


def rasterise(points: np.ndarray, triangles: np.ndarray, camera: Camera, cutouts: Cutouts | None = None) -> Fragments:
    """Draw both sides of every triangle. Those that reach behind the eye are left out."""
    holes = cutouts or Cutouts.none()
    axes = np.ascontiguousarray(camera.axes * [[1], [-1], [-1]] / camera.pixel_size)
    screen = _project(
        np.ascontiguousarray(points, np.float32),
        np.array(camera.centre, float),
        axes,
        camera.pixel_size / camera.distance,
        camera.width / 2,
        camera.height / 2,
    )
    shape = (camera.height, camera.width)
    fragments = Fragments(np.full(shape, -1, np.int32), np.zeros((*shape, 3), "f4"), np.full(shape, np.inf, "f4"))
    buffers = fragments.triangle, fragments.weights, fragments.depth
    faces = np.ascontiguousarray(triangles, np.int32)
    _draw(screen, faces, holes.face_masks, holes.masks, holes.corners, holes.uvs, *buffers)
    fragments.depth[...] *= camera.pixel_size
    return fragments


def rasterise_uvs(
    uvs: np.ndarray, corners: np.ndarray, width: int, height: int, rank: np.ndarray | None = None
) -> Fragments:
    """Draw triangles where their UVs put them in a texture. Where they overlap, the higher `rank` (per UV) shows."""
    points = np.column_stack([(uvs - 0.5) * (width, -height), np.zeros(len(uvs)) if rank is None else rank])
    return rasterise(points, corners, Camera(np.zeros(3), np.eye(3), height / 2, width, height))


@kernel
def _project(
    points: np.ndarray, centre: np.ndarray, axes: np.ndarray, convergence: float, middle_x: float, middle_y: float
) -> np.ndarray:
    """Pixel x and y, depth in pixels, and the perspective scale, which is 0 behind the eye."""
    screen = np.empty((len(points), 4), np.float32)
    for i in range(len(points)):
        x, y, z = points[i, 0] - centre[0], points[i, 1] - centre[1], points[i, 2] - centre[2]
        depth = axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z
        divisor = 1 + depth * convergence
        scale = 1 / divisor if divisor > 1e-3 else 0.0
        screen[i, 0] = middle_x + (axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z) * scale
        screen[i, 1] = middle_y + (axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z) * scale
        screen[i, 2], screen[i, 3] = depth, scale
    return screen


@helper
def _narrowed(first: float, last: float, weight: float, run: float) -> tuple[float, float]:
    """The part of a row, with a margin, where a weight that is `weight` at x = 0 is not negative."""
    if not abs(run) < 1e6:
        return first, last
    edge = weight * run
    return (first, min(last, max(edge + 0.01, -1.0))) if run > 0 else (max(first, min(edge + 0.99, last + 1)), last)


@kernel
def _draw(
    screen: np.ndarray,
    triangles: np.ndarray,
    face_masks: np.ndarray,
    masks: np.ndarray,
    corners: np.ndarray,
    uvs: np.ndarray,
    shown: np.ndarray,
    weights: np.ndarray,
    depths: np.ndarray,
) -> None:
    height, width = shown.shape
    size = masks.shape[1]
    for face in range(len(triangles)):
        a, b, c = np.uint32(triangles[face, 0]), np.uint32(triangles[face, 1]), np.uint32(triangles[face, 2])
        ax, bx, cx = screen[a, 0] - 0.5, screen[b, 0] - 0.5, screen[c, 0] - 0.5
        ay, by, cy = screen[a, 1] - 0.5, screen[b, 1] - 0.5, screen[c, 1] - 0.5
        left, right = np.ceil(max(min(ax, bx, cx), 0.0)), np.floor(min(max(ax, bx, cx), width - 1.0))
        top, bottom = np.ceil(max(min(ay, by, cy), 0.0)), np.floor(min(max(ay, by, cy), height - 1.0))
        if not min(right - left, bottom - top) >= 0:
            continue
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        mask = face_masks[face] if len(face_masks) else SOLID
        if area == 0 or mask == CLEAR or min(screen[a, 3], screen[b, 3], screen[c, 3]) == 0:
            continue
        inverse = 1 / area
        # How far along a row each of the three weights takes to fall by 1; infinite on a level edge.
        is_wide = right - left > _WIDE
        run_a, run_b, run_c = (area / (cy - by), area / (ay - cy), area / (by - ay)) if is_wide else (0.0, 0.0, 0.0)
        for y in range(int(top), int(bottom) + 1):
            first, last = left, right
            if is_wide:
                wb = (-ax * (cy - ay) - (y - ay) * (cx - ax)) * inverse
                wc = ((bx - ax) * (y - ay) + (by - ay) * ax) * inverse
                first, last = _narrowed(first, last, 1 - wb - wc, run_a)
                first, last = _narrowed(first, last, wb, run_b)
                first, last = _narrowed(first, last, wc, run_c)
            for x in range(int(first), int(last) + 1):
                wb = ((x - ax) * (cy - ay) - (y - ay) * (cx - ax)) * inverse
                wc = ((bx - ax) * (y - ay) - (by - ay) * (x - ax)) * inverse
                if min(wb, wc, 1 - wb - wc) < -1e-9:
                    continue
                wa, wb, wc = (1 - wb - wc) * screen[a, 3], wb * screen[b, 3], wc * screen[c, 3]
                total = 1 / (wa + wb + wc)
                wa, wb, wc = wa * total, wb * total, wc * total
                depth = wa * screen[a, 2] + wb * screen[b, 2] + wc * screen[c, 2]
                if depth >= depths[y, x]:
                    continue
                if mask >= 0:
                    i, j, k = corners[face, 0], corners[face, 1], corners[face, 2]
                    u = wa * uvs[i, 0] + wb * uvs[j, 0] + wc * uvs[k, 0]
                    v = wa * uvs[i, 1] + wb * uvs[j, 1] + wc * uvs[k, 1]
                    if not masks[mask, int(np.floor(v * size)) % size, int(np.floor(u * size)) % size]:
                        continue
                depths[y, x], shown[y, x] = depth, face
                weights[y, x, 0], weights[y, x, 1], weights[y, x, 2] = wa, wb, wc
