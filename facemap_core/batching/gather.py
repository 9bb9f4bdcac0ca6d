"""The files that join a step's results over all assets."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from facemap_core.base.files import write_files
from facemap_core.batching.results import AssetResult
from facemap_core.batching.steps import Step


def gather(steps: Sequence[Step], assets: Sequence[AssetResult], output: Path) -> list[Path]:
    files = []
    for number, step in enumerate(steps):
        made = {one.name: output / one.steps[number].files[0] for one in assets if one.steps[number].files}
        if made and step.task in ("stimuli", "contrast"):
            files.append((_manifest if step.task == "stimuli" else _table)(made, output / step.name))
    return files


def _manifest(made: dict[str, Path], folder: Path) -> Path:
    """So that `study serve` takes the step's folder."""
    from facemap_core.perception.manifest import NAME, Manifest

    joined = Manifest(folder, {})
    for asset, path in made.items():
        own = Manifest.read(path.parent)
        joined.settings = own.settings
        for name, head in own.heads.items():
            moved = [replace(s, image=f"{asset}/{s.image}", reference=f"{asset}/{s.reference}") for s in head.stimuli]
            joined.heads[asset if len(own.heads) == 1 else f"{asset}/{name}"] = replace(head, stimuli=moved)
    joined.write()
    return folder / NAME


def _table(made: dict[str, Path], folder: Path) -> Path:
    from facemap_core.pipelines.contrast import contrast_table
    from facemap_core.portrait.results import Contrast, Reading

    readings = [Reading(**face) for path in made.values() for face in json.loads(path.read_bytes())["faces"]]
    write_files({folder / "contrast.csv": contrast_table(Contrast(readings))})
    return folder / "contrast.csv"
