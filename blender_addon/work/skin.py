"""Skin work, with results that Blender can take without importing the networks."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import facemap_core
from facemap_core.base.progress import Progress
from facemap_core.chromophores.albedo import SLIDER_REACH, SLIDER_SPAN
from facemap_core.image.codec import EncodedImage
from facemap_core.image.texels import encode_texels
from facemap_core.mesh.types import Model
from facemap_core.options.skin import RegionOptions
from facemap_core.pipelines.inputs import task
from facemap_core.pipelines.skin import opened


def sliders(
    model: Model, images: list[EncodedImage], progress: Progress, **options: Any
) -> tuple[dict[int, list[bytes]], set[str], float, float]:
    """The sliders' maps, by the places of their colour maps in `images`; the materials; the reach and span."""
    settings = RegionOptions(**options)
    with task(progress) as report, opened(model, settings, report) as skin:
        report("Making the sliders", 0.5)
        made = {one.image: one.albedo.slider_maps(skin.typical, s) for one, s in skin.shares(settings.protect).items()}
        files = {images.index(image): [encode_texels(one)[0] for one in maps] for image, maps in made.items() if image}
        return files, {name for one in skin.maps for name in one.materials}, SLIDER_REACH, SLIDER_SPAN


def recoloured(
    step: str, model: Model, images: list[EncodedImage], *more: Path, **options: Any
) -> tuple[dict[int, EncodedImage], dict[str, Any]]:
    """The new images of `edit` or `match`, by their sources' places in `images`, and the details."""
    result = getattr(facemap_core.skin, step)(model, *more, **options)
    return {images.index(old): new for old, new in result.images.items()}, result.details


def maps(model: Model, **options: Any) -> dict[str, bytes]:
    return {name: encode_texels(levels)[0] for name, levels in facemap_core.skin.maps(model, **options).levels.items()}


def correct(photo: Path, folder: Path, **options: Any) -> dict[str, Any]:
    return facemap_core.skin.correct(photo, folder, **options).document()


def audit(photos: Path, folder: Path, **options: Any) -> dict[str, Any]:
    return facemap_core.skin.audit(photos, folder, **options).document()
