"""The two differentiable rasterisers behind the one training loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.kernels import THREADS
from facemap_core.render.camera import Camera
from facemap_core.render.splats import SplatView

Array = Any
"""A numpy array or a torch tensor. The loop uses only what they have in common."""

Pulls = Callable[[int, Array], Array]
"""Given a view's number and its (4, H, W) premultiplied image, the loss's gradient for that image."""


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
            return view.gradient(pulls(number, view.image))

        first, *others = self._pool.map(of_view, range(len(cameras)))
        return sum(others, first)


def rasteriser(device: str) -> Rasteriser:
    """For "cpu", "cuda", or "auto", which takes CUDA when it works."""
    if device != "cpu" and find_spec("gsplat") and find_spec("torch"):
        from facemap_core.gaussians import cuda

        if cuda.is_usable():
            return cuda.CudaRasteriser()
    if device == "cuda":
        raise InputError("--device cuda needs an NVIDIA GPU, the CUDA toolkit and facemap3d[cuda]; or use --device cpu")
    return CpuRasteriser()
