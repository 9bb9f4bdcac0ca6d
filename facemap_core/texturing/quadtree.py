"""A texture as a quadtree whose leaves each have one colour (FaceMap, supplement A.4)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.kernels import THREADS, kernel, parallel_map
from facemap_core.image.texels import from_floats, to_floats, with_depth
from facemap_core.texturing.charts import chart_numbers
from facemap_core.texturing.coverage import paint
from facemap_core.texturing.weights import weight_map

UNUSED, LEAF, SPLIT = range(3)
_QUADRANTS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], np.int32)
_WEIGHT_CELLS = 512
_BINS = 16
_TEXELS_PER_LEAF = 32


@dataclass(frozen=True, eq=False)
class Quadtree:
    """The root is the smallest power-of-two square that holds the image."""

    width: int
    height: int
    states: np.ndarray  # uint8 for each node, level by level; children come in reading order
    colours: np.ndarray  # (leaves, C) in the same order

    @property
    def leaves(self) -> int:
        return len(self.colours)

    def levels(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each level: the side of its nodes, their top left corners (N, 2), and their states."""
        side, corners, start = _root_side(self.width, self.height), np.zeros((1, 2), np.int32), 0
        while len(corners):
            states = self.states[start : start + len(corners)]
            if len(states) < len(corners) or not side:
                raise ValueError("the tree is cut short")
            yield side, corners, states
            start, side = start + len(corners), side // 2
            corners = _children(corners[states == SPLIT], side)

    def squares(self, state: int) -> np.ndarray:
        """(N, 3): x, y and side of the nodes in one state."""
        parts = [np.insert(corners[states == state], 2, side, axis=1) for side, corners, states in self.levels()]
        return np.ascontiguousarray(np.concatenate(parts), np.int32)

    def image(self) -> np.ndarray:
        """(H, W, C) texels. An unused node takes the mean colour of its siblings."""
        texels = np.zeros((self.height, self.width, self.colours.shape[1]), self.colours.dtype)
        below, end = np.zeros((0, self.colours.shape[1])), self.leaves
        for side, corners, states in reversed(list(self.levels())):
            colours = np.zeros((len(states), self.colours.shape[1]))
            start = end - np.count_nonzero(states == LEAF)
            colours[states == LEAF], colours[states == SPLIT], end = self.colours[start:end], below, start
            if len(states) > 1:
                used = (states != UNUSED).reshape(-1, 4).sum(axis=1, keepdims=True)
                below = colours.reshape(len(used), 4, -1).sum(axis=1) / np.maximum(used, 1)
                colours[states == UNUSED] = below[np.flatnonzero(states == UNUSED) // 4]
            flat = colours[states != SPLIT].astype(texels.dtype).view(np.uint8)
            _fill(texels.view(np.uint8), np.ascontiguousarray(corners[states != SPLIT]), side, flat)
        return texels

    def outlined(self) -> np.ndarray:
        """An 8-bit picture of the leaves, with what is unused in black."""
        texels = with_depth(self.image(), True, np.uint8)
        picture = np.broadcast_to(texels[..., :3], (self.height, self.width, 3)).copy()
        for side, corners, states in self.levels():
            unused = np.ascontiguousarray(corners[states == UNUSED])
            _fill(picture, unused, side, np.zeros((len(unused), 3), np.uint8))
        _outline(picture, self.squares(LEAF))
        return picture


def build_quadtree(
    texels: np.ndarray, uvs: np.ndarray, worth: np.ndarray, leaves: int | None = None, by_histogram: bool = False
) -> Quadtree:
    """A tree of at most `leaves` for sRGB `texels` under triangles with `uvs` and `worth`.

    The leaf with the largest weighted error splits first; `by_histogram`, the one whose quadrants' histograms differ
    most. Before those, any leaf splits that would mix two charts.
    """
    height, width, _ = texels.shape
    chart = chart_numbers(uvs - np.floor(uvs.mean(axis=1, keepdims=True))) + 1
    # Texels that only bilinear filtering reads are negative: they need a leaf, but have no say in its colour.
    owners = paint(paint(np.zeros((height, width), np.int32), uvs, -chart, 1.0), uvs, chart)
    shift = max((_root_side(width, height) // _WEIGHT_CELLS).bit_length() - 1, 0)
    cells = np.array([(width - 1 >> shift) + 1, (height - 1 >> shift) + 1])
    weights = weight_map(uvs * (width, height) / (cells << shift), worth / worth.mean(), *cells)
    picture = with_depth(texels, True, np.uint8)
    wanted = leaves or max(np.count_nonzero(owners) // _TEXELS_PER_LEAF, 1)
    levels = _explore(picture, owners, weights, shift, wanted, by_histogram)
    urges, gains = (np.concatenate([level[column] for level in levels]) for column in (1, 2))
    order = np.argsort(-urges, kind="stable")[: np.count_nonzero(urges > 0)]  # a parent comes before its children
    counts, forced = 1 + np.cumsum(gains[order]), np.count_nonzero(np.isinf(urges))
    if leaves and forced and counts[forced - 1] > leaves:
        raise InputError(f"keeping its UV islands apart takes {counts[forced - 1]:,} leaves; raise --leaves")
    splits = np.zeros(len(urges), bool)
    splits[order[: max(np.searchsorted(counts, wanted, "right"), forced)]] = True
    states, present, start = [], np.ones(1, bool), 0
    for used, _, _, opened in levels:
        split = splits[start : start + len(used)]
        states.append(np.where(split, SPLIT, np.where(used, LEAF, UNUSED))[present])
        present, start = np.repeat(split[opened], 4), start + len(used)
    tree = Quadtree(width, height, np.concatenate(states).astype(np.uint8), np.zeros((0, 0)))
    squares, values = tree.squares(LEAF), to_floats(texels, True)
    shares = [np.ascontiguousarray(share) for share in np.array_split(squares, 4 * THREADS)]
    means = np.concatenate(parallel_map(lambda share: _means(values, owners, share), shares))
    return Quadtree(width, height, tree.states, from_floats(means, True, texels.dtype))


def _explore(
    picture: np.ndarray, owners: np.ndarray, weights: np.ndarray, shift: int, leaves: int, by_histogram: bool
) -> list[tuple[np.ndarray, ...]]:
    """Every node that might be in the tree. For each level: used, urge to split, leaves gained by that, opened."""
    side, corners, cap = _root_side(*owners.shape), np.zeros((1, 2), np.int32), np.full(1, np.inf)
    levels: list[tuple[np.ndarray, ...]] = []
    while len(corners):
        measure = partial(_measure, picture, owners, weights, shift, side, by_histogram)
        urge, quadrants = np.concatenate(parallel_map(measure, np.array_split(corners, 4 * THREADS))).T
        urge, gain = np.minimum(urge, cap), np.maximum(quadrants - 1, 0).astype(np.int64)
        urges, gains = (np.concatenate([*(level[i] for level in levels), own]) for i, own in ((1, urge), (2, gain)))
        order = np.argsort(-urges)
        last = np.searchsorted(np.cumsum(gains[order]), leaves)
        opened = (urge >= (urges[order[last]] if last < len(order) else 0)) & (urge > 0)
        levels.append((quadrants > 0, urge, gain, opened))
        side //= 2
        corners, cap = _children(corners[opened], side), np.repeat(urge[opened], 4)
    return levels


def _root_side(width: int, height: int) -> int:
    return 1 << (int(max(width, height)) - 1).bit_length()


def _children(corners: np.ndarray, side: int) -> np.ndarray:
    return (corners[:, None] + _QUADRANTS * np.int32(side)).reshape(-1, 2)


@kernel
def _measure(
    picture: np.ndarray,
    owners: np.ndarray,
    weights: np.ndarray,
    shift: int,
    side: int,
    by_histogram: bool,
    corners: np.ndarray,
) -> np.ndarray:
    """For each node, its urge to split (infinite if it holds two charts) and how many of its quadrants are used."""
    height, width, channels = picture.shape
    out, half = np.zeros((len(corners), 2)), max(side // 2, 1)
    counts, totals = np.zeros((4, 4 * _BINS)), np.zeros(4)
    green, blue, alpha = min(1, channels - 1), min(2, channels - 1), channels - 1
    alpha_share = 1 if channels == 4 else 0
    for node in range(len(corners)):
        lowest, highest = 1 << 30, 0
        total = reds = greens = blues = alphas = squares = 0.0
        if by_histogram:
            counts.fill(0)
            totals.fill(0)
        for quadrant in range(4 if side > 1 else 1):
            left, top = corners[node, 0] + quadrant % 2 * half, corners[node, 1] + quadrant // 2 * half
            used = 0
            for y in range(top, min(top + half, height)):
                for x in range(left, min(left + half, width)):
                    owner = owners[y, x]
                    if owner:
                        used, lowest, highest = 1, min(lowest, abs(owner)), max(highest, abs(owner))
                    if owner <= 0:
                        continue
                    if by_histogram:
                        totals[quadrant] += 1
                        total += 1
                        for c in range(channels):
                            counts[quadrant, c * _BINS + picture[y, x, c] * _BINS // 256] += 1
                        continue
                    weight = weights[y >> shift, x >> shift] + 1e-6
                    r, g, b = np.int64(picture[y, x, 0]), np.int64(picture[y, x, green]), np.int64(picture[y, x, blue])
                    a = picture[y, x, alpha] * alpha_share
                    total, squares = total + weight, squares + weight * (r * r + g * g + b * b + a * a)
                    reds, greens = reds + weight * r, greens + weight * g
                    blues, alphas = blues + weight * b, alphas + weight * a
            out[node, 1] += used
        if highest > lowest:
            out[node, 0] = np.inf
        elif side > 1 and total > 0 and by_histogram:
            for column in range(channels * _BINS):
                share = (counts[0, column] + counts[1, column] + counts[2, column] + counts[3, column]) / total
                for quadrant in range(4):
                    out[node, 0] += abs(counts[quadrant, column] - share * totals[quadrant])
            out[node, 0] += 1e-3 * total  # a leaf within one bin may still split, but last
        elif side > 1 and total > 0:
            error = squares - (reds * reds + greens * greens + blues * blues + alphas * alphas) / total
            out[node, 0] = error if error > 1e-11 * squares else 0.0
    return out


@kernel
def _means(values: np.ndarray, owners: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Each square's mean over its used texels. Colour counts as far as it is opaque."""
    height, width, channels = values.shape
    out = np.zeros((len(squares), channels))
    for leaf in range(len(squares)):
        left, top, side = squares[leaf, 0], squares[leaf, 1], squares[leaf, 2]
        total = opaque = 0.0
        for y in range(top, min(top + side, height)):
            for x in range(left, min(left + side, width)):
                weight = 1.0 if owners[y, x] > 0 else 1e-9 if owners[y, x] else 0.0
                seen = weight * max(values[y, x, 3], 1e-3) if channels == 4 else weight
                total, opaque = total + weight, opaque + seen
                for c in range(channels):
                    out[leaf, c] += (seen if c < 3 else weight) * values[y, x, c]
        for c in range(channels):
            out[leaf, c] /= opaque if c < 3 else total
    return out


@kernel
def _fill(image: np.ndarray, corners: np.ndarray, side: int, colours: np.ndarray) -> None:
    height, width, channels = image.shape
    for node in range(len(corners)):
        for y in range(corners[node, 1], min(corners[node, 1] + side, height)):
            for x in range(corners[node, 0], min(corners[node, 0] + side, width)):
                for c in range(channels):
                    image[y, x, c] = colours[node, c]


@kernel
def _outline(picture: np.ndarray, squares: np.ndarray) -> None:
    height, width, _ = picture.shape
    for leaf in range(len(squares)):
        left, top, side = squares[leaf, 0], squares[leaf, 1], squares[leaf, 2]
        for step in range(side if side > 1 else 0):
            for c in range(3):
                if left + step < width:
                    picture[top, left + step, c] //= 2
                if step and top + step < height:
                    picture[top + step, left, c] //= 2
