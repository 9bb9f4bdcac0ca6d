"""Keeping an attribute continuous across seams that belong to other attributes.

A UV seam parts two wedges that have the same normal, and a hard edge two that have the same UV. Each wedge is fitted
alone, so without a tie the one would become a crease and the other a tear in the texture.
"""

from __future__ import annotations

import numpy as np

from facemap_core.base.kernels import kernel
from facemap_core.mesh.geometry import components
from facemap_core.mesh.weld import unique_rows
from facemap_core.remesh.fabric import Fabric

SAME_VALUE = 1e-5
SAME_NORMAL = 5e-3


class Ties:
    def __init__(self, source: Fabric, small: Fabric, owners: np.ndarray) -> None:
        self.source, self.points = source, small.wedge_points
        split = np.flatnonzero((np.bincount(source.wedge_points)[source.wedge_points] > 1) & (owners >= 0))
        split = split[np.argsort(source.wedge_points[split], kind="stable")]
        pairs = np.concatenate([np.column_stack([split[:-gap], split[gap:]]) for gap in range(1, 6)])
        points, became = source.wedge_points[pairs], small.wedge_points[owners[pairs]]
        self.pairs = pairs[(points[:, 0] == points[:, 1]) & (became[:, 0] == became[:, 1])]  # of the source's wedges
        self.owners = np.sort(owners[self.pairs], axis=1)

    def labels(self, values: np.ndarray, slack: float = SAME_VALUE) -> np.ndarray:
        """For each small wedge, the lowest that it is tied to. `values` (N, 2, K) are the source's, at `pairs`."""
        first, group = unique_rows(self.owners)
        votes = np.bincount(group, np.where((np.abs(values[:, 0] - values[:, 1]) <= slack).all(axis=1), 1, -1))
        return components(len(self.points), *self.owners[first[votes > 0]].T)

    def normals(self) -> np.ndarray:
        """Wedges far from any hard edge are tied too when they meet only because an island between them has gone."""
        normals = self.source.values[self.pairs, :3]
        soft = np.ones(len(self.points), bool)
        soft[self.owners[(np.abs(normals[:, 0] - normals[:, 1]) > SAME_NORMAL).any(axis=1)]] = False
        wedges, smooth = np.arange(len(soft)), np.flatnonzero(soft)
        first, group = unique_rows(self.points[smooth])
        return components(
            len(soft), np.r_[wedges, smooth], np.r_[self.labels(normals, SAME_NORMAL), smooth[first[group]]]
        )


def tied(values: np.ndarray, labels: np.ndarray, masses: np.ndarray | None = None) -> np.ndarray:
    """Each row replaced by the mean of those with its label, which is the number of one of them."""
    followers = np.flatnonzero(labels != np.arange(len(labels)))
    weights = np.ones((len(values), 1)) if masses is None else masses[:, None].astype(float)
    sums = np.hstack([values * weights, weights])
    np.add.at(sums, labels[followers], sums[followers])
    return (sums[:, :-1] / sums[:, -1:])[labels].astype(values.dtype)


@kernel
def first_alike(points: np.ndarray, table: np.ndarray, slack: np.ndarray, point_count: int) -> np.ndarray:
    """For each row, the first one on the same point whose columns are all within `slack`."""
    latest, earlier = np.full(point_count, -1, np.int32), np.empty(len(points), np.int32)
    first = np.empty(len(points), np.int32)
    for item in range(len(points)):
        other = latest[points[item]]
        while other >= 0:
            column = 0
            while column < len(slack) and abs(table[item, column] - table[other, column]) <= slack[column]:
                column += 1
            if column == len(slack):
                break
            other = earlier[other]
        if other < 0:
            earlier[item], latest[points[item]], other = latest[points[item]], item, item
        first[item] = other
    return first
