"""The `stimuli` task."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import facemap_core
from facemap_core.base.errors import InputError
from facemap_core.base.files import PathLike, check_output
from facemap_core.base.kernels import THREADS
from facemap_core.base.progress import Progress, span
from facemap_core.face.anchors import Face
from facemap_core.gaussians.appearance import Appearance
from facemap_core.gaussians.from_surface import from_surface
from facemap_core.gaussians.views import Stage
from facemap_core.image.colour import to_bytes, to_srgb
from facemap_core.importance.sites import SITES
from facemap_core.mesh.types import Model
from facemap_core.mesh.world import Surface
from facemap_core.options.stimuli import PAPER, StimuliOptions
from facemap_core.perception import distortions, manifest, studio
from facemap_core.perception.blender_renderer import blender_renderer
from facemap_core.perception.fast_renderer import FastRenderer
from facemap_core.perception.head_folder import HeadFolder, Views, reference_name
from facemap_core.perception.manifest import WHOLE, Head, Manifest, Stimulus
from facemap_core.perception.places import Places
from facemap_core.perception.studio import Look
from facemap_core.perception.tables import column_key, label_key
from facemap_core.pipelines.inputs import Source, Subject, task
from facemap_core.render.splats import SplatView, over_background

_MOST_THREADS = 8  # each holds its own copies of a head's textures


@dataclass(frozen=True, eq=False)
class Stimuli:
    manifest: Manifest  # of the whole folder, earlier batches included
    written: int  # distorted views
    kept: int  # those that an earlier run had finished
    notes: tuple[str, ...]

    @property
    def summary(self) -> str:
        counts = f"{self.manifest.folder}: {self.written:,} distorted views written, {self.kept:,} already there"
        return "; ".join([counts, *self.notes])


def stimuli(
    source: Source | Sequence[Source] | Mapping[str, Source],
    output: PathLike,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Stimuli:
    """Distort heads, render each from three sides, cut the views into patches, and list it all in a manifest.

    `source` is a head, a list of files or Models, or heads by name. Running it again on the folder `output` does only
    what is missing. `options` are the fields of StimuliOptions.

        stimuli(["ann.glb", "bo.glb"], "stimuli", distortions=["jpeg", "smooth"], sites="all")
    """
    settings, heads = StimuliOptions(**options), _named(source)
    if settings.anchors is not None and len(heads) > 1:
        raise InputError("--anchors fit one head only; run once for each head, with the same output folder")
    with task(progress) as report, ExitStack() as resources:
        batch = _Batch(Path(output), settings, resources)
        for number, (name, head) in enumerate(heads.items()):
            batch.add(name, head, span(report, number / len(heads), (number + 1) / len(heads)))
        return Stimuli(batch.manifest, batch.written, batch.kept, tuple(batch.notes))


class _Batch:
    def __init__(self, folder: Path, options: StimuliOptions, resources: ExitStack) -> None:
        self.options, self.sites, self.cameras = options, _sites(options.sites), studio.cameras(options.size)
        self.written, self.kept = 0, 0
        self.notes: list[str] = []
        panorama = studio.read_panorama(options.hdri) if options.hdri else studio.panorama()
        self.manifest = _manifest(folder, options, panorama)
        self.fast = FastRenderer(self.cameras, panorama)
        self.draw: Callable[[Look], Views] = self.fast.draw
        # The pool is shut down last, when Blender is stopped and no thread waits for it.
        self.pool = ThreadPoolExecutor(min(THREADS, _MOST_THREADS) if options.renderer == "fast" else 2)
        resources.callback(self.pool.shutdown, cancel_futures=True)
        if options.renderer != "fast":
            self.draw = resources.enter_context(blender_renderer(self.cameras, panorama, options)).draw

    def add(self, name: str, source: Source, progress: Progress) -> None:
        subject = Subject(source, self.options, span(progress, 0, 0.05))
        with subject.named_in_errors():
            surface = subject.surface
            head, face = self._entry(name, subject, _fingerprint(surface))
            look, triangles = studio.staged(surface, face)
            folder = HeadFolder(self.manifest.folder, name, Places(look, face, triangles, self.cameras), self.options)
            levels = dict.fromkeys(self.options.levels or range(1, 7))
            plan = [folder.planned(kind, level, self.sites) for kind in self._kinds(name, look) for level in levels]
            self.manifest.heads[name], head.patches = head, folder.places.patches
            self.manifest.write()
            folder.remove_drafts()
            self._render(look, folder, plan, span(progress, 0.05, 1))
        listed = {stimulus.image: stimulus for stimuli in (head.stimuli, *plan) for stimulus in stimuli}
        head.stimuli = list(listed.values())
        folder.write_patch_table(head.stimuli)
        self.manifest.write()

    def _entry(self, name: str, subject: Subject, fingerprint: str) -> tuple[Head, Face]:
        """The head's entry in the manifest: the one that an earlier run began, if it is of this very head."""
        folder = self.manifest.folder
        if not (head := self.manifest.heads.get(name)):
            if any((folder / name).glob("*")) or label_key(name) in map(label_key, self.manifest.heads):
                raise InputError(f"{folder / name} holds other files; rename the head, or use another folder")
            source = subject.model.files[0].name if subject.model.files else ""
            return Head(source, fingerprint, subject.face.document()["anchors"]), subject.face
        face = Face.from_anchors(head.anchors)
        given = face if self.options.anchors is None else subject.face
        moved = max(np.abs(given.anchors[anchor] - point).max() for anchor, point in face.anchors.items())
        if head.fingerprint != fingerprint or moved > 1e-4 * face.size:
            what = "another head" if head.fingerprint != fingerprint else "other anchors"
            raise InputError(f"{folder / name} was made from {what}; rename this head, or use another folder")
        return head, face

    def _kinds(self, name: str, look: Look) -> list[str]:
        wanted = list(dict.fromkeys(self.options.distortions or PAPER))
        if impossible := [kind for kind in wanted if kind in distortions.OF_TEXTURE and not look.colour_images]:
            if self.options.distortions:
                raise InputError(f"it has no colour texture for {impossible[0]}; leave that out of --distortions")
            self.notes.append(f"{name} has no colour texture, so it got no {' or '.join(impossible)}")
        return [kind for kind in wanted if kind not in impossible]

    def _render(self, look: Look, folder: HeadFolder, plan: list[list[Stimulus]], progress: Progress) -> None:
        """`plan` has a list for each level of each distortion. That is rendered once, however many sites it has."""
        missing = [[stimulus for stimulus in stimuli if not folder.has(stimulus)] for stimuli in plan]
        self.kept += sum(map(len, plan)) - sum(map(len, missing))
        self.written += sum(map(len, missing))
        head = _Distorter(look, self)

        def reference(name: str) -> Views:
            if (views := folder.read_reference(name)) is None:
                dense = name == reference_name("splats")
                views = head.views("splats", distortions.REFERENCE_SPLATS) if dense else self.draw(look)
                folder.write_reference(name, views)
            return views

        def distorted(stimuli: list[Stimulus]) -> None:
            views = head.views(stimuli[0].distortion, stimuli[0].value)
            for stimulus in stimuli:
                whole = stimulus.site == WHOLE
                folder.write(stimulus, views, {} if whole else references[reference_name(stimulus.distortion)].result())

        names = dict.fromkeys(reference_name(stimuli[0].distortion) for stimuli in plan)
        references = {name: self.pool.submit(reference, name) for name in names}
        jobs: list[Future[Any]] = [
            *references.values(),
            *(self.pool.submit(distorted, stimuli) for stimuli in missing if stimuli),
        ]
        for done in _shares_done(jobs):
            progress(f"Rendering {folder.name}", done)


