"""The `texture` task."""

from __future__ import annotations

import os
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from facemap_core.base.errors import InputError, naming
from facemap_core.base.files import PathLike, check_output, read_bytes, write_files
from facemap_core.base.kernels import parallel_map
from facemap_core.base.progress import Progress, span
from facemap_core.base.suffixes import MODEL_SUFFIXES, TEXTURED_SUFFIXES, WRITTEN_SUFFIXES
from facemap_core.formats.files import encode
from facemap_core.formats.retexture import packed_for_gltf, with_images
from facemap_core.image.codec import encode_picture
from facemap_core.image.encoded import EncodedImage
from facemap_core.image.texels import decode_texels, encode_texels, image_size, with_depth
from facemap_core.mesh.tiles import one_tile_each
from facemap_core.mesh.types import Mesh, Model
from facemap_core.options.texture import TextureOptions
from facemap_core.pipelines.inputs import Source, Subject, task
from facemap_core.pipelines.texture_worth import face_worth
from facemap_core.texturing.byte_budget import Candidate, fit_budget
from facemap_core.texturing.layouts import Layout, Use, find_layouts, on_faces, uvs_of
from facemap_core.texturing.quadtree import Quadtree, build_quadtree
from facemap_core.texturing.quadtree_file import SUFFIX, decode_quadtree, encode_quadtree
from facemap_core.texturing.rebake import rebake

_LOSSLESS = (".png", ".exr")
_LOSSY = {".jpg": "jpeg", ".jpeg": "jpeg", ".webp": "webp"}


@dataclass(frozen=True, eq=False)
class NewImage:
    source: EncodedImage
    image: EncodedImage
    tree: Quadtree | None = None

    def document(self) -> dict[str, Any]:
        width, height = image_size(self.image)
        sizes = {"width": width, "height": height, "bytes": len(self.image.data), "source_bytes": len(self.source.data)}
        return {"name": self.image.name, **sizes} | ({"leaves": self.tree.leaves} if self.tree else {})

    def __str__(self) -> str:
        leaves = f", {self.tree.leaves:,} leaves" if self.tree else ""
        return "{name}: {width} × {height}, {bytes:,} bytes".format(**self.document()) + leaves


@dataclass(frozen=True, eq=False)
class Textured:
    model: Model
    images: list[NewImage]  # those that changed, the face's colour map first
    notes: list[str] = field(default_factory=list)  # what was left as it was, and why
    files: tuple[Path, ...] = ()


