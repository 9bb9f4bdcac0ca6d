"""Splats as flat cards, which any mesh program can show and move, and back again."""

from __future__ import annotations

import numpy as np
from scipy.spatial.transform import Rotation

from facemap_core.gaussians.shapes import COLUMNS, ROWS, scales_and_rotations
from facemap_core.mesh.gaussians import Gaussians
from facemap_core.mesh.geometry import unit
from facemap_core.render.splat_kernels import harmonic_basis


def to_cards(splats: Gaussians) -> tuple[np.ndarray, np.ndarray]:
    """Each splat's two longest half axes (N, 2, 3), and the third one's length as a share of theirs (N,)."""
    order = np.argsort(splats.log_scales, axis=1)
    scales = np.exp(np.take_along_axis(splats.log_scales.astype(float), order, axis=1))
    axes = np.take_along_axis(Rotation.from_quat(splats.rotations[:, [1, 2, 3, 0]]).as_matrix(), order[:, None], axis=2)
    return (axes * scales[:, None]).transpose(0, 2, 1)[:, 1:], scales[:, 0] / np.linalg.norm(scales[:, 1:], axis=1)


def from_cards(
    centres: np.ndarray,
    spans: np.ndarray,
    thickness: np.ndarray,
    logits: np.ndarray,
    harmonics: np.ndarray,
    first_centres: np.ndarray,
) -> Gaussians:
    """The reverse of `to_cards`. Colours that depend on the view turn as the cloud has since `first_centres`."""
    spans = spans.astype(float)
    third = unit(np.cross(spans[:, 0], spans[:, 1])) * (thickness * np.linalg.norm(spans, axis=(1, 2)))[:, None]
    axes = np.concatenate([spans, third[:, None]], axis=1)
    scales, rotations = scales_and_rotations((axes[..., ROWS] * axes[..., COLUMNS]).sum(axis=1))
    if harmonics.shape[1] > 1 and len(centres) > 3:
        before, after = (points - points.mean(axis=0, dtype=float) for points in (first_centres, centres))
        left, _, right = np.linalg.svd(before.T @ after)
        directions = np.random.default_rng(0).normal(size=(64, 3))
        old, new = (harmonic_basis(d)[:, : harmonics.shape[1]] for d in (directions, directions @ left @ right))
        harmonics = np.linalg.lstsq(new, old, rcond=None)[0].astype(np.float32) @ harmonics
    return Gaussians.of(centres, np.log(scales), rotations, logits, harmonics)
