"""gsplat as a rasteriser."""

from __future__ import annotations

import os
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import cache
from math import isqrt

import numpy as np
import torch

from facemap_core.gaussians.rasterisers import Array, Pulls
from facemap_core.mesh.gaussians import DC
from facemap_core.render.camera import Camera
from facemap_core.render.splats import NEAR


@cache
def obstacle() -> str | None:
    """Why gsplat cannot be used, if it cannot. The first call on a machine compiles it, for a minute or more."""
    if not torch.cuda.is_available():
        return "torch finds no GPU"
    # torch compiles with the `ninja` command, which is not on the path unless its environment was activated.
    if not shutil.which("ninja"):
        os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    try:
        with redirect_stdout(sys.stderr):  # it reports on standard output, where our JSON goes
            from gsplat.cuda._backend import _C
        torch.zeros(1, device="cuda")  # opens the device now, while other work goes on
    except (ImportError, OSError, RuntimeError, TypeError) as error:
        return f"gsplat did not start: {' '.join(str(error).split()):.120}"
    return "gsplat finds no CUDA toolkit" if _C is None else None


class CudaRasteriser:
    name = "cuda"

    def __init__(self) -> None:
        self._lenses: dict[Camera, tuple[torch.Tensor, ...]] = {}

    def upload(self, values: np.ndarray) -> Array:
        return torch.from_numpy(values).cuda()

    def download(self, values: Array) -> np.ndarray:
        return values.cpu().numpy()

    def gradient(self, table: Array, cameras: Sequence[Camera], blur: float, pulls: Pulls) -> Array:
        import gsplat

        table = table.detach().requires_grad_()
        positions, log_scales, rotations, logits, harmonics = table.split([3, 3, 4, 1, table.shape[1] - 11], dim=1)
        views, intrinsics, eyes = map(torch.stack, zip(*map(self._lens, cameras), strict=True))
        if harmonics.shape[1] == 3:
            colours = harmonics * DC
        else:
            # View by view: in one call, gsplat would copy all harmonics, and their gradients, for each view.
            harmonics = harmonics.reshape(len(table), -1, 3).contiguous()
            degree, rays = isqrt(harmonics.shape[1]) - 1, positions.detach() - eyes[:, None]
            colours = torch.stack([gsplat.spherical_harmonics(degree, view, harmonics) for view in rays])
        colours = (colours + 0.5).clamp_min(0)
        rgb, alpha, _ = gsplat.rasterization(
            *(positions, rotations, log_scales.exp(), logits.squeeze(1).sigmoid(), colours, views, intrinsics),
            width=cameras[0].width,
            height=cameras[0].height,
            near_plane=NEAR,
            eps2d=blur,
            packed=False,
        )
        images = torch.cat([rgb, alpha], dim=-1).permute(0, 3, 1, 2)
        return torch.autograd.grad(images, table, pulls(slice(None), images.detach()))[0]

    def _lens(self, camera: Camera) -> tuple[torch.Tensor, ...]:
        """View matrix, intrinsics and eye. The view's centre is put at depth 1, so that one near plane fits all."""
        if camera not in self._lenses:
            eye, turn = camera.centre + camera.axes[2] * camera.distance, camera.axes * [[1], [-1], [-1]]
            view, focal = np.eye(4), camera.distance / camera.pixel_size
            view[:3] = np.column_stack([turn, -turn @ eye]) / camera.distance
            intrinsics = [[focal, 0, camera.width / 2], [0, focal, camera.height / 2], [0, 0, 1]]
            self._lenses[camera] = tuple(self.upload(np.array(part, np.float32)) for part in (view, intrinsics, eye))
        return self._lenses[camera]
