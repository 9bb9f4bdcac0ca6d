"""Training the UNet on charts, and scoring it on heads that it has not seen. Only training imports this."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from facemap_core.base.progress import Progress, silent
from facemap_core.importance.agreement import Agreement, agreement
from facemap_core.importance.chart import MAP_SIZE, SIZE, halved, network_inputs, positional_encoding
from facemap_core.importance.learned import LARGEST_LOG_GAIN
from facemap_core.importance.unet import UNet

LEARNING_RATE = 1e-3
_TOTAL_VARIATION, _SYMMETRY = 0.002, 0.05  # weights beside the L2 term
_UNPAINTED = 0.3  # the share of examples shown without their texture, so that bare meshes are served too
_SHIFT = 2  # the most map pixels by which an example is moved, as an error in the anchors would move it
_WARM_UP_SHARE, _WARM_UP_STEPS = 0.05, 100  # whichever is the shorter
_CROP, _CROPS_IN_BATCH = (64, 160), 2  # in map pixels
_SCALES = (SIZE // MAP_SIZE, 1, 1)  # of an example's images


class Example(NamedTuple):
    features: np.ndarray  # Chart.features
    prior: np.ndarray  # (5, MAP_SIZE, MAP_SIZE) the interpolated site scores, in JOD
    labels: np.ndarray  # the same for this head


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def fresh(seed: int) -> UNet:
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return UNet()


def loss(log_gains: torch.Tensor, prior: torch.Tensor, labels: torch.Tensor, covered: torch.Tensor) -> torch.Tensor:
    """L2 in JOD where there is surface, and the total variation and the left-right difference of the gains."""
    error = (prior * log_gains.exp() - labels).square() * covered
    variation = log_gains.diff(dim=-1).abs().mean() + log_gains.diff(dim=-2).abs().mean()
    asymmetry = ((log_gains - log_gains.flip(-1)) * prior).square().mean()
    return error.mean() + _TOTAL_VARIATION * variation + _SYMMETRY * asymmetry


def fit(
    start: UNet,
    examples: Sequence[Example],
    epochs: int,
    rate: float = LEARNING_RATE,
    seed: int = 0,
    progress: Progress = silent,
    *,
    on_crops: bool = False,
    after_epoch: Callable[[UNet], None] = lambda network: None,
) -> UNet:
    """A trained copy of `start`. Adam's rate rises to `rate`, then falls along a cosine.

    Crops show a CPU six times as many heads a second. GroupNorm sees other statistics in them than in a whole chart, so
    a training `on_crops` keeps its rate up, and must be followed by one without.
    """
    device, random = best_device(), np.random.default_rng(seed)
    network = copy.deepcopy(start).to(device)
    encoding = torch.from_numpy(positional_encoding()).to(device)
    optimiser = torch.optim.Adam(network.parameters(), rate, fused=True)
    per_epoch = math.ceil(len(examples) / (_CROPS_IN_BATCH if on_crops else 1))
    steps = epochs * per_epoch
    for epoch in range(epochs):
        for step, rows in enumerate(np.array_split(random.permutation(len(examples)), per_epoch), epoch * per_epoch):
            progress("Training", step / steps)
            warmth = min(1, (step + 1) / min(_WARM_UP_SHARE * steps, _WARM_UP_STEPS))
            decay = 1 if on_crops else (1 + math.cos(math.pi * step / steps)) / 2
            optimiser.param_groups[0]["lr"] = rate * warmth * decay
            shown = [_varied(examples[row], encoding, random, on_crops) for row in rows]
            inputs, prior, labels = map(torch.stack, zip(*shown, strict=True))
            with torch.autocast(device, torch.bfloat16, enabled=_has_bfloat16(device)):
                log_gains = network(inputs)
            optimiser.zero_grad()
            loss(log_gains.float(), prior, labels, inputs[:, 2:3, ::2, ::2]).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
        after_epoch(network)
    return network


@torch.no_grad()
def predict(network: UNet, features: np.ndarray) -> np.ndarray:
    """What SaliencyModel.log_gains gives, from torch."""
    device = network.head.weight.device
    inputs = torch.from_numpy(network_inputs(features)).to(device)
    return network(inputs)[0].clamp(-LARGEST_LOG_GAIN, LARGEST_LOG_GAIN).cpu().numpy()


def validate(network: UNet, example: Example) -> dict[str, Agreement]:
    """The learned and the interpolated map against a head's labels, over the face and all distortions."""
    prior, labels = example.prior.astype(np.float32), example.labels.astype(np.float32)
    typical = prior.mean(axis=0)
    face = (halved(example.features[2].astype(np.float32)) > 0.99) & (typical > 0.3 * typical.max())
    face[1::2] = face[:, 1::2] = False  # the maps are smooth, and ranking is slow
    maps = {"learned": prior * np.exp(predict(network, example.features)), "interpolated": prior}
    return {name: agreement(values[:, face], labels[:, face]) for name, values in maps.items()}


def _has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()  # torch has no public way to ask


def _varied(example: Example, encoding: torch.Tensor, random: np.random.Generator, crop: bool) -> list[torch.Tensor]:
    """The network's inputs, the prior and the labels: mirrored, moved and stripped of the texture, at random."""
    images = [torch.from_numpy(part).to(encoding.device, torch.float32, copy=True) for part in example]
    if random.random() < _UNPAINTED:
        images[0][1] = 0
    if random.random() < 0.5:
        images = [image.flip(-1) for image in images]
    shift = random.integers(-_SHIFT, _SHIFT + 1, 2)
    images = [image.roll((shift * scale).tolist(), (1, 2)) for image, scale in zip(images, _SCALES, strict=True)]
    images[0] = torch.cat([images[0], encoding])
    if not crop:
        return images
    # A band across the face, centred so that the symmetry term still compares left with right.
    height, width = _CROP
    top, left = round(random.triangular(0, 0.6, 1) * (MAP_SIZE - height)), (MAP_SIZE - width) // 2
    return [
        image[:, top * scale : (top + height) * scale, left * scale : (left + width) * scale]
        for image, scale in zip(images, _SCALES, strict=True)
    ]
