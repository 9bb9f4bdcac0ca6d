"""Fitting a small perceptron closely, on a processor."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch

_BATCH, _RATE, _REFRESH = 512, 6e-3, 20


def fit(
    inputs: np.ndarray, sizes: list[int], loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor], steps: int
) -> list[np.ndarray]:
    """Layers as `facemap_core.chromophores.networks` runs them. `loss` takes the outputs and their rows' numbers."""
    torch.manual_seed(0)
    rows = torch.tensor(inputs, dtype=torch.float32)
    shapes = pairwise([rows.shape[1], *sizes])
    layers = [(torch.randn(before + 1, after) / before**0.5).requires_grad_() for before, after in shapes]
    optimisers = [_Soap(layer) for layer in layers]
    for step in range(steps):
        batch = torch.randint(len(rows), (_BATCH,))
        values = rows[batch]
        for layer in layers:
            values = torch.addmm(layer[-1], values, layer[:-1])
            values = values.sigmoid() if layer is layers[-1] else torch.nn.functional.silu(values)
        error = loss(values, batch)
        for optimiser, gradient in zip(optimisers, torch.autograd.grad(error, layers), strict=True):
            optimiser.step(gradient, step, _RATE * min(step / 100, (1 - step / steps) ** 1.5))
        if step % 1000 == 0 or step == steps - 1:
            print(f"step {step}: {error.item():.4f}", flush=True)
    return [layer.detach().numpy() for layer in layers]


class _Soap:
    """Adam along the axes of the gradients' covariance (SOAP, Vyas et al. 2024), which torch does not have."""

    def __init__(self, layer: torch.Tensor) -> None:
        self.layer = layer.detach()
        self.mean, self.square = torch.zeros_like(self.layer), torch.zeros_like(self.layer)
        self.covariances = [torch.zeros(side, side) for side in layer.shape]

    def step(self, gradient: torch.Tensor, number: int, rate: float) -> None:
        for covariance, side in zip(self.covariances, (gradient, gradient.T), strict=True):
            covariance.addmm_(side, side.T, beta=0.99)
        if number % _REFRESH == 0:
            self.axes = [torch.linalg.eigh(covariance.double())[1].float() for covariance in self.covariances]
        left, right = self.axes
        self.mean.lerp_(gradient, 0.05)
        self.square.lerp_((left.T @ gradient @ right) ** 2, max(0.01, 1 / (number + 1)))
        self.layer -= rate * left @ ((left.T @ self.mean @ right) / (self.square.sqrt() + 1e-9)) @ right.T
