"""Model labels: the published site values, times how visible SSIM finds each distortion at each place of a head."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from skimage.metrics import structural_similarity

import facemap_core
from facemap_core.face.anchors import Face
from facemap_core.image.sampling import sample_bilinear
from facemap_core.importance.chart import MAP_SIZE, Chart
from facemap_core.importance.learned import DISTORTIONS, LARGEST_LOG_GAIN, spread_on_chart
from facemap_core.importance.sites import SITES
from facemap_core.mesh.world import Surface
from facemap_core.perception import distortions, studio
from facemap_core.perception.fast_renderer import FastRenderer
from facemap_core.perception.studio import Look
from facemap_core.render.raster import rasterise

EXPONENT = 0.25
"""1 - SSIM grows as the square of a faint error, and we take perceived strength as the error's square root."""

_VIEW_SIZE = 448
_SIMPLIFIED = 2500  # triangles
_POOLING = 4.5  # the deviation in map pixels, about 6 mm: most of its weight lies within one of the study's sites
_UNSEEN = 0.002  # a dissimilarity at which nothing can be seen yet
_SAME_SURFACE = 0.004  # metres in depth


class Measured(NamedTuple):
    features: np.ndarray
    prior: np.ndarray  # (5, MAP_SIZE, MAP_SIZE) the published values, interpolated
    visibility: np.ndarray  # the same shape: the logarithm of the local 1 - SSIM


def measure(surface: Surface, face: Face, seed: int) -> Measured:
    """Each distortion covers the whole head and is pooled locally, which stands for one local distortion per place."""
    chart, look, cameras = Chart.of(surface, face), studio.staged(surface, face)[0], studio.cameras(_VIEW_SIZE)
    renderer = FastRenderer(cameras, studio.panorama())
    reference, *others = (renderer.draw(version) for version in (look, *_distorted(look, seed)))
    points = studio.to_studio(chart.points.reshape(-1, 3), face)
    sums = np.zeros((len(points), len(others) + 1), np.float32)  # the last column counts the views
    for view, camera in cameras.items():
        depth = np.minimum(rasterise(look.surface.points, look.surface.triangles, camera).depth, 1)
        errors = [_dissimilarity(reference[view], other[view]) for other in others]
        pixels = camera.project(points)
        values = sample_bilinear(np.dstack([*errors, np.ones_like(depth), depth]), pixels[:, :2] / _VIEW_SIZE)
        sums += values[:, :-1] * (np.abs(values[:, -1:] - pixels[:, 2:]) < _SAME_SURFACE)
    pooled = [cv2.GaussianBlur(column.reshape(MAP_SIZE, MAP_SIZE), (0, 0), _POOLING) for column in sums.T]
    visibility = np.log(np.array(pooled[:-1]) / (pooled[-1] + 1e-3) + _UNSEEN)
    prior = [spread_on_chart(chart, {name: getattr(site, d) for name, site in SITES.items()}) for d in DISTORTIONS]
    return Measured(*(np.asarray(part, np.float16) for part in (chart.features, prior, visibility)))


def labelled(head: Measured, typical: np.ndarray) -> np.ndarray:
    """Labels in JOD. People's scores already hold what a `typical` head shows, so only the difference counts.

    The gains average out over each face, so that no skin tone is rated as less important than another.
    """
    prior = head.prior.astype(np.float32)
    log_gains = EXPONENT * (head.visibility - typical)
    log_gains -= np.average(log_gains, (1, 2), prior**2, keepdims=True)
    return (prior * np.exp(np.clip(log_gains, -LARGEST_LOG_GAIN, LARGEST_LOG_GAIN))).astype(np.float16)


def _distorted(look: Look, seed: int) -> Iterator[Look]:
    """In the order of DISTORTIONS, each at a middle level."""
    yield distortions.smooth(look, 0.2, seed)
    yield distortions.noise(look, 0.25, seed)
    plain = {"no_face": True, "visibility": False, "poses": False, "refit": False}
    yield replace(
        look, surface=Surface.of(facemap_core.decimate(look.model(), triangles=_SIMPLIFIED, **plain)[0].model)
    )
    yield distortions.jpeg(look, 15, seed)
    yield distortions.mip(look, 169, seed)


def _dissimilarity(reference: np.ndarray, distorted: np.ndarray) -> np.ndarray:
    grey = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32) for picture in (reference, distorted))
    return np.maximum(1 - structural_similarity(*grey, data_range=255, full=True)[1], 0)
