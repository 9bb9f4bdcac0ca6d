"""The decimator as a whole: meshes and their importance in, levels of detail out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.progress import Progress, silent, span
from facemap_core.mesh.normals import with_flat_normals
from facemap_core.mesh.types import Mesh
from facemap_core.remesh.fabric import LOCKED, WEIGHT
from facemap_core.remesh.keys import fit_keys
from facemap_core.remesh.level import KeyChanges, Level
from facemap_core.remesh.reduce import fit_level, reduce
from facemap_core.remesh.seal import Shot, seal
from facemap_core.remesh.unweave import unweave
from facemap_core.remesh.weave import Piece, weave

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
        return self._meshes(*self._finished(self._unfolded(self.level), span(progress, 0.7, 1)))

    def to_deviation(self, distance: float, progress: Progress = silent) -> list[Mesh]:
        """Step down while the surface stays within `distance`. Where it strays, raise the importance and try again."""
        from facemap_core.remesh.deviation import strays

        limit = distance * float(np.linalg.norm(self.whole.to_fabric[0, :3]))
        watched = np.concatenate([piece.watched for piece in self.pieces])
        self.level = reduce(self.worked, self.level, self.count, 1, fit=False)  # a copy, whose gains may change
        best, step, failures = self._unfolded(self.level), 0.4, 0
        while step > 0.02 and (most := int(self.count * (1 - step))) > 0:
            progress("Looking for the fewest triangles", 0.9 * math.log(0.4 / step) / math.log(20))
            trial = reduce(self.worked, self.level, most, 1, self.settings.refit)
            whole = self._unfolded(trial)
            wedges = strays(self.whole, whole, watched, limit)
            if not len(wedges) and self.worked.tally.count(trial.fabric) < self.count:
                self.level, best, failures = trial, whole, 0
                continue
            self._favour(wedges)
            failures += 1
            if failures == 3:
                step, failures = step / 2, 0
        sealed, changes = self._finished(best, span(progress, 0.9, 1))
        return self._meshes(best if len(strays(self.whole, sealed, watched, limit)) else sealed, changes)

    def _favour(self, wedges: np.ndarray) -> None:
        if self.fold:
            wedges = np.flatnonzero(np.isin(self.fold.wedges, wedges).any(axis=1))
        small, owners = self.level.fabric, self.level.owners
        raised = np.zeros(len(small.values) + 1, bool)
        raised[owners[wedges]] = True
        raised[small.corners[raised[small.corners].any(axis=1)]] = True
        for gains, chosen in ((small.gains, raised[:-1]), (self.worked.fabric.gains, raised[owners])):
            gains[chosen, WEIGHT] = np.minimum(4 * gains[chosen, WEIGHT], 1e4)

    def _unfolded(self, level: Level) -> Level:
        if self.fold is None:
            return level
        whole = self.fold.unfold(level)
        if self.settings.refit:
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
        if (self.level.fabric.kinds == LOCKED).any():
            reason = "what is locked or kept, and some of every material, must stay"
        else:
            reason = "no surface may tear, and some of every material must stay"
        return f"cannot reach {budget:,} triangles, as {reason}; ask for {self.count:,} or more"
