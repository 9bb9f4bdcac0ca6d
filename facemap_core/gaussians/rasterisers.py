"""The two differentiable rasterisers behind the one training loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.kernels import THREADS
from facemap_core.render.camera import Camera
from facemap_core.render.splats import SplatView

_NO_CUDA = "--device cuda needs an NVIDIA GPU, the CUDA toolkit and facemap3d[cuda]; or use --device cpu"

Array = Any
"""A numpy array or a torch tensor. The loop uses only what they have in common."""

Pulls = Callable[[slice, Array], Array]
"""Given some of the views and their (B, 4, H, W) premultiplied images, the loss's gradient for those images."""


class Rasteriser(Protocol):
    name: str

    def upload(self, values: np.ndarray) -> Array: ...

    def download(self, values: Array) -> np.ndarray: ...

    def gradient(self, table: Array, cameras: Sequence[Camera], blur: float, pulls: Pulls) -> Array:
        """The loss's gradient for a Gaussians' table, drawn in views of one size with the pixel filter `blur`."""


class CpuRasteriser:
    name = "cpu"

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(THREADS)

    def upload(self, values: np.ndarray) -> Array:
        return values

    def download(self, values: Array) -> np.ndarray:
        return values

    def gradient(self, table: Array, cameras: Sequence[Camera], blur: float, pulls: Pulls) -> Array:
        def of_view(number: int) -> np.ndarray:
            view = SplatView(table, cameras[number], blur=blur, threads=min(max(THREADS // len(cameras), 1), 4))
            return view.gradient(pulls(slice(number, number + 1), view.image[None])[0])

        first, *others = self._pool.map(of_view, range(len(cameras)))
        return sum(others, first)


def rasteriser(device: str) -> Rasteriser:
    """For "cpu", "cuda", or "auto", which takes CUDA when it works."""
    if _may_use_cuda(device):
        from facemap_core.gaussians import cuda

        if not (obstacle := cuda.obstacle()):
            return cuda.CudaRasteriser()
        if device == "cuda":
            raise InputError(f"{obstacle}; {_NO_CUDA}")
    return CpuRasteriser()


def rasteriser_soon(device: str) -> Callable[[], Rasteriser]:
    """Call the result to wait for it. Starting torch and CUDA takes seconds, which other work can fill."""
    if not _may_use_cuda(device):
        return cache(CpuRasteriser)
    pool = ThreadPoolExecutor(1)
    started = pool.submit(rasteriser, device)
    pool.shutdown(wait=False)
    return started.result


def _may_use_cuda(device: str) -> bool:
    installed = bool(find_spec("gsplat") and find_spec("torch"))
    if device == "cuda" and not installed:
        raise InputError(_NO_CUDA)
    return installed and device != "cpu"
