"""Training the UNet on charts, and scoring it on heads that it has not seen. Only training imports this."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from facemap_core.base.progress import Progress, silent
from facemap_core.importance.agreement import Agreement, agreement
from facemap_core.importance.chart import halved, positional_encoding
from facemap_core.importance.learned import LARGEST_LOG_GAIN
from facemap_core.importance.unet import UNet

LEARNING_RATE = 1e-3
_TOTAL_VARIATION, _SYMMETRY = 0.002, 0.05  # weights beside the L2 term
_UNPAINTED = 0.3  # the share of examples shown without their texture, so that bare meshes are served too
_SHIFT = 2  # the most map pixels by which an example is moved, as an error in the anchors would move it
_WARM_UP = 0.05
_CPU_HAS_BFLOAT16 = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()  # torch has no public way to ask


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
    batch: int,
    rate: float = LEARNING_RATE,
    seed: int = 0,
    progress: Progress = silent,
) -> UNet:
    """A trained copy of `start`. Adam's rate rises to `rate`, then falls along a cosine."""
    device, random = best_device(), np.random.default_rng(seed)
    network = copy.deepcopy(start).to(device).train()
    columns = [torch.from_numpy(np.stack(column)).to(device) for column in zip(*examples, strict=True)]
    encoding = torch.from_numpy(positional_encoding()).to(device)
    optimiser = torch.optim.Adam(network.parameters(), rate)
    per_epoch = math.ceil(len(examples) / batch)
    batches = [rows for _ in range(epochs) for rows in np.array_split(random.permutation(len(examples)), per_epoch)]
    for step, rows in enumerate(batches):
        progress("Training", step / len(batches))
        warmth = min(1, (step + 1) / (_WARM_UP * len(batches)))
        optimiser.param_groups[0]["lr"] = rate * warmth * (1 + math.cos(math.pi * step / len(batches))) / 2
        features, prior, labels = _varied([column[rows.tolist()].float() for column in columns], random)
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda" or _CPU_HAS_BFLOAT16):
            log_gains = network(_inputs(features, encoding))
        optimiser.zero_grad()
        loss(log_gains.float(), prior, labels, features[:, 2:, ::2, ::2]).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
    return network.eval()


@torch.no_grad()
def predict(network: UNet, features: np.ndarray) -> np.ndarray:
    """What SaliencyModel.log_gains gives, from torch."""
    device = network.head.weight.device
    charts, encoding = (torch.from_numpy(part).float().to(device) for part in (features[None], positional_encoding()))
    return network(_inputs(charts, encoding))[0].clamp(-LARGEST_LOG_GAIN, LARGEST_LOG_GAIN).cpu().numpy()


def validate(network: UNet, example: Example) -> dict[str, Agreement]:
    """The learned and the interpolated map against a head's labels, over the face and all distortions."""
    prior, labels = example.prior.astype(np.float32), example.labels.astype(np.float32)
    typical = prior.mean(axis=0)
    face = (halved(example.features[2].astype(np.float32)) > 0.99) & (typical > 0.3 * typical.max())
    face[1::2] = face[:, 1::2] = False  # the maps are smooth, and ranking is slow
    maps = {"learned": prior * np.exp(predict(network, example.features)), "interpolated": prior}
    return {name: agreement(values[:, face], labels[:, face]) for name, values in maps.items()}


def _inputs(features: torch.Tensor, encoding: torch.Tensor) -> torch.Tensor:
    return torch.cat([features, encoding.expand(len(features), -1, -1, -1)], 1)


def _varied(batch: list[torch.Tensor], random: np.random.Generator) -> list[torch.Tensor]:
    """Mirrored, moved and stripped of textures, at random."""
    features = batch[0]
    for row in np.flatnonzero(random.random(len(features)) < _UNPAINTED):
        features[row, 1] = 0
    if random.random() < 0.5:
        batch = [images.flip(-1) for images in batch]
    shift = random.integers(-_SHIFT, _SHIFT + 1, 2)
    return [images.roll((shift * scale).tolist(), (-2, -1)) for images, scale in zip(batch, (2, 1, 1), strict=True)]
