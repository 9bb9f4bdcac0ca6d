"""Monte Carlo transport of light through two flat layers.

Photons are traced without absorption, and each one that leaves is recorded with the distance that it went in each
layer. Beer's law then gives the reflectance for any pair of absorptions from that one set of paths.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from facemap_core.base.kernels import helper, kernel

_ROULETTE = 0.05  # a photon whose weight under the least absorption falls below this is dropped, or counts double


class Paths(NamedTuple):
    """One row for each photon that left through a face."""

    lengths: np.ndarray  # (N, 2) in the upper and the lower layer
    weights: np.ndarray  # (N,) as a share of the incident light

    def escaping(self, upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
        """(U, L): the share of the light that leaves, for each pair of absorption coefficients."""
        total = np.zeros((len(upper), len(lower)))
        for start in range(0, len(self.weights), 20_000):
            (first, second), weights = self.lengths[start : start + 20_000].T, self.weights[start : start + 20_000]
            total += (np.exp(-np.outer(upper, first)) * weights) @ np.exp(-np.outer(second, lower))
        return total


def specular(index: float) -> float:
    return ((index - 1) / (index + 1)) ** 2


def trace(
    photons: int,
    scattering: tuple[float, float],
    thickness: tuple[float, float],
    anisotropy: float,
    index: float,
    least_absorption: float,
    seed: int = 0,
) -> tuple[Paths, Paths]:
    """The diffusely reflected and the transmitted paths of a beam at normal incidence, from air.

    The lower layer may be infinitely thick. The paths serve for absorptions of at least `least_absorption`.
    """
    upper, lower, g, index, least = map(float, (*thickness, anisotropy, index, least_absorption))
    rows = _trace(photons, np.array(scattering, float), upper, lower, g, index, least, seed)
    share = (1 - specular(index)) / photons
    top, bottom = (rows[rows[:, 3] == side] for side in (1, 2))
    return Paths(top[:, :2], top[:, 2] * share), Paths(bottom[:, :2], bottom[:, 2] * share)


@helper
def _fresnel(cosine: float, index: float) -> float:
    """The share of unpolarised light that the surface turns back inside."""
    outside = 1 - index * index * (1 - cosine * cosine)
    if outside <= 0:
        return 1.0
    outside = np.sqrt(outside)
    s, p = (
        (index * cosine - outside) / (index * cosine + outside),
        (cosine - index * outside) / (cosine + index * outside),
    )
    return (s * s + p * p) / 2


@helper
def _scattered(down: float, g: float, first: float, second: float) -> float:
    """The new cosine to the depth axis, by Henyey and Greenstein's phase function. Flat layers need no more."""
    if g == 0:
        return 2 * first - 1
    turn = (1 + g * g - ((1 - g * g) / (1 - g + 2 * g * first)) ** 2) / (2 * g)
    return down * turn + np.sqrt(max((1 - down * down) * (1 - turn * turn), 0.0)) * np.cos(np.pi * second)


@kernel
def _trace(
    photons: int, scattering: np.ndarray, upper: float, lower: float, g: float, index: float, least: float, seed: int
) -> np.ndarray:
    """Rows of two lengths, a weight, and the way out: 1 for the top, 2 for the bottom, 0 for none."""
    np.random.seed(seed)  # noqa: NPY002 (numba's own generator)
    draw = np.random.random
    rows, borders = np.zeros((photons, 4)), np.array([0.0, upper, upper + lower])
    for row in rows:
        depth, down, layer, next_roulette = 0.0, 1.0, 0, -np.log(_ROULETTE) / least
        row[2] = 1.0
        while True:
            step = -np.log(1 - draw()) / scattering[layer]
            border = layer + (down > 0)
            room = abs((borders[border] - depth) / down)
            row[layer] += min(step, room)
            if step < room:
                depth, down = depth + step * down, _scattered(down, g, draw(), draw())
            elif border == 1:
                depth, layer = upper, 1 - layer
            elif draw() < _fresnel(abs(down), index):
                depth, down = borders[border], -down
            else:
                row[3] = 1 + border // 2
                break
            if row[0] + row[1] > next_roulette:
                if draw() < 0.5:
                    break
                row[2], next_roulette = 2 * row[2], next_roulette + np.log(2) / least
    return rows
