"""Reducing a capture: splats that are alike are grouped, and each group becomes one Gaussian with its moments."""

from __future__ import annotations

import numpy as np

from facemap_core.base.kernels import parallel_map
from facemap_core.base.progress import Progress, silent
from facemap_core.gaussians.clusters import cluster, group_means
from facemap_core.gaussians.shapes import along_axes, group_spreads, scales_and_rotations, splats_from
from facemap_core.gaussians.views import Stage
from facemap_core.mesh.gaussians import Gaussians
from facemap_core.render.camera import Camera
from facemap_core.render.splats import SplatView

_VIEW_SIZE = 256
_COLOUR = 2.5  # how much a difference in colour counts, against a distance of one splat
_SHAPE = 0.5 * np.sqrt([1, 1, 1, 2, 2, 2], dtype=np.float32)  # likewise for shape, against position
_UNSEEN = 0.02  # the share of its weight that a hidden splat keeps: our cameras are not everywhere
_OVERLAP = 2.5  # how much more than their spread the splats of a solid surface get


def merge(
    source: Gaussians, stage: Stage, density: np.ndarray, count: int, adapt: bool = True, progress: Progress = silent
) -> Gaussians:
    """`count` splats, whose number per area follows the `density` given at each splat of the source."""
    progress("Looking at the capture", 0.0)
    scales = np.exp(source.log_scales.clip(np.log(1e-7 * stage.radius), np.log(1e3 * stage.radius)))
    footprints = _footprints(scales)
    masses = source.opacities * footprints
    areas = (
        _seen_areas(source.plain(), stage)
        + _UNSEEN * np.minimum(masses, np.quantile(masses, 0.9))
        + 1e-12 * stage.radius**2
    )
    densities = density * (count / (density @ areas))
    progress("Merging", 0.5)
    # Among splats that are larger than the spacing, it takes a larger step to matter.
    local = 1 / (1 / densities + footprints / np.pi)
    shapes = along_axes(source.rotations, scales) * _SHAPE
    lengths = np.hstack([source.positions, shapes])
    groups = cluster(lengths, source.colours.clip(0, 1) * _COLOUR, local, areas * densities, count, adapt)
    means, between = group_spreads(source.positions, areas, groups, count)
    within = group_means(along_axes(source.rotations, scales**2), areas, groups, count)
    # Opacities do not add up, but optical depths do.
    depths = np.bincount(groups, -np.log1p(-np.minimum(source.opacities, 0.99)) * footprints, count)

    def merged(overlap: np.ndarray | float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scales, rotations = scales_and_rotations(within + (1 + overlap) * between)
        return scales, rotations, -np.expm1(-depths / _footprints(scales))

    shape = merged(_OVERLAP * merged(0.0)[2][:, None] ** 4)  # those of a solid surface must overlap to close it
    harmonics = group_means(source.harmonics.reshape(len(source), -1), areas, groups, count).reshape(count, -1, 3)
    return splats_from(means, *shape, harmonics)


def _footprints(scales: np.ndarray) -> np.ndarray:
    """The area that each splat would cover if it were solid, seen from its broad side."""
    a, b, c = scales.astype(float).T
    return 2 * np.pi * np.sqrt((a * b) ** 2 + (a * c) ** 2 + (b * c) ** 2)


def _seen_areas(source: Gaussians, stage: Stage) -> np.ndarray:
    """The area of the visible surface that each splat accounts for."""

    def seen_in(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
        view = SplatView(source.table, camera)
        return view.exposure() * np.float32(camera.pixel_size**2), view.framed

    each = 16 if len(source) < 400_000 else 8
    cameras = stage.whole_views(each, _VIEW_SIZE) + stage.close_views(each, _VIEW_SIZE)
    areas, framed = map(sum, zip(*parallel_map(seen_in, cameras), strict=True))
    return 4 * areas / np.maximum(framed, 1)  # a surface shows a quarter of its area, on average
