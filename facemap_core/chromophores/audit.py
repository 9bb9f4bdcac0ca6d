"""Tone errors over many photographs, by ITA group."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from facemap_core.chromophores.correction import Correction, Score, tone_document
from facemap_core.chromophores.tone import GROUPS

STAGES = ("before", "after")
_FEWEST_FOR_A_SLOPE = 3
_NOTICED = 0.5  # L*


class Audited(NamedTuple):
    file: str
    group: str  # of the reference
    ita: float
    reason: str
    before: Score
    after: Score

    @classmethod
    def of(cls, file: str, correction: Correction) -> Audited:
        tone = tone_document(correction.reference.tone)
        return cls(file, tone["group"], tone["ita"], correction.reason, correction.before, correction.after)

    @property
    def photo_lightness(self) -> float:
        return self.before.lightness - self.before.delta_l

    def row(self) -> dict[str, Any]:
        names = ("ita", "delta_l", "delta_e")
        scores = {f"{name}_{stage}": getattr(getattr(self, stage), name) for stage in STAGES for name in names}
        facts = {"file": self.file, "group": self.group, "ita": self.ita, "photo_l": self.photo_lightness}
        return facts | scores | {"changed": not self.reason, "reason": self.reason}


@dataclass(frozen=True)
class Audit:
    faces: list[Audited]
    skipped: dict[str, str]  # file -> why

    @property
    def groups(self) -> dict[str, dict[str, Any]]:
        """Figures for each group that has a face, and for "all"."""
        members = {group: [face for face in self.faces if face.group == group] for group in GROUPS}
        return {group: _summary(faces) for group, faces in (members | {"all": self.faces}).items() if faces}

    def document(self) -> dict[str, Any]:
        return {"version": 1, "groups": self.groups, "faces": [f.row() for f in self.faces], "skipped": self.skipped}


def _summary(faces: list[Audited]) -> dict[str, Any]:
    photo = np.array([face.photo_lightness for face in faces])
    spread = len(faces) >= _FEWEST_FOR_A_SLOPE and np.ptp(photo) > 1

    def figures(stage: str) -> dict[str, float | None]:
        delta_l, delta_e = np.array([getattr(face, stage)[-2:] for face in faces]).T
        return {
            "delta_l": float(np.median(delta_l)),
            "delta_e": float(np.median(delta_e)),
            "slope": float(np.polyfit(photo, photo + delta_l, 1)[0]) if spread else None,
            "too_light": float(np.mean(delta_l > _NOTICED)),
        }

    counts = {"faces": len(faces), "changed": sum(not face.reason for face in faces)}
    return counts | {stage: figures(stage) for stage in STAGES}
