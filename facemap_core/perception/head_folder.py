"""One head's folder of stimuli. A view's file is written last, and whole, so its presence means that it is done."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from facemap_core.base.errors import naming
from facemap_core.base.files import read_bytes, write_files
from facemap_core.image.codec import decode_picture
from facemap_core.options.stimuli import StimuliOptions
from facemap_core.perception.distortions import LEVELS
from facemap_core.perception.manifest import PATCH, WHOLE, Patch, Stimulus
from facemap_core.perception.places import Places, blended
from facemap_core.perception.studio import YAWS
from facemap_core.perception.tables import encode_table

Views = dict[str, np.ndarray]

_PATCH_COLUMNS = (
    *("file", "reference", "distortion", "level", "distorted_site", "view", "left", "top", "site", "triangle"),
    *("weight_a", "weight_b", "weight_c", "x", "y", "z", "u", "v"),
)


@dataclass(frozen=True, eq=False)
class HeadFolder:
    root: Path
    name: str
    places: Places
    options: StimuliOptions

    def planned(self, distortion: str, level: int, sites: Sequence[str]) -> list[Stimulus]:
        """Splats are judged against dense splats: against the mesh, even the faintest level would stand out."""
        reference = reference_name(distortion)
        return [
            Stimulus(
                distortion,
                level,
                LEVELS[distortion][level - 1],
                site,
                view,
                self._image(f"{distortion}_{level}_{site}", view),
                self._image(reference, view),
                list(range(len(self.places.patches[view]))) if site == WHOLE else self.places.patches_at(site, view),
            )
            for site in sites
            for view in YAWS
        ]

    def has(self, stimulus: Stimulus) -> bool:
        return (self.root / stimulus.image).is_file()

    def read_reference(self, name: str) -> Views | None:
        paths = {view: self.root / self._image(name, view) for view in YAWS}
        if not all(path.is_file() for path in paths.values()):
            return None
        with naming(self.root / self.name):
            return {view: decode_picture(read_bytes(path)) for view, path in paths.items()}

    def write_reference(self, name: str, views: Views) -> None:
        for view, pixels in views.items():
            self._write(self._image(name, view), pixels, self.places.patches[view])

    def write(self, stimulus: Stimulus, distorted: Views, reference: Views) -> None:
        view, pixels = stimulus.view, distorted[stimulus.view]
        if stimulus.site != WHOLE:
            mask = self.places.mask(stimulus.site, view, self.options.site_radius / 1000)
            pixels = blended(reference[view], pixels, mask)
        self._write(stimulus.image, pixels, [self.places.patches[view][number] for number in stimulus.patches])

    def write_patch_table(self, stimuli: Iterable[Stimulus]) -> None:
        def files(stimulus: Stimulus, patch: Patch) -> list[str]:
            images = [stimulus.image, stimulus.reference]
            return [_patch_file(image, patch) for image in images] if self.options.patch_files else images

        rows = (
            [
                *files(s, p),
                s.distortion,
                s.level,
                s.site,
                s.view,
                p.x,
                p.y,
                p.site,
                p.triangle,
                *p.weights,
                *p.point,
                *p.uv,
            ]
            for s in stimuli
            for p in map(self.places.patches[s.view].__getitem__, s.patches)
        )
        write_files({self.root / self.name / "patches.csv": encode_table(_PATCH_COLUMNS, rows)})

    def remove_drafts(self) -> None:
        """Those that a killed batch left."""
        for draft in (self.root / self.name).rglob(f".{'[0-9a-f]' * 12}.part"):
            draft.unlink()

    def _image(self, condition: str, view: str) -> str:
        return f"{self.name}/{condition}_{view}.png"

    def _write(self, image: str, pixels: np.ndarray, patches: Sequence[Patch]) -> None:
        bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        cut = patches if self.options.patch_files else ()
        parts = {_patch_file(image, p): bgr[p.y : p.y + PATCH, p.x : p.x + PATCH] for p in cut} | {image: bgr}
        # OpenCV's encoder is several times faster than Pillow's, which counts over 100,000 files.
        write_files({self.root / name: cv2.imencode(".png", part)[1].tobytes() for name, part in parts.items()})


def reference_name(distortion: str) -> str:
    return "reference_splats" if distortion == "splats" else "reference"


def _patch_file(image: str, patch: Patch) -> str:
    head, name = image.removesuffix(".png").split("/")
    return f"{head}/patches/{name}/x{patch.x}_y{patch.y}.png"
