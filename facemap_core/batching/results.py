"""What a worker is asked to do, and what `batch` gives back."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from facemap_core.batching.steps import Step

FORMAT_VERSION = 1
STATE = ".facemap3d"
"""The folder, within the output, of the records of finished work."""


@dataclass(frozen=True)
class Order:
    """One asset's work. Holds only what JSON can carry."""

    name: str
    file: str
    output: str
    steps: list[Step]
    anchors: str | None
    redo: bool
    timeout: float
    release: str  # the driver's

    @classmethod
    def of(cls, tree: dict[str, Any]) -> Order:
        return replace(cls(**tree), steps=[Step(**step) for step in tree["steps"]])


@dataclass(frozen=True)
class StepResult:
    step: str
    status: Literal["done", "skipped", "failed", "not run"]
    files: list[str] = field(default_factory=list)  # its main outputs, from the output folder
    error: str | None = None
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0


@dataclass(frozen=True)
class AssetResult:
    name: str
    file: Path
    steps: list[StepResult]

    @property
    def status(self) -> str:
        """That of its worst step."""
        found = {step.status for step in self.steps}
        return next((status for status in ("failed", "not run", "done", "skipped") if status in found), "not run")

    @property
    def errors(self) -> list[str]:
        return [f"{step.step}: {step.error}" for step in self.steps if step.status == "failed"]


@dataclass(frozen=True)
class Batch:
    output: Path
    assets: list[AssetResult]
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # those about the whole batch

    @property
    def failures(self) -> list[AssetResult]:
        return [asset for asset in self.assets if asset.status == "failed"]

    @property
    def counts(self) -> dict[str, int]:
        statuses = [asset.status for asset in self.assets]
        return {status: statuses.count(status) for status in ("done", "skipped", "failed", "not run")}

    def document(self) -> dict[str, Any]:
        assets = [
            {"name": one.name, "file": str(one.file), "status": one.status, "steps": list(map(asdict, one.steps))}
            for one in self.assets
        ]
        whole = {"version": FORMAT_VERSION, "output": str(self.output), "counts": self.counts, "notes": self.notes}
        return whole | {"files": list(map(str, self.files)), "assets": assets}
