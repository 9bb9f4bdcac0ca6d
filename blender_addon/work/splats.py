"""Splats to and from the cards that Blender shows. Cards are in the core's world, with Y up."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

import facemap_core
from facemap_core.base.progress import Progress
from facemap_core.formats.splats import load_splats, save_splats
from facemap_core.gaussians.cards import from_cards, to_cards
from facemap_core.image.colour import to_linear
from facemap_core.mesh.gaussians import Gaussians
from facemap_core.mesh.types import Model

Cards = dict[str, np.ndarray]


def make(source: Model | list[Cards], progress: Progress, **options: Any) -> Cards:
    if isinstance(source, Model):
        return _cards(facemap_core.splats(source, progress=progress, flip=True, **options).splats)
    return _cards(facemap_core.splats(_joined(source), progress=progress, **options).splats)


def read(path: Path, flip: bool, progress: Progress) -> Cards:
    splats = load_splats(path)
    return _cards(splats if flip else splats.flipped())


def write(clouds: list[Cards], path: Path, flip: bool, progress: Progress) -> int:
    splats = _joined(clouds)
    save_splats(splats if flip else splats.flipped(), path)
    return len(splats)


def _cards(splats: Gaussians) -> Cards:
    spans, thickness = to_cards(splats)
    shapes = {"centres": splats.positions, "spans": spans, "thickness": thickness}
    colours = np.column_stack([to_linear(splats.colours.clip(0, 1)), splats.opacities])
    return shapes | {"logits": splats.logits, "harmonics": splats.harmonics, "colours": colours}


def _joined(clouds: list[Cards]) -> Gaussians:
    tables = [from_cards(**cards).table for cards in clouds]
    width = max(table.shape[1] for table in tables)
    return Gaussians(np.vstack([np.pad(table, [(0, 0), (0, width - table.shape[1])]) for table in tables]))
