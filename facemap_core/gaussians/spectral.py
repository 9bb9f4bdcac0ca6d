"""A baseline that knows nothing of faces: spectral saliency, after Song, Liu, Martin and Rosin (2014).

What is salient is what makes the Laplacian's log spectrum irregular, compared across scales. The paper works on a
simplified mesh; this works on a neighbour graph of evenly spread points, so that it serves captures too.
"""

from __future__ import annotations

import numpy as np

from facemap_core.gaussians.clusters import nearest

NODES = 800
_NEIGHBOURS, _WINDOW = 7, 9
_SCALES = (0.0, 0.5, 0.7, 0.9, 1.1, 1.3)  # of the smoothing, in node spacings
_FLOOR = 0.1


def spectral_saliency(nodes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """From 0.1 to 1 at `points`, given about NODES `nodes` that cover the same surface evenly."""
    nodes = nodes.astype(float)
    squares = _squared_distances(nodes)
    near = nearest(nodes, nodes, _NEIGHBOURS)
    linked = np.zeros(squares.shape, bool)
    linked[np.arange(len(nodes))[:, None], near] = True
    linked = (linked | linked.T) & ~np.eye(len(nodes), dtype=bool)
    spacing = np.median(squares[linked]) if len(nodes) > _WINDOW else 0
    if not spacing > 0:
        return np.ones(len(points), np.float32)

    def smoothed(values: np.ndarray, scale: float) -> np.ndarray:
        weights = np.exp(-squares / (2 * spacing * scale**2 + 1e-9 * spacing))
        return weights / weights.sum(axis=1, keepdims=True) @ values

    maps = [_at_one_scale(smoothed(nodes, scale) / np.sqrt(spacing), linked) for scale in _SCALES]
    values = np.log(smoothed(np.abs(np.diff(maps, axis=0)).sum(axis=0), 1.0) + 1e-12)
    low, high = np.quantile(values, [0.02, 0.98])
    values = _FLOOR + (1 - _FLOOR) * np.clip((values - low) / (high - low + 1e-12), 0, 1)
    return values[nearest(nodes, points, 3)].mean(axis=1).astype(np.float32)


def _at_one_scale(nodes: np.ndarray, linked: np.ndarray) -> np.ndarray:
    weights = linked / (_squared_distances(nodes) + 1e-2)
    weights /= weights.sum(axis=1).mean()
    spectrum, basis = np.linalg.eigh(np.diag(weights.sum(axis=1)) - weights)
    logs = np.log(np.maximum(spectrum, 1e-3))
    usual = np.convolve(np.pad(logs, _WINDOW // 2, "edge"), np.full(_WINDOW, 1 / _WINDOW), "valid")
    return ((basis * np.exp(np.abs(logs - usual))) @ basis.T * weights).sum(axis=1)


def _squared_distances(points: np.ndarray) -> np.ndarray:
    return ((points[:, None] - points) ** 2).sum(axis=-1)
