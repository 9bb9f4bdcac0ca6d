"""Adam on a Gaussians' whole table, for numpy and torch alike."""

from __future__ import annotations

import numpy as np

from facemap_core.gaussians.rasterisers import Array, Rasteriser
from facemap_core.gaussians.shapes import MOST_OPAQUE
from facemap_core.mesh.gaussians import BASE_COLOUR, DC, OPACITY, POSITION, ROTATION, SCALE, Gaussians

_MOVE, _GROW, _TURN, _FADE, _TINT = 0.06, 0.03, 0.015, 0.1, 0.015  # step sizes; a move is in the splat's own sizes
_MOMENTUM, _MEMORY = 0.8, 0.99
_WARM_UP, _LAST_PACE = 10, 0.02


class Adam:
    """For splats within the unit sphere. Those outside it are a backdrop that no view is made for, and stay put."""

    def __init__(self, start: Gaussians, steps: int, pace: float, rasteriser: Rasteriser) -> None:
        table = start.table
        sizes = np.exp(np.sort(start.log_scales, axis=1)[:, 1:].mean(axis=1, keepdims=True).clip(-30, 30))
        rates = np.full(table.shape, _TINT / 10, np.float32)
        rates[:, POSITION] = sizes * _MOVE * (1000 / max(steps, 30)) ** 0.3  # a short run must stride
        rates[:, SCALE], rates[:, ROTATION], rates[:, OPACITY], rates[:, BASE_COLOUR] = _GROW, _TURN, _FADE, _TINT
        rates *= pace * (np.linalg.norm(start.positions, axis=1, keepdims=True) < 1.05)
        # Bounds keep the splats within what compressed formats and 8-bit viewers hold.
        low, high = np.full(table.shape, -np.inf, np.float32), np.full(table.shape, np.inf, np.float32)
        low[:, SCALE], high[:, SCALE] = np.log(sizes / 100), start.log_scales.max(axis=1, keepdims=True) + 2
        low[:, OPACITY], high[:, OPACITY] = -5, np.log(MOST_OPAQUE / (1 - MOST_OPAQUE))
        low[:, BASE_COLOUR], high[:, BASE_COLOUR] = -0.5 / DC, 0.5 / DC
        arrays = table.copy(), rates, np.minimum(low, table), np.maximum(high, table)
        self.table, self._rates, self._low, self._high = map(rasteriser.upload, arrays)
        self._mean, self._square = self.table * 0, self.table * 0
        self._taken, self._steps = 0, steps

    def step(self, gradient: Array) -> None:
        """`gradient` is used up."""
        self._taken += 1
        self._mean *= _MOMENTUM
        self._mean += gradient
        gradient *= gradient
        self._square *= _MEMORY
        self._square += gradient
        unbiased = (1 - _MOMENTUM) / (1 - _MOMENTUM**self._taken) * ((1 - _MEMORY**self._taken) / (1 - _MEMORY)) ** 0.5
        pace = min(self._taken / _WARM_UP, 1) * (_LAST_PACE + 1 - self._taken / self._steps) * unbiased
        self.table -= self._mean * self._rates * pace / (self._square**0.5 + 1e-12)
        self.table = self.table.clip(self._low, self._high)