def texture(
    source: Source,
    output: PathLike | None = None,
    *,
    picture: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Textured:
    """Spend a model's texels or bytes where people look.

    `output` is a model or, with `quadtree` or `max_bytes`, an image for the colour map that holds the face. `picture`
    shows that map's quadtree. A .fmqt `source` is decoded. `options` are the fields of TextureOptions.

        texture("hero.glb", "hero_512.glb", size=512)
        texture("hero.glb", max_bytes=100_000).images[0].image.data
    """
    output, picture = (None if path is None else Path(path) for path in (output, picture))
    with task(progress) as report:
        if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == SUFFIX:
            return _decode(Path(source), output, picture)
        settings = TextureOptions(**options)
        subject = Subject(source, settings, span(report, 0, 0.2))
        alone = [] if settings.size else [*_LOSSLESS, SUFFIX] if settings.quadtree else list(_LOSSY)
        if picture and not settings.quadtree:
            raise InputError("--picture draws the leaves of a quadtree; give --quadtree, or leave it out")
        _check_outputs(output, [*TEXTURED_SUFFIXES, *alone], picture, subject.files)
        suffix = output.suffix.lower() if output else ""
        with subject.named_in_errors(), ThreadPoolExecutor(1) as reader:
            if settings.max_bytes and suffix in (".glb", ".gltf"):
                subject.model = packed_for_gltf(subject.model)  # so that the budget counts what is written
            meshes = [one_tile_each(mesh) for mesh in subject.model.meshes]
            layouts = find_layouts(meshes)
            sides = {image: max(image_size(image)) for layout in layouts for image in layout.images}
            decoded = {
                image: reader.submit(decode_texels, image) for image in _colour_maps(layouts) if settings.quadtree
            }
            worth = face_worth(subject, settings)
            uses = _ranked(layouts, worth)
            if suffix in alone:
                uses = dict([next(iter(uses.items()))])
            work = span(report, 0.3, 0.95)
            if settings.size:
                result = _resize(subject.model, meshes, layouts, sides, worth, settings.size, work)
            elif settings.quadtree:
                result = _quadtrees(subject.model, uses, decoded, worth, settings, work)
            else:
                kind = _LOSSY.get(suffix, settings.format)
                result = _within_bytes(subject.model, uses, worth, settings.max_bytes or 0, kind, work)
        result.images.sort(key=lambda new: list(uses).index(new.source))
        result = replace(result, model=with_images(result.model, {new.source: new.image for new in result.images}))
        report("Writing", 0.95)
        writers = [partial(_files, result, output, picture)]
        if output and suffix != SUFFIX:
            writers.append(partial(_compact_files, result.images, output))
        files = {path: data for some in parallel_map(lambda write: write(), writers) for path, data in some.items()}
        write_files(files, subject.files)
        return replace(result, files=tuple(files))


def _check_outputs(output: Path | None, suffixes: list[str], picture: Path | None, sources: tuple[Path, ...]) -> None:
    for path, allowed in ((output, suffixes), (picture, WRITTEN_SUFFIXES)):
        if path:
            check_output(path, sources, allowed)
    if output and picture and output.resolve() == picture.resolve():
        raise InputError(f"{output}: is both the output and the picture; give them different names")


def _ranked(layouts: list[Layout], worth: list[np.ndarray]) -> dict[EncodedImage, list[Use]]:
    """Colour maps first, and among them the one that is looked at most."""
    pairs = [pair for layout in layouts for pair in layout.images.items()]

    def rank(pair: tuple[EncodedImage, list[Use]]) -> tuple[bool, float]:
        return any(use.texture is use.material.colour_texture for use in pair[1]), on_faces(pair[1], worth).sum()

    return dict(sorted(pairs, key=rank, reverse=True))


def _resize(
    model: Model,
    meshes: list[Mesh],
    layouts: list[Layout],
    sides: dict[EncodedImage, int],
    worth: list[np.ndarray],
    size: int,
    progress: Progress,
) -> Textured:
    images, notes = [], []
    for number, layout in enumerate(layouts):
        names = ", ".join(image.name for image in layout.images)
        if max(sides[image] for image in layout.images) <= size:
            notes.append(f"{names}: left alone, being no larger than {size} pixels already")
            continue
        done = rebake(meshes, layout, worth, size, span(progress, number / len(layouts), (number + 1) / len(layouts)))
        meshes = done.meshes
        for old, file in zip(done.texels, parallel_map(encode_texels, done.texels.values()), strict=True):
            images.append(NewImage(old, _named(old, str(size), *file)))
        if done.pinned_because:
            notes.append(f"{names}: resized with the UVs as they are, because {done.pinned_because}")
    pairs = zip(model.meshes, meshes, strict=True)
    rejoined = tuple(replace(new, materials=old.materials, face_data=old.face_data) for old, new in pairs)
    return Textured(replace(model, meshes=rejoined), images, notes)


def _colour_maps(layouts: list[Layout]) -> list[EncodedImage]:
    return [image for layout in layouts for image, uses in layout.images.items() if uses[0].texture.role == "colour"]


def _quadtrees(
    model: Model,
    uses: dict[EncodedImage, list[Use]],
    decoded: dict[EncodedImage, Future[np.ndarray]],
    worth: list[np.ndarray],
    settings: TextureOptions,
    progress: Progress,
) -> Textured:
    colour_maps = [image for image in uses if image in decoded]
    if not colour_maps:
        raise InputError("its materials have no colour map; use --size or --max-bytes for the other maps")
    images = []
    for number, old in enumerate(colour_maps):
        progress(f"Splitting {old.name}", number / len(colour_maps))
        texels = decoded.pop(old).result()
        triangles = uvs_of(uses[old]), on_faces(uses[old], worth)
        with naming(old.name):
            tree = build_quadtree(texels, *triangles, settings.leaves, settings.split == "histogram")
        images.append(NewImage(old, _named(old, "quadtree", *encode_texels(tree.image())), tree))
    return Textured(model, images)


def _within_bytes(
    model: Model,
    uses: dict[EncodedImage, list[Use]],
    worth: list[np.ndarray],
    budget: int,
    kind: str,
    progress: Progress,
) -> Textured:
    total = sum(len(image.data) for image in uses)
    kinds = set(_LOSSY.values()) if kind == "auto" else {kind}
    if total <= budget and all((image.mime or "").removeprefix("image/") in kinds for image in uses):
        note = f"the images were left as they are: they take {total:,} bytes, and encoding them again could only lose"
        return Textured(model, [NewImage(image, image) for image in uses], [note])
    progress("Reading the images", 0.0)

    def candidate(image: EncodedImage) -> Candidate:
        return Candidate(image, uses[image][0].texture.role, uvs_of(uses[image]), on_faces(uses[image], worth), kind)

    candidates = parallel_map(candidate, uses)
    encoded = zip(uses, fit_budget(candidates, budget, progress), candidates, strict=True)
    return Textured(model, [NewImage(old, _named(old, "small", data, one.coder.suffix)) for old, data, one in encoded])


def _named(old: EncodedImage, tag: str, data: bytes, suffix: str) -> EncodedImage:
    return EncodedImage(f"{old.stem}_{tag}{suffix}", data)


def _files(result: Textured, output: Path | None, picture: Path | None) -> dict[Path, bytes]:
    files: dict[Path, bytes] = {}
    tree = result.images[0].tree if result.images else None
    if output and output.suffix.lower() in MODEL_SUFFIXES:
        files = encode(result.model, output)
    elif output and tree and output.suffix.lower() == SUFFIX:
        files[output] = encode_quadtree(tree)
    elif output and tree and not result.images[0].image.name.endswith(output.suffix.lower()):
        depth = np.float32 if output.suffix.lower() == ".exr" else np.uint16
        files[output] = encode_texels(with_depth(tree.image(), True, depth))[0]
    elif output:
        files[output] = result.images[0].image.data
    if picture and tree:
        files[picture] = encode_picture(tree.outlined(), picture.suffix)
    return files


def _compact_files(images: list[NewImage], output: Path) -> dict[Path, bytes]:
    stems = [f"{output.stem}_{number + 1}" if number else output.stem for number in range(len(images))]
    pairs = zip(stems, images, strict=True)
    return {output.with_name(stem + SUFFIX): encode_quadtree(new.tree) for stem, new in pairs if new.tree}


def _decode(path: Path, output: Path | None, picture: Path | None) -> Textured:
    _check_outputs(output, list(_LOSSLESS), picture, (path,))
    with naming(path):
        old = EncodedImage(path.stem, read_bytes(path))
        tree = decode_quadtree(old.data)
    result = Textured(Model(()), [NewImage(old, _named(old, "quadtree", *encode_texels(tree.image())), tree)])
    write_files(files := _files(result, output, picture), (path,))
    return replace(result, files=tuple(files))
