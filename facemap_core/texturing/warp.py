"""A smooth map of the unit square onto itself that gives room to where blur would cost most.

The cost of a place is its weight times the signal's change across one new texel, after Sander et al.,
"Signal-specialized parametrization". So texels also stretch along an edge and crowd across it.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from facemap_core.image.sampling import sample_bilinear

GRID = 96
_MODES = 28
_ROUNDS = 120
_MEMORY = 8
_TABLE = 513
_STIFFNESS = 0.006  # against any distortion; it also keeps unused space from folding


class Warp:
    """Displacements are sums of waves that let the border slide along itself."""

    def __init__(self, tensors: np.ndarray, floor: np.ndarray) -> None:
        """Each cell of a GRID² map costs sqrt(trace(K' M K) + floor), K being the inverse of the warp's Jacobian.

        `tensors` (GRID, GRID, 3) are M's entries xx, xy and yy.
        """
        waves = np.pi * np.arange(_MODES)
        self._waves, self._ease = waves, 1 / np.hypot(waves[:, None], waves + 1)  # evens out the curvature
        phases = (np.arange(GRID) + 0.5)[:, None] / GRID * waves
        sin, cos = np.sin(phases), np.cos(phases)
        # What turns the x (0) or y (1) amplitudes into each entry of the Jacobian, from the left and the right.
        self._slopes = ((0, cos, cos * waves), (0, -sin * waves, sin), (1, sin, -sin * waves), (1, cos * waves, cos))
        scale = max(np.sqrt(tensors[..., 0] + tensors[..., 2]).mean() ** 2, 1e-300)
        self._tensors, self._floor = np.ascontiguousarray(np.moveaxis(tensors, 2, 0) / scale), floor / scale
        self._amplitudes = _minimise(self._cost, np.zeros(2 * _MODES**2)).reshape(2, _MODES, _MODES) * self._ease

    def displacement(self, points: np.ndarray) -> np.ndarray:
        phases = np.linspace(0, 1, _TABLE)[:, None] * self._waves
        sin, cos = np.sin(phases), np.cos(phases)
        table = np.dstack([cos @ self._amplitudes[0] @ sin.T, sin @ self._amplitudes[1] @ cos.T])
        return sample_bilinear(table, (np.clip(points, 0, 1) * (_TABLE - 1) + 0.5) / _TABLE).astype(float)

    def _cost(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        amplitudes = flat.reshape(2, _MODES, _MODES) * self._ease
        a, b, c, d = (left @ amplitudes[axis] @ right.T for axis, left, right in self._slopes)
        a, d = a + 1, d + 1
        area = a * d - b * c
        if area.min() <= 1e-3:
            return np.inf, flat
        xx, xy, yy = self._tensors
        inverse = 1 / (area * area)
        by_a, by_b, by_c, by_d = yy * a - xy * b, xx * b - xy * a, yy * c - xy * d, xx * d - xy * c
        change = (a * by_a + b * by_b + c * by_c + d * by_d) * inverse
        stretch = a * a + b * b + c * c + d * d
        blur = np.sqrt(change + self._floor + 1e-12)
        direct, own = inverse / blur, 2 * _STIFFNESS * (1 + inverse)
        through_area = -(change / blur + 2 * _STIFFNESS * stretch * inverse) / area
        slopes = (
            direct * by_a + own * a + through_area * d,
            direct * by_b + own * b - through_area * c,
            direct * by_c + own * c - through_area * b,
            direct * by_d + own * d + through_area * a,
        )
        gradient = np.zeros_like(amplitudes)
        for (axis, left, right), slope in zip(self._slopes, slopes, strict=True):
            gradient[axis] += left.T @ slope @ right
        return float((blur + _STIFFNESS * stretch * (1 + inverse)).mean()), (gradient * self._ease).ravel() / area.size


def _minimise(cost: Callable[[np.ndarray], tuple[float, np.ndarray]], point: np.ndarray) -> np.ndarray:
    """L-BFGS. SciPy's stops at the infinite cost of a fold, where this one takes a shorter step."""
    value, gradient = cost(point)
    history: list[tuple[np.ndarray, np.ndarray, float]] = []
    for _ in range(_ROUNDS):
        step, shares = -gradient, []
        for moved, turned, curvature in reversed(history):
            shares.append(moved @ step / curvature)
            step = step - shares[-1] * turned
        if history:
            step = step * history[-1][2] / (history[-1][1] @ history[-1][1])
        for moved, turned, curvature in history:
            step = step + (shares.pop() - turned @ step / curvature) * moved
        for _ in range(30):
            new_value, new_gradient = cost(point + step)
            if new_value < value + 1e-4 * (gradient @ step):
                break
            step = step / 2
        else:
            break
        if (curvature := float(step @ (new_gradient - gradient))) > 0:
            history = [*history[1 - _MEMORY :], (step, new_gradient - gradient, curvature)]
        point, value, gradient = point + step, new_value, new_gradient
    return point
