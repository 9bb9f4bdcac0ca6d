"""Dividing weighted points into exactly N compact groups: the worst is split until there are N, then all relax."""

from __future__ import annotations

import heapq

import numpy as np

from facemap_core.base.kernels import helper, kernel, over_range

_NEIGHBOURS, _ROUNDS = 8, 3
_SAMPLED = 96  # a group's spread is judged from about this many of its points

# A row of the working table: weight, density, then features, of which the first three are the position.
_WEIGHT, _DENSITY, _FEATURES = 0, 1, 2


def cluster(
    lengths: np.ndarray, traits: np.ndarray, densities: np.ndarray, weights: np.ndarray, count: int, adapt: bool = True
) -> np.ndarray:
    """Each point's group, from 0 to `count` - 1, with no group empty. Near groups have near numbers.

    `lengths` (M, L) start with the position. They are measured against the spacing that `densities`, in groups per unit
    area, ask for. `traits` (M, T), such as colours, are compared as they are. They shape the groups, and with `adapt`
    they also draw more groups to where they vary.
    """
    table = np.column_stack([weights, densities, lengths, traits]).astype(np.float32)
    scaled = _FEATURES + lengths.shape[1]
    order, firsts = _split(table, count, scaled, table.shape[1] if adapt else scaled)
    table, groups = table.take(order, axis=0), np.cumsum(firsts, dtype=np.int32)
    for _ in range(_ROUNDS if count > 1 else 0):
        groups = _relax(table, groups, count, scaled)
    labels = np.empty_like(groups)
    labels[order] = groups
    return labels


def group_means(values: np.ndarray, weights: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """(count, C) weighted means of `values` (M, C)."""
    arrays = np.ascontiguousarray(values, np.float32), np.ascontiguousarray(weights, np.float32)
    return _group_means(*arrays, np.ascontiguousarray(groups, np.int32), count)


def nearest(points: np.ndarray, queries: np.ndarray, count: int) -> np.ndarray:
    """(Q, count) rows of `points`, nearest first; fewer columns if there are fewer points."""
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False).query(queries, range(1, min(count, len(points)) + 1), workers=-1)[1]


def _relax(table: np.ndarray, groups: np.ndarray, count: int, scaled: int) -> np.ndarray:
    """One step of Lloyd's algorithm, among neighbouring groups."""
    centres = group_means(table, table[:, _WEIGHT], groups, count)
    places = centres[:, _FEATURES : _FEATURES + 3]
    moved = np.empty_like(groups)
    candidates = nearest(places, places, _NEIGHBOURS)
    over_range(_reassign, len(table), table, groups, centres.astype(np.float32), candidates, scaled, moved)
    while (emptied := np.bincount(moved, minlength=count) == 0).any():
        moved = np.where(emptied[groups], groups, moved)
    return moved


@kernel
def _group_means(values: np.ndarray, weights: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    sums, totals = np.zeros((count, values.shape[1])), np.zeros(count)
    for i in range(len(values)):
        weight, out = weights[i] + 1e-30, sums[groups[i]]
        totals[groups[i]] += weight
        for c in range(values.shape[1]):
            out[c] += weight * values[i, c]
    for group in range(count):
        for c in range(values.shape[1]):
            sums[group, c] /= totals[group]
    return sums


@kernel
def _reassign(
    start: int,
    stop: int,
    table: np.ndarray,
    groups: np.ndarray,
    centres: np.ndarray,
    candidates: np.ndarray,
    scaled: int,
    out: np.ndarray,
) -> None:
    for i in range(start, stop):
        point, least, out[i] = table[i], np.inf, groups[i]
        for k in range(candidates.shape[1]):
            centre, distance = centres[candidates[groups[i], k]], np.float32(0)
            for c in range(np.uint32(_FEATURES), np.uint32(scaled)):
                distance += (point[c] - centre[c]) * (point[c] - centre[c])
            distance *= point[_DENSITY]
            if distance >= least:
                continue
            for c in range(np.uint32(scaled), np.uint32(len(point))):
                distance += (point[c] - centre[c]) * (point[c] - centre[c])
            if distance < least:
                least, out[i] = distance, candidates[groups[i], k]


@helper
def _best_cut(
    table: np.ndarray, members: np.ndarray, scaled: int, work: np.ndarray, spread: np.ndarray, cut: np.ndarray
) -> float:
    """Put in `cut` the plane through the mean, square to the main axis of the features. Give the error it removes."""
    mean, offset, axis = work[0], work[1], work[2]
    width, stride, total, taken = len(mean), 1 + len(members) // _SAMPLED, 1e-300, 0
    mean[:] = 0
    spread[:] = 0
    for m in range(0, len(members), stride):
        point, taken = table[members[m]], taken + 1
        total += point[_WEIGHT]
        for c in range(width):
            mean[c] += np.float64(point[_WEIGHT]) * point[c]
    for c in range(width):
        mean[c] /= total
    unit = np.sqrt(mean[_DENSITY])
    for m in range(0, len(members), stride):
        point = table[members[m]]
        for c in range(_FEATURES, width):
            offset[c] = (point[c] - mean[c]) * (unit if c < scaled else 1.0)
        for c in range(_FEATURES, width):
            weighted, line = offset[c] * point[_WEIGHT] / total, spread[c]
            for k in range(width):
                line[k] += weighted * offset[k]
    widest, variance = _FEATURES, 0.0
    for c in range(_FEATURES, width):
        widest = c if spread[c, c] > spread[widest, widest] else widest
    for c in range(width):
        axis[c] = c == widest
    for _ in range(5):
        variance = 1e-300
        for c in range(_FEATURES, width):
            offset[c] = 0
            for k in range(_FEATURES, width):
                offset[c] += spread[c, k] * axis[k]
            variance += offset[c] * offset[c]
        variance = np.sqrt(variance)
        for c in range(_FEATURES, width):
            axis[c] = offset[c] / variance
    # The cut is made in lengths alone: halves that differed only in their traits would be drawn on top of each other.
    cut[0] = 0
    for c in range(_FEATURES, scaled):
        cut[c] = axis[c]
        cut[0] += axis[c] * mean[c]
    return variance * total * len(members) / taken if len(members) > 1 else -1.0


@kernel
def _split(table: np.ndarray, count: int, scaled: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """An order of the points in which each group is one run, and where in it a new group starts."""
    order, ends = np.arange(len(table)).astype(np.int32), np.full(count, len(table))
    starts, cuts = np.zeros(count, np.int64), np.zeros((count, scaled))
    work, spread = np.zeros((3, width)), np.zeros((width, width))
    queue, group = [(np.inf, 0)], 0
    for new in range(1, count):
        for half in range(min(new, 2)):  # the two that the last cut made
            one = new - 1 if half else group
            gain = _best_cut(table, order[starts[one] : ends[one]], scaled, work, spread, cuts[one])
            heapq.heappush(queue, (-gain, one))
        group = heapq.heappop(queue)[1]
        middle, cut = starts[group], cuts[group]
        for m in range(starts[group], ends[group]):
            member, side = order[m], -cut[0]
            for c in range(np.uint32(_FEATURES), np.uint32(scaled)):
                side += cut[c] * table[member, c]
            order[m], order[middle] = order[middle], member
            middle += side < 0
        if middle == starts[group] or middle == ends[group]:
            middle = (starts[group] + ends[group]) // 2
        starts[new], ends[new], ends[group] = middle, ends[group], middle
    firsts = np.zeros(len(table), np.bool_)
    for group in range(1, count):
        firsts[starts[group]] = True
    return order, firsts
