"""A texture as a quadtree whose leaves each have one colour (FaceMap, supplement A.4)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.kernels import THREADS, kernel, parallel_map
from facemap_core.image.texels import from_floats, level_table, with_depth
from facemap_core.texturing.charts import chart_numbers
from facemap_core.texturing.coverage import paint
from facemap_core.texturing.splitting import Splitting
from facemap_core.texturing.weights import weight_map

UNUSED, LEAF, SPLIT = range(3)
_QUADRANTS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], np.int32)
_WEIGHT_CELLS = 512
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
    owners = paint(paint(np.zeros((height, width), np.int32), uvs, -chart, 1.0), uvs, chart)
    root = _root_side(width, height)
    cells = min(root, _WEIGHT_CELLS)
    weights = weight_map(uvs, worth / worth.mean(), max(width * cells // root, 1), max(height * cells // root, 1))
    weights = np.pad(weights, [(0, cells - side) for side in weights.shape], "edge")
    splitting = Splitting(with_depth(texels, True, np.uint8), owners, weights, root // cells)
    wanted = leaves or max(np.count_nonzero(owners) // _TEXELS_PER_LEAF, 1)
    levels = _explore(splitting, root, wanted, by_histogram)
    urges, gains = np.concatenate([one.urges for one in levels]), np.concatenate([one.gains for one in levels])
    order = np.argsort(-urges, kind="stable")  # a parent comes before its children
    counts, forced = 1 + np.cumsum(gains[order]), np.count_nonzero(np.isinf(urges))
    if leaves and forced and counts[forced - 1] > leaves:
        raise InputError(f"keeping its UV islands apart takes {counts[forced - 1]:,} leaves; raise --leaves")
    splits = np.zeros(len(urges), bool)
    splits[order[: max(int(np.searchsorted(counts, wanted, "right")), forced)]] = True
    states, present = [], np.ones(1, bool)
    for level, split in zip(levels, np.split(splits, np.cumsum([len(one.opened) for one in levels])), strict=False):
        state = np.where(level.used, LEAF, UNUSED).astype(np.uint8)
        state[level.opened[split]] = SPLIT
        states.append(state[present])
        present = np.repeat(split, 4)
    tree = Quadtree(width, height, np.concatenate(states), np.zeros((0, 0)))
    return replace(tree, colours=_mean_colours(texels, owners, tree.squares(LEAF)))


class _Level(NamedTuple):
    used: np.ndarray  # for each node
    opened: np.ndarray  # the nodes whose children make up the next level
    urges: np.ndarray  # of those
    gains: np.ndarray  # how many leaves splitting each of those adds


def _explore(splitting: Splitting, side: int, leaves: int, by_histogram: bool) -> list[_Level]:
    """Every node that might be in a tree of `leaves`."""
    corners, levels = np.zeros((1, 2), np.int32), []
    urges, used = splitting.urges(corners, side, by_histogram)
    rivals = np.zeros(0)  # the urge of each leaf that the levels above could add
    while len(corners):
        least = np.partition(rivals, -leaves)[-leaves] if len(rivals) >= leaves else 0
        opened = np.flatnonzero((urges >= least) & (urges > 0) & (side > 1))
        side //= 2
        corners = _children(corners[opened], side)
        below, used_below = splitting.urges(corners, max(side, 1), by_histogram)
        levels.append(_Level(used, opened, urges[opened], used_below.reshape(-1, 4).sum(axis=1) - 1))
        rivals = np.r_[rivals[rivals >= least], np.repeat(levels[-1].urges, levels[-1].gains)]
        urges, used = np.minimum(below, np.repeat(urges[opened], 4)), used_below
    return levels


def _mean_colours(texels: np.ndarray, owners: np.ndarray, squares: np.ndarray) -> np.ndarray:
    is_float = texels.dtype.kind == "f"
    values = texels.astype(np.float32, copy=False) if is_float else texels
    table = np.zeros((0, 0), np.float32) if is_float else level_table(texels, True)
    means = parallel_map(partial(_means, values, table, owners), np.array_split(squares, 4 * THREADS))
    return from_floats(np.concatenate(means), True, texels.dtype)


def _root_side(width: int, height: int) -> int:
    return 1 << (int(max(width, height)) - 1).bit_length()


def _children(corners: np.ndarray, side: int) -> np.ndarray:
    return (corners[:, None] + _QUADRANTS * np.int32(side)).reshape(-1, 2)


@kernel
def _means(values: np.ndarray, table: np.ndarray, owners: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Each square's mean over its used texels, put through `table` unless it is empty. Clear texels count little."""
    height, width, channels = values.shape
    out, texel = np.zeros((len(squares), channels), np.float32), np.zeros(channels)
    sums = np.zeros(channels)
    for leaf in range(len(squares)):
        left, top, side = squares[leaf, 0], squares[leaf, 1], squares[leaf, 2]
        total = opaque = 0.0
        sums.fill(0)
        for y in range(top, min(top + side, height)):
            for x in range(left, min(left + side, width)):
                for c in range(channels):
                    texel[c] = table[int(values[y, x, c]), c] if len(table) else values[y, x, c]
                weight = 1.0 if owners[y, x] > 0 else 1e-9 if owners[y, x] else 0.0
                seen = weight * max(texel[3], 1e-3) if channels == 4 else weight
                total, opaque = total + weight, opaque + seen
                for c in range(channels):
                    sums[c] += (seen if c < 3 else weight) * texel[c]
        for c in range(channels):
            out[leaf, c] = sums[c] / (opaque if c < 3 else total)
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
