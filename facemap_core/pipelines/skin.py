"""The `skin` tasks. Those that work on an albedo are here: `maps`, `edit` and `match`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from facemap_core.base.errors import InputError, naming
from facemap_core.base.files import PathLike, check_output, write_files
from facemap_core.base.kernels import parallel_map
from facemap_core.base.progress import Progress, span
from facemap_core.base.suffixes import ALBEDO_SUFFIXES, MODEL_SUFFIXES, TEXTURED_SUFFIXES, WRITTEN_SUFFIXES
from facemap_core.chromophores import networks
from facemap_core.chromophores.correction import decide, decision_document, find_reference, tone_document
from facemap_core.chromophores.map_png import encode_map
from facemap_core.chromophores.networks import NAMES
from facemap_core.chromophores.shifts import FREE, gains, shift_for, steadied, tone_of
from facemap_core.formats.files import encode
from facemap_core.formats.retexture import with_images
from facemap_core.image.codec import EncodedImage, encode_picture
from facemap_core.image.texels import encode_texels, with_depth
from facemap_core.mesh.types import Model
from facemap_core.options.skin import EditOptions, MapsOptions, MatchOptions
from facemap_core.pipelines.inputs import Source, as_model, task
from facemap_core.pipelines.skin_photos import Picture, audit, correct, fitted_face, json_bytes, named, paths_among
from facemap_core.pipelines.skin_sources import (
    SkinMap,
    SkinSource,
    is_model,
    of_model,
    of_picture,
    read_mask,
    read_texels,
)

MAPS_VERSION = 1


@dataclass(frozen=True, eq=False)
class Maps:
    levels: dict[str, np.ndarray]  # (H, W) uint16 for each chromophore
    reconstructed: np.ndarray  # (H, W, 3) sRGB, by the networks alone
    typical: dict[str, float]  # the skin's volume fractions and shares
    files: tuple[Path, ...] = ()

    def document(self) -> dict[str, Any]:
        scales = zip(NAMES, networks.LARGEST.astype(float).round(6).tolist(), networks.POWERS.tolist(), strict=True)
        described = {name: {"largest": largest, "power": power} for name, largest, power in scales}
        return {"version": MAPS_VERSION, "maps": described, "typical": self.typical}


@dataclass(frozen=True, eq=False)
class Edited:
    albedo: np.ndarray  # the one with the face, in the source's own depth and channels
    shares: np.ndarray  # how much of the edit each part of it took, from 0 to 1
    model: Model | None  # with its new maps, if the source was one
    images: dict[EncodedImage, EncodedImage]  # that model's maps that changed, old and new
    details: dict[str, Any]  # the tones before and after, and for `match` the decision
    files: tuple[Path, ...] = ()

    @property
    def reason(self) -> str:
        """Why `match` changed nothing."""
        return self.details.get("reason") or ""


def maps(
    source: Source | np.ndarray, output: PathLike | None = None, *, progress: Progress | None = None, **options: Any
) -> Maps:
    """Turn an albedo (a picture, pixels, or the face's map in a model) into five chromophore maps, and back.

    `output` is a folder. `options` are the fields of MapsOptions.

        skin.maps("albedo.png", "maps").levels["melanin"]
    """
    settings = MapsOptions(**options)
    with task(progress) as report:
        if output is not None:
            check_output(Path(output, "reconstructed.png"), paths_among(source, settings.mask))
        with opened(source, settings, report, look_for_face=False) as skin:
            report("Finding the chromophores", 0.3)
            albedo = skin.maps[0].albedo
            levels, colours = albedo.maps()
        if skin.mask is not None:
            levels *= albedo.at_full_size(skin.mask) > 127
        typical = dict(zip(NAMES, networks.fractions(skin.typical).tolist(), strict=True))
        result = Maps(dict(zip(NAMES, levels, strict=True)), colours, typical)
        if output is None:
            return result
        report("Writing", 0.6)
        pictures = {"reconstructed": colours} | result.levels
        encoded = parallel_map(
            lambda one: encode_texels(one)[0] if one is colours else encode_map(one), pictures.values()
        )
        files = {Path(output, f"{name}.png"): data for name, data in zip(pictures, encoded, strict=True)}
        files[Path(output, "maps.json")] = json_bytes(result.document())
        write_files(files, _sources(source, skin, settings))
        return replace(result, files=tuple(files))


def edit(
    source: Source | np.ndarray,
    output: PathLike | None = None,
    *,
    region: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Edited:
    """Change the melanin or the blood of the skin in an albedo, or in a model's colour maps.

    `output` is a picture, or a model for a model. `region` shows what was taken as skin. `options` are the fields of
    EditOptions.

        skin.edit("hero.glb", "hero_tanned.glb", tan=1)
    """
    settings = EditOptions(**options)
    with task(progress) as report:
        _check_outputs(source, output, region)
        painted = [settings.maps / f"{name}.png" for name in NAMES] if settings.maps else []
        with opened(source, settings, report) as skin:
            report("Editing the skin", 0.5)
            result = _applied(skin, shift_for(skin.typical, *settings.amounts), settings.protect, painted)
        return _written(result, output, region, [*_sources(source, skin, settings), *painted])


def match(
    source: Source | np.ndarray,
    photo: Picture,
    output: PathLike | None = None,
    *,
    region: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Edited:
    """Give an albedo, or a model's colour maps, the skin tone of the largest face in a photograph.

    Where the photograph cannot be trusted nothing changes, and `reason` says why. `output` and `region` are as for
    `edit`. `options` are the fields of MatchOptions.

        skin.match("hero.glb", "actor.jpg", "hero_matched.glb").reason
    """
    settings = MatchOptions(**options)
    with task(progress) as report:
        _check_outputs(source, output, region)
        report("Reading the photograph", 0.0)
        reference = find_reference(fitted_face(photo), None, settings.cues)
        with opened(source, settings, report) as skin:
            report("Matching the tone", 0.5)
            free = FREE[settings.free]
            shift, reason = decide(reference, skin.sample, free, settings.force, skin.tint, is_paint=True)
            result = _applied(skin, shift, settings.protect, [])
        result.details.update(decision_document(reference, shift, reason))
        return _written(result, output, region, [*_sources(source, skin, settings), *paths_among(photo)])


@contextmanager
def opened(source: Any, settings: MapsOptions, progress: Progress, look_for_face: bool = True) -> Iterator[SkinSource]:
    """The source's skin. Errors inside name the source."""
    progress("Reading", 0.0)
    mask, model = read_mask(settings.mask), as_model(source) if is_model(source) else None
    with named(source):
        if model:
            yield of_model(model, mask, settings, span(progress, 0.05, 0.3))
        elif settings.anchors is not None:
            raise InputError("--anchors is for models, not pictures; leave it out")
        else:
            yield of_picture(source, mask, look_for_face)


def _applied(skin: SkinSource, shift: np.ndarray, protect: bool, painted: list[Path]) -> Edited:
    shares, first = skin.shares(protect), skin.maps[0]

    def changed(one: SkinMap) -> np.ndarray:
        albedo = one.albedo
        if painted and one is first:
            albedo = albedo.repainted(np.array([_read_map(path, albedo.texels) for path in painted]), shares[one])
        return albedo.shifted(shift, skin.typical, shares[one])

    texels = {one: changed(one) for one in shares}
    new = {one.image: t for one, t in texels.items() if one.image and not np.array_equal(t, one.albedo.texels)}
    encoded = zip(new, parallel_map(encode_texels, new.values()), strict=True)
    images = {old: EncodedImage(f"{Path(old.name).stem}_skin{suffix}", data) for old, (data, suffix) in encoded}
    sample = skin.sample[:: 1 + len(skin.sample) // 4000]
    tones = {"before": sample, "after": sample * gains(sample, steadied(sample, skin.typical), shift)}
    details = {name: tone_document(tone_of(colours * skin.tint)) for name, colours in tones.items()}
    return Edited(texels[first], shares[first], skin.model and with_images(skin.model, images), images, details)


def _read_map(path: Path, albedo: np.ndarray) -> np.ndarray:
    with naming(path):
        texels = read_texels(path)
        if texels.shape[:2] != albedo.shape[:2]:
            raise InputError("its size is not the albedo's; paint on the maps that `skin maps` made from this albedo")
        return with_depth(np.ascontiguousarray(texels[..., :1]), False, np.uint16)[..., 0]


def _sources(source: object, skin: SkinSource, settings: MapsOptions) -> list[Path]:
    return [*paths_among(source, settings.mask, settings.anchors), *(skin.model.files if skin.model else ())]


def _check_outputs(source: object, output: PathLike | None, region: PathLike | None) -> None:
    suffixes = (*TEXTURED_SUFFIXES, *ALBEDO_SUFFIXES) if is_model(source) else ALBEDO_SUFFIXES
    for path, allowed in ((output, suffixes), (region, WRITTEN_SUFFIXES)):
        if path is not None:
            check_output(Path(path), paths_among(source), allowed)
    if output is not None and region is not None and Path(output).resolve() == Path(region).resolve():
        raise InputError(f"{output}: is both the output and the region; give them different names")


def _written(result: Edited, output: PathLike | None, region: PathLike | None, sources: list[Path]) -> Edited:
    files = {}
    if output is not None:
        path = Path(output)
        whole = result.model if path.suffix.lower() in MODEL_SUFFIXES else None
        files = encode(whole, path) if whole else {path: _picture(result.albedo, path.suffix.lower())}
    if region is not None:
        shares = cv2.resize(cv2.convertScaleAbs(result.shares, alpha=255), result.albedo.shape[1::-1])
        files[Path(region)] = encode_picture(shares, Path(region).suffix)
    write_files(files, sources)
    return replace(result, files=tuple(files))


def _picture(texels: np.ndarray, suffix: str) -> bytes:
    """As deep as the source, where the format allows."""
    is_float = texels.dtype.kind == "f"
    if suffix == ".exr":
        return encode_texels(texels if is_float else with_depth(texels, True, np.float32))[0]
    texels = with_depth(texels, True, np.uint16) if is_float else texels
    if suffix == ".png":
        return encode_texels(texels)[0]
    if suffix in (".tif", ".tiff") and texels.dtype == np.uint16:
        return cv2.imencode(suffix, texels[..., [2, 1, 0, 3][: texels.shape[2]]])[1].tobytes()
    return encode_picture(with_depth(texels, True, np.uint8)[..., : 3 if suffix.startswith(".jp") else 4], suffix)


skin = SimpleNamespace(maps=maps, edit=edit, match=match, correct=correct, audit=audit)
