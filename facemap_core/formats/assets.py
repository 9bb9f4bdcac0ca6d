"""The files that a model refers to: finding them on reading, and placing them on writing.

A model from a stranger must not make us copy, or replace, files that are not its own. docs/limits.md has the rules.
"""

from __future__ import annotations

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from facemap_core.base.errors import InputError
from facemap_core.base.files import folded_name
from facemap_core.base.limits import check_file_size
from facemap_core.base.notices import warn
from facemap_core.image.encoded import EncodedImage

TRUSTED = "FACEMAP3D_ASSETS"
_TEXTURE_FOLDER = re.compile(r"(?i)(.*[ _.-])?(tex|textures?)|maps|materials?|(source)?images|assets")
_LEVELS_UP = 3
_UNDECODED = re.compile("[\udc80-\udcff\ufffd]")
_DEVICES = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")  # not files on Windows
_LONGEST_STEM = 150  # bytes; file systems take 255


class Assets:
    """The outside files of one model."""

    def __init__(self, model: Path) -> None:
        self.model = model
        self.foreign: dict[str, None] = {}  # references to files that exist, but are not the model's
        self.used = {model: None}
        self._listings: dict[Path, list[str]] = {}
        self._images: dict[Path, EncodedImage | None] = {}

    @property
    def files(self) -> tuple[Path, ...]:
        """The model, and every file found so far."""
        return tuple(self.used)

    def find(self, reference: str, folder: Path | None = None) -> Path | None:
        """The model's own file that a path or a URI means, seen from `folder` or else from the model's."""
        reference = reference.strip().strip('"')
        spellings = dict.fromkeys((reference, unquote(reference, errors="surrogateescape")))
        foreign = False
        for path in (path for text in spellings for path in self._matches(text, folder or self.model.parent)):
            if self.owns(path):
                self.used[path] = None
                return path
            foreign = True
        if foreign:
            self.foreign[reference] = None
        return None

    def read(self, path: Path) -> bytes:
        check_file_size(path.stat().st_size, path.name)
        return path.read_bytes()

    def image(self, path: Path | None) -> EncodedImage | None:
        """The same object each time. None when the file is missing, or is no picture."""
        if path and path not in self._images:
            image = EncodedImage(path.name, self.read(path))
            self._images[path] = image if image.mime else None
        return self._images[path] if path else None

    def owns(self, path: Path) -> bool:
        """Whether the file really lies, after any links, in the model's folder, a texture folder or a trusted one."""
        real = Path(os.path.realpath(path))
        return any(real.is_relative_to(root) for root in (*self._homes, *_trusted_folders())) or any(
            above in real.parent.parents and _TEXTURE_FOLDER.fullmatch(real.relative_to(above).parts[0])
            for home in self._homes
            for above in home.parents[:_LEVELS_UP]
            if above not in (above.parent, Path(os.path.realpath(os.path.expanduser("~"))))  # noqa: PTH111
        )

    def report_foreign(self) -> None:
        if self.foreign:
            way_out = f"if you trust it, list that folder in {TRUSTED}"
            warn(f"{self.model}: left out {listed(list(self.foreign))}, outside its folder; {way_out}")

    @cached_property
    def _homes(self) -> set[Path]:
        """Both, as the model itself may be a link."""
        return {Path(os.path.realpath(self.model.parent)), Path(os.path.realpath(self.model)).parent}

    def _matches(self, reference: str, folder: Path) -> Iterator[Path]:
        """Files at the path as written, and then at ever shorter ends of it, as for a path from another machine."""
        reference = re.sub(r"(?i)^file:(//(localhost)?(?=/))?(/(?=[a-z]:))?", "", reference).replace("\\", "/")
        written = PureWindowsPath(reference)
        parts = written.parts[bool(written.anchor) :]
        # Merely looking at a network share would call its host.
        trusted = any(Path(os.path.normpath(reference)).is_relative_to(root) for root in _trusted_folders())
        if written.anchor and (trusted or not reference.startswith("//")) and os.path.isfile(reference):  # noqa: PTH113
            yield Path(reference)
        for start in range(max(len(parts) - 32, 0), len(parts)):
            found: Path | None = folder
            for part in parts[start:]:
                found = found and self._entry(found, part)
            if found and os.path.isfile(found):  # noqa: PTH113  # Path.is_file raises on an impossible name
                yield found

    def _entry(self, folder: Path, name: str) -> Path | None:
        """Letter case and the form of accents change between systems, and old exporters wrote no UTF-8."""
        if os.path.exists(folder / name):  # noqa: PTH110
            return folder / name
        if folder not in self._listings:
            self._listings[folder] = _names_in(folder)
        entries = self._listings[folder]
        if alike := [entry for entry in entries if folded_name(entry) == folded_name(name)]:
            return folder / alike[0]
        alike = [one for one in entries if _UNDECODED.search(name + one) and _ascii_part(one) == _ascii_part(name)]
        return folder / alike[0] if len(alike) == 1 else None


def listed(references: list[str]) -> str:
    return f"{references[0]!r:.200}" + (f" and {len(references) - 1} more" if references[1:] else "")


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(path.name for path in folder.iterdir())
    except OSError:
        return []


def _ascii_part(name: str) -> str:
    return re.sub(r"[^ -~]+", "?", unicodedata.normalize("NFC", name)).lower()


@contextmanager
def trusting(paths: Sequence[Path]) -> Iterator[None]:
    """Count these among any model's own files. The setting is the whole process's, so that Blender gets it too."""
    before = os.environ.get(TRUSTED, "")
    os.environ[TRUSTED] = os.pathsep.join([before, *dict.fromkeys(map(os.path.normpath, paths))])
    try:
        yield
    finally:
        os.environ[TRUSTED] = before


def _trusted_folders() -> list[Path]:
    named = [Path(entry).expanduser() for entry in os.environ.get(TRUSTED, "").split(os.pathsep) if entry]
    return [form for folder in named for form in (folder.absolute(), Path(os.path.realpath(folder)))]


def file_name(image: EncodedImage) -> Path:
    """A plain name for the image that ends as its kind of picture does, whatever the model called it."""
    from facemap_core.image.codec import suffixes_of

    name = Path(re.sub(r"[^\w.\-]", "_", unicodedata.normalize("NFC", image.name)).lstrip(".") or "texture")
    suffixes = suffixes_of(image.mime)
    stem, suffix = (name.stem, name.suffix) if name.suffix.lower() in suffixes else (name.name, suffixes[0])
    stem = stem.encode()[:_LONGEST_STEM].decode(errors="ignore")
    return Path("_" * bool(_DEVICES.match(stem)) + stem + suffix)


def holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def place_image(folder: Path, image: EncodedImage, outputs: dict[Path, bytes]) -> str:
    """Add the image to `outputs` unless `folder` has it already, and give its name. No other file is replaced."""
    name, digest = file_name(image), hashlib.sha256(image.data).hexdigest()
    for path in (folder / f"{name.stem}{tail}{name.suffix}" for tail in ("", f"_{digest[:8]}", f"_{digest}")):
        # Names that differ only in letter case are one file on Windows and macOS.
        planned = next((other for other in outputs if folded_name(str(other)) == folded_name(str(path))), None)
        if planned:
            if outputs[planned] == image.data:
                return planned.name
        elif not os.path.lexists(path):
            outputs[path] = image.data
            return path.name
        elif holds(path, image.data):
            return path.name
    raise InputError(f"other files have the name of the texture {name}; write to an empty folder")
