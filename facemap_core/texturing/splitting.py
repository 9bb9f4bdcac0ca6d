"""How much each square of a texture wants to be split in four.

`owners` holds each texel's chart, from 1; 0 where it is unused; and negative where only bilinear filtering reads it.
Such a texel needs a leaf, but has no say in its colour.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from facemap_core.base.kernels import THREADS, kernel, parallel_map

_BINS = 16
_WEIGHT, _SQUARES, _HIGHEST, _LOWEST, _COLUMNS = 0, 5, 6, 7, 8  # 1 to 4 are the sums of the channels


class Splitting:
    def __init__(self, picture: np.ndarray, owners: np.ndarray, weights: np.ndarray, cell: int) -> None:
        """`picture` is 8-bit. `weights` has one value for each `cell`² texels, and its side is a power of two."""
        self.picture, self.owners, self.weights, self.cell = picture, owners, weights, cell
        corners = np.indices(weights.shape, np.int32)[::-1].reshape(2, -1).T * np.int32(cell)
        level = self._scanned(np.ascontiguousarray(corners), cell).reshape(*weights.shape, _COLUMNS)
        self.pyramid = {cell: level}
        while len(level) > 1:
            rows = _merged(level[::2], level[1::2])
            level = _merged(rows[:, ::2], rows[:, 1::2])
            self.pyramid[2 * max(self.pyramid)] = level

    def urges(self, corners: np.ndarray, side: int, by_histogram: bool) -> tuple[np.ndarray, np.ndarray]:
        """For squares at `corners` (N, 2): the urge, infinite if one holds two charts, and whether each is used.

        The urge is the weighted squared error of one colour or, `by_histogram`, how unlike its quadrants' colours are.
        """
        if side in self.pyramid:
            sums = self.pyramid[side][corners[:, 1] // side, corners[:, 0] // side]
        else:
            sums = self._scanned(corners, side)
        if by_histogram:
            measure = partial(_histogram_gaps, self.picture, self.owners, side // 2)
            urge = np.concatenate(parallel_map(measure, np.array_split(corners, 4 * THREADS)))
        else:
            colour = sums[:, 1:_SQUARES]
            urge = sums[:, _SQUARES] - np.einsum("ij,ij->i", colour, colour) / np.maximum(sums[:, _WEIGHT], 1e-300)
            urge[urge <= 1e-11 * sums[:, _SQUARES]] = 0
        urge[sums[:, _HIGHEST] > -sums[:, _LOWEST]] = np.inf
        return urge, sums[:, _HIGHEST] > 0

    def _scanned(self, corners: np.ndarray, side: int) -> np.ndarray:
        scan = partial(_sums, self.picture, self.owners, self.weights, self.cell, side)
        return np.concatenate(parallel_map(scan, np.array_split(corners, 4 * THREADS)))


def _merged(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    merged = a + b
    merged[..., _HIGHEST:] = np.maximum(a[..., _HIGHEST:], b[..., _HIGHEST:])
    return merged


@kernel
def _sums(
    picture: np.ndarray, owners: np.ndarray, weights: np.ndarray, cell: int, side: int, corners: np.ndarray
) -> np.ndarray:
    """For squares no larger than a cell. The lowest chart is stored negated, so that both ends merge as maxima."""
    height, width, channels = picture.shape
    out = np.empty((len(corners), _COLUMNS))
    green, blue, alpha, alpha_share = min(1, channels - 1), min(2, channels - 1), channels - 1, channels // 4
    for node in range(len(corners)):
        left, top = corners[node, 0], corners[node, 1]
        lowest, highest, count, reds, greens, blues, alphas, squares = 1 << 30, 0, 0, 0, 0, 0, 0, 0
        for y in range(top, min(top + side, height)):
            for x in range(left, min(left + side, width)):
                owner = owners[y, x]
                if owner:
                    lowest, highest = min(lowest, abs(owner)), max(highest, abs(owner))
                if owner > 0:
                    r, g, b = picture[y, x, 0] + 0, picture[y, x, green] + 0, picture[y, x, blue] + 0
                    a = picture[y, x, alpha] * alpha_share
                    count, squares = count + 1, squares + r * r + g * g + b * b + a * a
                    reds, greens, blues, alphas = reds + r, greens + g, blues + b, alphas + a
        weight = weights[top // cell, left // cell] + 1e-6
        for column, total in enumerate((count, reds, greens, blues, alphas, squares)):
            out[node, column] = weight * total
        out[node, _HIGHEST], out[node, _LOWEST] = highest, -lowest
    return out


@kernel
def _histogram_gaps(picture: np.ndarray, owners: np.ndarray, half: int, corners: np.ndarray) -> np.ndarray:
    """How many texels would have to change bins for each quadrant to have the whole square's histogram."""
    height, width, channels = picture.shape
    out, counts, totals = np.zeros(len(corners)), np.zeros((4, channels * _BINS)), np.zeros(4)
    for node in range(len(corners)):
        counts.fill(0)
        totals.fill(0)
        for quadrant in range(4):
            left, top = corners[node, 0] + quadrant % 2 * half, corners[node, 1] + quadrant // 2 * half
            for y in range(top, min(top + half, height)):
                for x in range(left, min(left + half, width)):
                    if owners[y, x] > 0:
                        totals[quadrant] += 1
                        for c in range(channels):
                            counts[quadrant, c * _BINS + picture[y, x, c] * _BINS // 256] += 1
        total = totals[0] + totals[1] + totals[2] + totals[3]
        for column in range(channels * _BINS if total else 0):
            share = (counts[0, column] + counts[1, column] + counts[2, column] + counts[3, column]) / total
            for quadrant in range(4):
                out[node] += abs(counts[quadrant, column] - share * totals[quadrant])
        out[node] += 1e-3 * total  # a square within one bin may still split, but last
    return out
