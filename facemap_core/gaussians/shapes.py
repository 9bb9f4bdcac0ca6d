"""Between a splat's scales and rotation, and its covariance."""

from __future__ import annotations

import numpy as np

from facemap_core.gaussians.clusters import group_means
from facemap_core.mesh.gaussians import Gaussians

MOST_OPAQUE = 0.99  # renderers disagree above this
ROWS, COLUMNS = (0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)  # the six numbers of a symmetric matrix
_UNPACKED = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])


def along_axes(rotations: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(N, 6) symmetric matrices with the eigenvalues `values` (N, 3) along each quaternion's axes."""
    from scipy.spatial.transform import Rotation

    axes = np.ascontiguousarray(Rotation.from_quat(rotations[:, [1, 2, 3, 0]]).as_matrix().T, np.float32)
    stretched = axes * values.T[:, None]
    return np.column_stack([(stretched[:, r] * axes[:, c]).sum(axis=0) for r, c in zip(ROWS, COLUMNS, strict=True)])


def group_spreads(
    points: np.ndarray, weights: np.ndarray, groups: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's mean (N, 3) and covariance (N, 6)."""
    means = group_means(points, weights, groups, count)
    offsets = points - means.astype(np.float32).take(groups, axis=0)
    return means, group_means(offsets.take(ROWS, axis=1) * offsets.take(COLUMNS, axis=1), weights, groups, count)


def scales_and_rotations(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scales (N, 3), smallest first, and quaternions (N, 4) from covariances (N, 6)."""
    from scipy.spatial.transform import Rotation

    variances, axes = np.linalg.eigh(covariances[:, _UNPACKED])
    axes[:, :, 0] = np.cross(axes[:, :, 1], axes[:, :, 2])
    return np.sqrt(np.maximum(variances, 1e-30)), Rotation.from_matrix(axes).as_quat()[:, [3, 0, 1, 2]]


def splats_from(
    means: np.ndarray, scales: np.ndarray, rotations: np.ndarray, opacities: np.ndarray, harmonics: np.ndarray
) -> Gaussians:
    opacities = np.clip(opacities, 1e-3, MOST_OPAQUE)
    return Gaussians.of(means, np.log(scales), rotations, np.log(opacities / (1 - opacities)), harmonics)
