"""Pictures of Gaussian splats. They are blended in sRGB, as every viewer does."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from facemap_core.base.kernels import parallel_map
from facemap_core.image.colour import to_bytes, to_srgb
from facemap_core.mesh.gaussians import Gaussians
from facemap_core.render import splat_kernels as kernels
from facemap_core.render.camera import Camera
from facemap_core.render.shading import BACKGROUND

PIXEL_FILTER = 0.3  # the variance, in pixels, that 3DGS adds to every splat
NEAR = 0.05  # nothing is drawn that is closer to the eye than this share of its distance


class SplatView:
    """One view of the `table` of a Gaussians. Nothing further than `reach` in front of the view's centre is drawn."""

    def __init__(
        self, table: np.ndarray, camera: Camera, *, reach: float = np.inf, blur: float = PIXEL_FILTER, threads: int = 1
    ) -> None:
        self._table, self._camera, self._threads = table, camera, threads
        nearest = -min(reach, (1 - NEAR) * camera.distance)
        optics = 1 / camera.pixel_size, 1 / camera.distance, camera.width / 2, camera.height / 2, nearest, blur
        self._lens = np.concatenate([(camera.axes * [[1], [-1], [-1]]).ravel(), camera.centre, optics])
        self._rows, self._screen = kernels.project(table, self._lens)
        order = np.argsort(self._screen[:, kernels.DEPTH].astype(float))
        across, down = -(-camera.width // kernels.TILE), -(-camera.height // kernels.TILE)
        self._tiles = kernels.bin_in_tiles(self._screen, order, across, down)
        self._padded = down * kernels.TILE, across * kernels.TILE

    @property
    def image(self) -> np.ndarray:
        """(4, H, W): premultiplied sRGB, and alpha."""
        return self._planes[:4, : self._camera.height, : self._camera.width]

    @property
    def depth(self) -> np.ndarray:
        """(H, W): where each pixel becomes half opaque, as Camera.project gives it. Infinite where it never does."""
        return np.where(self.image[3] > 0.5, self._planes[4, : self._camera.height, : self._camera.width], np.inf)

    @property
    def framed(self) -> np.ndarray:
        """For each splat, whether it touches the picture."""
        return np.bincount(self._rows, minlength=len(self._table)) > 0

    def gradient(self, pulls: np.ndarray) -> np.ndarray:
        """A loss's gradient for the table, from its gradient for `image`."""
        sums = self._backward(self._planes, pulls)
        gradient = np.zeros(self._table.shape, np.float32)
        kernels.project_backward(self._table, self._lens, self._rows, self._screen, sums, np.empty(16), gradient)
        return gradient

    def exposure(self) -> np.ndarray:
        """For each splat, how many pixels' worth of it is seen."""
        ones = np.ones((4, self._camera.height, self._camera.width), np.float32)
        seen = np.zeros(len(self._table), np.float32)
        seen[self._rows] = self._backward(np.zeros((5, *self._padded), np.float32), ones)[:, kernels.RED]
        return seen

    @cached_property
    def _planes(self) -> np.ndarray:
        planes = np.empty((5, *self._padded), np.float32)
        self._over_tiles(kernels.blend, planes)
        return planes

    def _backward(self, planes: np.ndarray, pulls: np.ndarray) -> np.ndarray:
        if pulls.shape[1:] != self._padded:
            pulls = np.pad(pulls, [(0, 0), *((0, -side % kernels.TILE) for side in pulls.shape[1:])])
        sums = np.zeros((self._threads, len(self._screen), 9), np.float32)
        self._over_tiles(kernels.blend_backward, planes, np.ascontiguousarray(pulls, np.float32), sums)
        return sum(sums[1:], sums[0])

    def _over_tiles(self, loop: Callable[..., None], *arrays: np.ndarray) -> None:
        def run(share: int) -> None:
            loop(share, self._threads, np.empty(kernels.SCRATCH, np.float32), self._screen, *self._tiles, *arrays)

        if self._threads > 1:
            parallel_map(run, range(self._threads))
        else:
            run(0)


def over_background(image: np.ndarray, background: float = float(to_srgb(np.array(BACKGROUND)))) -> np.ndarray:
    """(H, W, 3) sRGB in 0..1, from a premultiplied (4, H, W) image and an sRGB grey."""
    return np.ascontiguousarray(np.moveaxis((image[:3] + (1 - image[3]) * background).clip(0, 1), 0, -1))


def splat_picture(splats: Gaussians, camera: Camera) -> np.ndarray:
    """8-bit sRGB, without whatever of the surroundings would block the view."""
    return to_bytes(over_background(SplatView(splats.table, camera, reach=3 * camera.half_height).image))