@dataclass(frozen=True, eq=False)
class _Distorter:
    look: Look
    batch: _Batch

    def views(self, distortion: str, value: Any) -> Views:
        if distortion == "splats":
            return self._splats(value)
        if distortion == "simplify":
            # Plain quadric error, with nothing that would favour the face or what is seen.
            plain = {"no_face": True, "visibility": False, "poses": False, "refit": False}
            surface = Surface.of(facemap_core.decimate(self.look.model(), ratio=value, **plain)[0].model)
            return self.batch.draw(replace(self.look, surface=surface))
        return self.batch.draw(distortions.FUNCTIONS[distortion](self.look, value, self.batch.options.seed))

    def _splats(self, count: int) -> Views:
        """As `splats --allocation uniform` places them. Its fitting to views would more than double a batch's time."""
        surface = self._lit.surface
        splats = from_surface(self._lit, Stage(*surface.sphere, None), np.ones(len(surface.points), "f4"), count, False)
        grey = float(to_srgb(np.array(studio.BACKGROUND)))
        images = {view: SplatView(splats.table, camera).image for view, camera in self.batch.cameras.items()}
        return {view: to_bytes(over_background(image, grey)) for view, image in images.items()}

    @cached_property
    def _lit(self) -> Appearance:
        return Appearance(self.batch.fast.baked(self.look).surface, "none")


