"""A costly function of colour over a whole texture: worked out on a fine lattice of sRGB values, and interpolated.

Only the nodes around colours that occur are worked out, so the cost hardly grows with the texture.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from facemap_core.base.kernels import helper, kernel, over_range, parallel_map
from facemap_core.image.colour import to_linear

_CELLS = 128
_SIDE = _CELLS + 1
_CORNERS = np.array([(r * _SIDE + g) * _SIDE + b for r in (0, 1) for g in (0, 1) for b in (0, 1)])
_CHUNK = 16384


class Lattice:
    """`texels` are (H, W, 3 or 4) sRGB of 8 or 16 bits."""

    def __init__(self, texels: np.ndarray) -> None:
        self.texels = np.ascontiguousarray(texels).reshape(-1, texels.shape[2])
        self.shape = texels.shape[:2]
        self._places = np.linspace(0, _CELLS - 1e-4, np.iinfo(texels.dtype).max + 1, dtype=np.float32)
        used = np.zeros(_SIDE**3, bool)
        over_range(_mark, len(self.texels), self.texels, self._places, used)
        used[np.flatnonzero(used)[:, None] + _CORNERS] = True
        self._rows = np.cumsum(used, dtype=np.int32) - 1
        steps = to_linear(np.linspace(0, 1, _SIDE, dtype=np.float32))
        self.colours = steps[np.column_stack(np.unravel_index(np.flatnonzero(used), (_SIDE,) * 3))]

    def at_nodes(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`function` takes linear colours (N, 3) to (N, C)."""
        return np.concatenate(parallel_map(function, np.split(self.colours, range(_CHUNK, len(self.colours), _CHUNK))))

    def spread(self, values: np.ndarray, dtype: type | np.dtype) -> np.ndarray:
        """(C, H, W) whole numbers from values at the nodes, from 0 to 1."""
        out = np.empty((values.shape[1], len(self.texels)), dtype)
        scaled = np.ascontiguousarray(values.clip(0, 1) * np.iinfo(dtype).max + 0.5, np.float32)
        over_range(_spread, len(self.texels), self.texels, self._places, self._rows, scaled, out)
        return out.reshape(-1, *self.shape)

    def moved(self, changes: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The texels plus their 8-bit (H, W) `shares` of the (N, 3) sRGB `changes` at the nodes."""
        out, top = self.texels.copy(), np.iinfo(self.texels.dtype).max
        scaled, flat = np.ascontiguousarray(changes * (top / 255), np.float32), np.ascontiguousarray(shares).ravel()
        over_range(_move, len(out), out, self._places, self._rows, scaled, flat, top)
        return out.reshape(*self.shape, -1)


@kernel
def _mark(start: int, stop: int, texels: np.ndarray, places: np.ndarray, used: np.ndarray) -> None:
    for i in range(start, stop):
        used[(int(places[texels[i, 0]]) * _SIDE + int(places[texels[i, 1]])) * _SIDE + int(places[texels[i, 2]])] = True


@helper
def _simplex(r: float, g: float, b: float, rows: np.ndarray) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """The rows and weights of the four nodes around a place: a walk along its axes, the farthest first."""
    first = (int(r) * _SIDE + int(g)) * _SIDE + int(b)
    r, g, b = r - np.floor(r), g - np.floor(g), b - np.floor(b)
    most, least = max(r, g, b), min(r, g, b)
    middle, last = r + g + b - most - least, first + _SIDE * _SIDE + _SIDE + 1
    second = first + (_SIDE * _SIDE if r == most else _SIDE if g == most else 1)
    third = last - (1 if b == least else _SIDE if g == least else _SIDE * _SIDE)
    weights = np.float32(1) - most, most - middle, middle - least, least
    return (rows[first], rows[second], rows[third], rows[last]), weights


@helper
def _blend(values: np.ndarray, at: tuple[int, ...], by: tuple[float, ...], c: int) -> float:
    return values[at[0], c] * by[0] + values[at[1], c] * by[1] + values[at[2], c] * by[2] + values[at[3], c] * by[3]


@kernel
def _spread(
    start: int, stop: int, texels: np.ndarray, places: np.ndarray, rows: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    for i in range(start, stop):
        at, by = _simplex(places[texels[i, 0]], places[texels[i, 1]], places[texels[i, 2]], rows)
        for c in range(len(out)):
            out[c, i] = _blend(values, at, by, c)


@kernel
def _move(
    start: int,
    stop: int,
    texels: np.ndarray,
    places: np.ndarray,
    rows: np.ndarray,
    changes: np.ndarray,
    shares: np.ndarray,
    top: int,
) -> None:
    for i in range(start, stop):
        if shares[i]:
            at, by = _simplex(places[texels[i, 0]], places[texels[i, 1]], places[texels[i, 2]], rows)
            for c in range(3):
                texels[i, c] = min(max(texels[i, c] + shares[i] * _blend(changes, at, by, c) + 0.5, 0), top)
