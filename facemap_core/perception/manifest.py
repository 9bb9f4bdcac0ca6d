"""manifest.json: what a folder of stimuli holds."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from facemap_core.base.errors import InputError, naming
from facemap_core.base.files import read_bytes, write_files

FORMAT_VERSION = 1
NAME = "manifest.json"
PATCH, STRIDE = 64, 32
WHOLE = "whole"
"""The site of a distortion that covers the head."""


@dataclass(frozen=True)
class Patch:
    """A square of a view, and the place on the undistorted surface that its middle shows."""

    x: int  # of the top left corner
    y: int
    site: str  # the nearest facial site; empty when none is near
    triangle: int
    weights: list[float]
    point: list[float]
    uv: list[float]


@dataclass(frozen=True)
class Stimulus:
    distortion: str
    level: int
    value: Any  # the distortion's setting at this level
    site: str
    view: str
    image: str  # relative to the folder
    reference: str
    patches: list[int]  # among its view's; for one site, the best centred first


@dataclass
class Head:
    source: str
    fingerprint: str
    anchors: dict[str, list[float]]
    patches: dict[str, list[Patch]] = field(default_factory=dict)  # by view
    stimuli: list[Stimulus] = field(default_factory=list)  # finished ones only


@dataclass
class Manifest:
    folder: Path
    settings: dict[str, Any]  # everything that changes pixels
    heads: dict[str, Head] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        path = folder / NAME
        if not path.is_file():
            raise InputError(f"{folder}: has no {NAME}; give a folder that `stimuli` wrote")
        with naming(path):
            try:
                tree = json.loads(read_bytes(path))
                if tree["version"] != FORMAT_VERSION:
                    raise InputError(f"it is of format version {tree['version']!r}; upgrade facemap3d")
                heads = {name: _head(**head) for name, head in tree["heads"].items()}
                return cls(folder, dict(tree["settings"]), heads)
            except InputError:
                raise
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise InputError(f"it is no manifest of stimuli ({error!r:.60}); use another folder") from None

    def write(self) -> None:
        tree = {"version": FORMAT_VERSION, "settings": self.settings, "heads": self.heads}
        write_files({self.folder / NAME: json.dumps(tree, default=vars).encode()})

    def picture(self, name: str) -> Path:
        """The file of an image. A manifest cannot make us read one outside its folder."""
        path = (self.folder / name).resolve()
        if not (path.is_relative_to(self.folder.resolve()) and path.is_file()):
            raise InputError(f"{self.folder}: does not hold {name}; run `stimuli` again")
        return path


def _head(patches: dict[str, list[Any]], stimuli: list[Any], **rest: Any) -> Head:
    head = Head(
        patches={view: [Patch(**patch) for patch in listed] for view, listed in patches.items()},
        stimuli=[Stimulus(**stimulus) for stimulus in stimuli],
        **rest,
    )
    if any(max(stimulus.patches, default=-1) >= len(head.patches[stimulus.view]) for stimulus in head.stimuli):
        raise IndexError("a stimulus lists a patch that its view lacks")
    return head
