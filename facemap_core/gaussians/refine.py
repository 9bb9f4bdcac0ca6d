"""Optimising splats against views of their source, at a fixed count, with a loss weighted by importance."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from facemap_core.base.kernels import parallel_map
from facemap_core.base.progress import Progress, silent, span
from facemap_core.gaussians.adam import Adam
from facemap_core.gaussians.appearance import Appearance
from facemap_core.gaussians.rasterisers import Array, Rasteriser
from facemap_core.gaussians.views import Stage
from facemap_core.image.colour import to_bytes
from facemap_core.mesh.gaussians import ROTATION, Gaussians
from facemap_core.mesh.geometry import unit
from facemap_core.render.camera import Camera
from facemap_core.render.splats import PIXEL_FILTER, SplatView

_KNEE = 1.3  # in levels of 255: the loss is quadratic in errors below this, and linear above
_HELD_OUT = 2  # views of each kind that only judge the result
_ROUGH = 6.0  # a start with less error than this, in levels, gets smaller steps


@dataclass(frozen=True)
class Effort:
    steps: int
    pairs: int  # each step looks at this many close views, and as many whole ones
    views: int  # of each kind
    size: int  # of the views, in pixels
    shown_at: int  # the size of the picture that the result is meant for

    @classmethod
    def full(cls, count: int, steps: int) -> Effort:
        """Views that are just fine enough to show what `count` splats can hold, and enough a step to fill a GPU."""
        return cls._sized(count, steps, 4, int(np.clip(steps // 2, 8, 48)), 1.25)

    @classmethod
    def brief(cls, count: int) -> Effort:
        """A second or two, which mends the overlaps and outlines that placing can only estimate."""
        steps = int(np.clip(3300 / count**0.4, 30, 200))
        return cls._sized(count, steps, 1, int(np.clip(steps // 4, 8, 32)), 0.65)

    @classmethod
    def _sized(cls, count: int, steps: int, pairs: int, views: int, fineness: float) -> Effort:
        shown_at = 512 if count < 200_000 else 768
        return cls(steps, pairs, views, int(np.clip(32 * round(fineness * count**0.25), 160, shown_at)), shown_at)

    @property
    def blur(self) -> float:
        """Viewers widen each splat by a part of a pixel. Fitted to a small view's wide pixels, it would come out thin.

        So a small view stands for a sparse sample of the pixels of a large one, and has that one's filter.
        """
        return PIXEL_FILTER * (self.size / self.shown_at) ** 2

    def picture(self, source: Gaussians | Appearance, camera: Camera) -> np.ndarray:
        if isinstance(source, Gaussians):
            return SplatView(source.table, camera, blur=self.blur).image
        return source.image(camera, samples=2 if self.size > 0.7 * self.shown_at else 1)


class _Target(NamedTuple):
    camera: Camera
    image: np.ndarray  # (4, H, W) bytes
    weights: np.ndarray  # (1, H, W)


def refine(
    start: Gaussians,
    importance: np.ndarray,
    source: Gaussians | Appearance,
    stage: Stage,
    effort: Effort,
    get_rasteriser: Callable[[], Rasteriser],
    progress: Progress = silent,
) -> Gaussians:
    """`importance`, one positive number per splat, weighs the error of the pixels that it covers.

    If the result is no better than `start` in views that the fit has not seen, `start` is given back.
    """
    # The work is done at the origin and at unit size, where float32 is precise enough for small steps.
    placed = start.moved(1 / stage.radius, -stage.centre / stage.radius)
    weighing = placed.painted(np.repeat(importance[:, None] / importance.max(), 3, axis=1))

    def target(camera: Camera) -> _Target:
        centre, scale = (camera.centre - stage.centre) / stage.radius, 1 / stage.radius
        own = replace(camera, centre=centre, half_height=camera.half_height * scale, distance=camera.distance * scale)
        return _Target(own, to_bytes(effort.picture(source, camera)), _pixel_weights(weighing, own)[None])

    each = effort.views + _HELD_OUT
    cameras = stage.close_views(each, effort.size) + stage.whole_views(each, effort.size)
    targets: list[_Target] = []
    for first in range(0, len(cameras), 16):
        progress("Drawing the source", 0.2 * first / len(cameras))
        targets += parallel_map(target, cameras[first : first + 16])
    held_out = targets[effort.views : each] + targets[-_HELD_OUT:]
    error = _error(placed.table, held_out, effort.blur)
    # Adam's steps are as large for a small error as for a great one, and would shake a start that is nearly right.
    pace = min(error / _ROUGH * max(effort.steps * effort.pairs / 100, 1) ** 0.5, 1) * effort.pairs**0.5
    progress("Starting the rasteriser", 0.2)
    used = targets[: effort.views] + targets[each:-_HELD_OUT]
    table = _train(placed, used, effort, pace, get_rasteriser(), span(progress, 0.2, 1))
    table[:, ROTATION] = unit(table[:, ROTATION])
    if not _error(table, held_out, effort.blur) < error:
        return start
    return Gaussians(table).moved(stage.radius, stage.centre)


def _train(
    start: Gaussians, targets: list[_Target], effort: Effort, pace: float, rasteriser: Rasteriser, progress: Progress
) -> np.ndarray:
    """The one training loop. The first half of the `targets` are close views, and the second half whole ones."""
    cameras, all_images, all_weights = zip(*targets, strict=True)
    images, weights = (rasteriser.upload(np.array(part)) for part in (all_images, all_weights))
    random, looks = np.random.default_rng(0), effort.steps * effort.pairs
    shuffled = np.concatenate([random.permutation(effort.views) for _ in range(0, looks, effort.views)])
    close = shuffled[:looks].reshape(effort.steps, -1)
    batches = np.hstack([close, close + effort.views])
    backgrounds = random.random((*batches.shape, 1, 1, 1), np.float32)
    numbers, greys = rasteriser.upload(batches), rasteriser.upload(backgrounds)

    def pulls(step: int, views: slice, drawn: Array) -> Array:
        """The gradient of a Huber loss on colour. The changing background makes alpha count."""
        shown, grey = numbers[step, views], greys[step, views]
        out = drawn * 255
        out -= images[shown]
        colour = out[:, :3]
        colour -= out[:, 3:] * grey
        out[:, :3] = colour.clip(-_KNEE, _KNEE)
        colour *= weights[shown]
        out[:, 3] = colour.sum(1) * -grey[:, 0]
        return out

    adam = Adam(start, effort.steps, pace, rasteriser)
    for step, batch in enumerate(batches):
        progress("Refining", step / effort.steps)
        adam.step(rasteriser.gradient(adam.table, [cameras[n] for n in batch], effort.blur, partial(pulls, step)))
    return rasteriser.download(adam.table)


def _error(table: np.ndarray, targets: list[_Target], blur: float) -> float:
    """The weighted mean difference over the source's pixels, in levels of 255."""

    def sums(target: _Target) -> np.ndarray:
        difference = np.abs(SplatView(table, target.camera, blur=blur).image.clip(0, 1) * 255 - target.image)
        return np.array([(part * target.weights).sum() for part in (difference.mean(axis=0), target.image[3] / 255)])

    total, area = np.sum(parallel_map(sums, targets), axis=0)
    return float(total / (area + 1e-9))


def _pixel_weights(weighing: Gaussians, camera: Camera) -> np.ndarray:
    """The importance that each pixel shows, blurred out past the silhouette."""
    image = SplatView(weighing.table, replace(camera, width=64, height=64)).image
    value, alpha = (cv2.GaussianBlur(np.ascontiguousarray(image[channel]), (0, 0), 1.5) for channel in (0, 3))
    return cv2.resize((value + 1e-4) / (alpha + 1e-3), (camera.width, camera.height))
