"""The decimator as a whole: meshes and their importance in, levels of detail out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.progress import Progress, silent, span
from facemap_core.mesh.normals import with_flat_normals
from facemap_core.mesh.types import Mesh
from facemap_core.remesh.fabric import EXPOSURE, LOCKED, WEIGHT
from facemap_core.remesh.keys import fit_keys
from facemap_core.remesh.level import KeyChanges, Level
from facemap_core.remesh.reduce import fit_level, reduce
from facemap_core.remesh.seal import Shot, seal
from facemap_core.remesh.unweave import unweave
from facemap_core.remesh.weave import Piece, weave

_FIRST_STEP, _LAST_STEP = 0.35, 0.04  # shares of the triangles
_ATTEMPTS = 6
_DEVIATION_PARALLAX = 6.0
FULLNESS = 0.98  # the least share of a budget that a result uses


@dataclass(frozen=True, kw_only=True)
class Settings:
    feature_size: float | None = None  # the length that shape keys are measured against; None ignores motion
    refit: bool = True
    lock_borders: bool = False
    max_bones: int = 0
    mirror: np.ndarray | None = None  # from symmetry.mirror_frame
    shots: Sequence[Shot] = ()  # where hidden things must stay hidden


class Decimator:
    """Each level is made from the one before, so ask for them from large to small."""

    def __init__(self, pieces: list[Piece], settings: Settings) -> None:
        self.pieces, self.settings = pieces, settings
        self.whole = weave(pieces, settings.feature_size, settings.lock_borders, settings.mirror)
        self.fold = None
        if settings.mirror is not None:
            from facemap_core.remesh.symmetry import Fold

            self.fold = Fold.of(self.whole)
        self.worked = self.fold.half if self.fold else self.whole
        self.level = Level.full(self.worked)

    @property
    def count(self) -> int:
        return self.worked.tally.count(self.level.fabric)

    def to_budget(self, budget: int, progress: Progress = silent) -> list[Mesh]:
        least = math.ceil(FULLNESS * budget)
        if self.count < least:
            raise InputError(f"it has only {self.count:,} triangles that are not degenerate; ask for fewer than that")
        self.level = reduce(self.worked, self.level, budget, least, self.settings.refit, span(progress, 0, 0.7))
        if self.count > budget:
            raise InputError(self._why_not(budget))
        return self._meshes(*self._finished(self._unfolded(self.level, self.settings.refit), span(progress, 0.7, 1)))

    def to_deviation(self, distance: float, progress: Progress = silent) -> list[Mesh]:
        """Step down while the surface stays within `distance`. Where it strays, raise the importance and try again."""
        from facemap_core.remesh.deviation import strays

        limit = distance * float(np.linalg.norm(self.whole.to_fabric[0, :3]))
        watched = np.concatenate([piece.watched for piece in self.pieces])
        self.level = reduce(self.worked, self.level, self.count, 1, fit=False)
        small = self.level.fabric
        # The limit holds on all that can be seen, however little of it shows.
        weights, exposure = small.gains[:, WEIGHT], small.gains[:, EXPOSURE]
        weights[:] = np.maximum(weights / np.quantile(weights, 0.6), np.maximum(exposure, 0.01))
        self.level = replace(self.level, fabric=small._replace(parallax=_DEVIATION_PARALLAX))
        best, step = self._unfolded(self.level, fit=False), _FIRST_STEP
        while step > _LAST_STEP and (most := int(self.count * (1 - step))) > 0:
            progress("Looking for the fewest triangles", 0.9 * math.log(_FIRST_STEP / step, _FIRST_STEP / _LAST_STEP))
            before = self.count
            for _ in range(_ATTEMPTS):
                trial = reduce(self.worked, self.level, most, 1, fit=False)
                whole = self._unfolded(trial, fit=False)
                near = strays(self.whole, whole, watched, limit)
                if not near.any():
                    self.level, best = trial, whole
                    break
                self._favour(near)
            if self.count > before * (1 - step / 2):
                step /= 2
        best = replace(best, fabric=best.fabric.copy())
        if self.settings.refit:
            fit_level(self.whole, best, silent, hold_shape=True)
        sealed, changes = self._finished(best, span(progress, 0.9, 1))
        return self._meshes(best if strays(self.whole, sealed, watched, limit).any() else sealed, changes)

    def _favour(self, near: np.ndarray) -> None:
        """Raise the importance of the level where `near` marks wedges of the source."""
        if self.fold:
            near = np.append(near, False)[self.fold.wedges].any(axis=1)
        gains, wedges = self.level.fabric.gains, np.setdiff1d(self.level.owners[near], -1)
        gains[wedges, WEIGHT] = np.minimum(6 * gains[wedges, WEIGHT], 1e6)

    def _unfolded(self, level: Level, fit: bool) -> Level:
        if self.fold is None:
            return level
        whole = self.fold.unfold(level)
        if fit:
            fit_level(self.whole, whole, silent, hold_shape=True)
        return whole

    def _finished(self, level: Level, progress: Progress) -> tuple[Level, KeyChanges]:
        if not self.settings.refit:
            return level, {}
        progress("Fitting the shape keys", 0.0)
        changes = fit_keys(self.whole, level)
        if not self.settings.shots or np.ptp(self.whole.tally.shells) == 0:
            return level, changes
        opacity = np.concatenate([piece.opacity for piece in self.pieces])
        return seal(self.whole, level, changes, self.settings.shots, opacity, span(progress, 0.3, 1))

    def _meshes(self, level: Level, changes: KeyChanges) -> list[Mesh]:
        meshes = unweave(self.whole, level, changes, self.settings.max_bones)
        for number, (piece, mesh) in enumerate(zip(self.pieces, meshes, strict=True)):
            if piece.locked.all() and len(mesh.triangles) == len(piece.mesh.triangles):
                meshes[number] = piece.mesh
            elif "normal" in piece.mesh.corner_data and "normal" not in mesh.corner_data:
                meshes[number] = with_flat_normals(mesh)
        return meshes

    def _why_not(self, budget: int) -> str:
        if self.fold and (self.level.fabric.kinds == LOCKED).any():
            reason = "--symmetry locks the places where its two sides differ"
        elif (self.level.fabric.kinds == LOCKED).any():
            reason = "what is locked or kept, and some of every material, must stay"
        else:
            reason = "no surface may tear, and some of every material must stay"
        return f"cannot reach {budget:,} triangles, as {reason}; ask for {self.count:,} or more"