def _shares_done(jobs: Sequence[Future[Any]]) -> Iterator[float]:
    """Several times a second until all have ended, so that the caller can stop them. Raises what a job raised."""
    waiting = set(jobs)
    while waiting:
        yield 1 - len(waiting) / len(jobs)
        ended, waiting = wait(waiting, 0.25, FIRST_EXCEPTION)
        for job in ended:
            job.result()


def _named(source: Any) -> dict[str, Source]:
    """Each head under a name that suits a folder, and that no other has."""
    if not isinstance(source, Mapping):
        several = isinstance(source, Sequence) and not isinstance(source, str)
        several = several and all(isinstance(item, str | os.PathLike | Model) for item in source)
        heads = [
            (Path(s).stem if isinstance(s, str | os.PathLike) else "head", s) for s in (source if several else [source])
        ]
    named: dict[str, Source] = {}
    for wanted, head in source.items() if isinstance(source, Mapping) else heads:
        if isinstance(head, str | os.PathLike) and not Path(head).is_file():
            raise InputError(f"{head}: is not a file; check the path")
        name = stem = re.sub(r"[^\w\-]+", "_", wanted)[:60] or "head"
        for number in range(2, len(named) + 2):
            name = f"{stem}_{number}" if label_key(name) in map(label_key, named) else name
        named[name] = head
    if not named:
        raise InputError("there is no head; give at least one")
    return named


def _sites(wanted: Sequence[str]) -> list[str]:
    sites = [site for name in map(column_key, wanted or [WHOLE]) for site in (SITES if name == "all" else [name])]
    if unknown := [site for site in sites if site != WHOLE and site not in SITES]:
        raise InputError(f"--sites has {unknown[0]!r}; choose from {WHOLE}, all, {', '.join(SITES)}")
    return list(dict.fromkeys(sites))


def _manifest(folder: Path, options: StimuliOptions, panorama: np.ndarray) -> Manifest:
    """The folder's own if it has one, provided that its pictures were made as ours will be."""
    check_output(folder / manifest.NAME)
    names = ["renderer", "size", "seed", "site_radius", "patch_files", *["samples"] * (options.renderer != "fast")]
    settings = {name: getattr(options, name) for name in names}
    settings["hdri"] = _digest([panorama]) if options.hdri else "studio"
    if not (folder / manifest.NAME).exists():
        fixed = {"distance": studio.DISTANCE, "field_of_view": studio.FIELD_OF_VIEW, "yaws": studio.YAWS}
        return Manifest(folder, settings | fixed | {"patch": manifest.PATCH, "stride": manifest.STRIDE})
    earlier = Manifest.read(folder)
    for name, value in settings.items():
        if (was := earlier.settings.get(name)) != value:
            raise InputError(
                f"{folder}: was begun with {name.replace('_', ' ')} {was}; keep that, or use another folder"
            )
    return earlier


def _fingerprint(surface: Surface) -> str:
    textures = [texture.image.data for material in surface.materials for texture in material.textures]
    tints = np.array([material.colour for material in surface.materials])
    painted = [] if surface.colours is None else [surface.colours]
    return _digest([surface.points, surface.triangles, surface.uvs, tints, *painted, *textures])


def _digest(parts: Sequence[Any]) -> str:
    return hashlib.sha256(b"".join(map(bytes, parts))).hexdigest()[:16]
