"""A cloud of 3D Gaussian splats."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.mesh.types import FARTHEST, is_sane

MOST_SPLATS = 20_000_000
DC = 0.28209479177387814  # the constant spherical harmonic: sRGB = 0.5 + DC * coefficient

# The columns of the table.
POSITION, SCALE, ROTATION, OPACITY, HARMONICS = slice(0, 3), slice(3, 6), slice(6, 10), 10, slice(11, None)
BASE_COLOUR = slice(11, 14)

HALF_TURN = np.array([1, -1, -1], np.float32)  # about X

_TERMS = (1, 4, 9, 16)
_HALF_TURN_SIGNS = np.array([1, -1, -1, 1, -1, 1, 1, -1, 1, -1, 1, -1, -1, 1, -1, 1], np.float32)


@dataclass(frozen=True, eq=False)
class Gaussians:
    """One row per splat, with the numbers as a 3DGS PLY stores them. The properties are views of the table."""

    table: np.ndarray  # (N, 11 + 3K) float32
    files: tuple[Path, ...] = ()  # what it was read from

    @classmethod
    def of(
        cls,
        positions: np.ndarray,  # (N, 3)
        log_scales: np.ndarray,  # (N, 3)
        rotations: np.ndarray,  # (N, 4) quaternions, w first
        logits: np.ndarray,  # (N,) of the opacity
        harmonics: np.ndarray,  # (N, K, 3) with K = 1, 4, 9 or 16
    ) -> Gaussians:
        colours = np.reshape(harmonics, (len(harmonics), -1 if len(harmonics) else 3))
        parts = positions, log_scales, rotations, np.reshape(logits, (-1, 1)), colours
        return cls(np.concatenate(parts, axis=1, dtype=np.float32))

    def __post_init__(self) -> None:
        object.__setattr__(self, "table", np.require(self.table, np.float32, ["C", "W", "E"]))
        if self.table.ndim != 2 or (self.table.shape[1] - 11) / 3 not in _TERMS:
            raise InputError("the splats' colours are not spherical harmonics of degree 0 to 3; export them again")
        check_splat_count(len(self.table))
        if not is_sane(self.table):
            broken = (~(np.abs(self.table) < FARTHEST)).any(axis=1).sum()
            raise InputError(
                f"NaN or infinite values in {broken:,} of {len(self):,} splats; "
                "remove those, for instance with `splat-transform --filter-nan`"
            )

    def __len__(self) -> int:
        return len(self.table)

    @property
    def positions(self) -> np.ndarray:
        return self.table[:, POSITION]

    @property
    def log_scales(self) -> np.ndarray:
        return self.table[:, SCALE]

    @property
    def rotations(self) -> np.ndarray:
        return self.table[:, ROTATION]

    @property
    def logits(self) -> np.ndarray:
        return self.table[:, OPACITY]

    @property
    def harmonics(self) -> np.ndarray:
        return self.table[:, HARMONICS].reshape(len(self), -1, 3)

    @property
    def degree(self) -> int:
        return _TERMS.index(self.harmonics.shape[1])

    @property
    def opacities(self) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh(self.logits / 2)

    @property
    def colours(self) -> np.ndarray:
        """sRGB, averaged over all directions."""
        return 0.5 + DC * self.table[:, BASE_COLOUR]

    @cached_property
    def sphere(self) -> tuple[np.ndarray, float]:
        """Centre and radius of the subject. Distant floaters are left outside."""
        points = self.positions[:: 1 + len(self) // 50_000].astype(float)
        distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
        core = points[distances <= (np.quantile(distances, [0.5, 0.9]) * (6, 2)).max()]
        centre = (core.min(axis=0) + core.max(axis=0)) / 2
        typical_size = np.exp(np.median(self.log_scales.max(axis=1)).clip(-40, 40))
        return centre, float(np.linalg.norm(core - centre, axis=1).max() + 2 * typical_size)

    def tidied(self) -> Gaussians:
        """With neighbours in space near each other in memory, which draws a large cloud several times faster."""
        centre, radius = self.sphere
        cells = ((self.positions - centre.astype(np.float32)) * (20 / radius) + 20).clip(0, 39).astype(np.uint16)
        order = np.argsort(cells @ np.array([1600, 40, 1], np.uint16), kind="stable")
        return replace(self, table=self.table.take(order, axis=0))

    def plain(self) -> Gaussians:
        """With one colour from all sides."""
        return replace(self, table=self.table[:, : BASE_COLOUR.stop])

    def painted(self, colours: np.ndarray) -> Gaussians:
        """The same shapes in plain sRGB `colours`, (N, 3)."""
        return replace(self, table=np.hstack([self.table[:, : HARMONICS.start], (colours - 0.5) / DC]))

    def moved(self, scale: float, offset: np.ndarray) -> Gaussians:
        """Scaled about the origin, then shifted."""
        table = self.table.copy()
        table[:, POSITION] = self.positions.astype(float) * scale + offset
        table[:, SCALE] += np.log(scale)
        return replace(self, table=table)

    def flipped(self) -> Gaussians:
        """After half a turn about X: from Y up, as in glTF and SPZ, to Y down, as in a 3DGS PLY, or back."""
        w, x, y, z = self.rotations.T
        harmonics = self.harmonics * _HALF_TURN_SIGNS[: self.harmonics.shape[1], None]
        positions, rotations = self.positions * HALF_TURN, np.column_stack([-x, w, -z, y])
        return replace(Gaussians.of(positions, self.log_scales, rotations, self.logits, harmonics), files=self.files)


def check_splat_count(count: int) -> None:
    if count < 1:
        raise InputError("it holds no splats; export it again")
    if count > MOST_SPLATS:
        raise InputError(f"{count:,} splats are past the limit of {MOST_SPLATS:,}; crop the capture")
