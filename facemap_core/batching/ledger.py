"""One asset's records of finished work, and the way its outputs reach their place whole."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock

from facemap_core.base.files import check_output, write_files
from facemap_core.batching.results import STATE

_Digests = dict[str, str | None]


@dataclass
class Record:
    settings: str  # a digest of the release and the options
    inputs: _Digests  # by path from the output folder, so that a project can move
    outputs: _Digests = field(default_factory=dict)  # by path from the asset's folder
    files: list[str] = field(default_factory=list)  # the main ones among them
    products: list[str] = field(default_factory=list)  # those that a later step reads
    anchors: dict[str, list[float]] | None = None  # of the face on those
    notes: list[str] = field(default_factory=list)


class Ledger:
    def __init__(self, output: Path, name: str) -> None:
        self.output, self.name = output, name
        self._id = hashlib.sha256(os.fsencode(name)).hexdigest()[:20]
        self._digests: dict[Path, str | None] = {}
        # As deep as a step's folder, so that a relative link written in it holds after the move.
        self.drafts_folder = output.joinpath(STATE, self._id, *["_"] * name.count("/"))

    def lock(self) -> FileLock:
        """Another batch, or a worker that outlived its driver, may be at this asset. Death releases the lock."""
        return FileLock(self.output / STATE / f"{self._id}.lock")

    def folder(self, step: str) -> Path:
        return self.output / step / self.name

    def begin(self, settings: Any, inputs: Iterable[Path]) -> Record:
        """The record of work that is about to be done."""
        text = json.dumps(settings, sort_keys=True)
        return Record(hashlib.sha256(text.encode()).hexdigest(), self.digests(inputs))

    def digests(self, inputs: Iterable[Path]) -> _Digests:
        return {self.relative(path): self._digest(path) for path in inputs}

    def relative(self, path: Path) -> str:
        with suppress(ValueError):  # another drive
            path = Path(os.path.relpath(path, self.output))
        return path.as_posix()

    def finished(self, step: str, wanted: Record) -> Record | None:
        """The record of this same work, if nothing that it read or wrote has changed since."""
        record = self._read(step)
        if not record or record.settings != wanted.settings or not wanted.inputs.items() <= record.inputs.items():
            return None
        unchanged = self._unchanged(self.output, record.inputs), self._unchanged(self.folder(step), record.outputs)
        return record if sum(map(len, unchanged)) == len(record.inputs) + len(record.outputs) else None

    @contextmanager
    def drafts(self) -> Iterator[Path]:
        """An empty folder to write in."""
        top = self.output / STATE / self._id
        shutil.rmtree(top, ignore_errors=True)
        self.drafts_folder.mkdir(parents=True)
        try:
            yield self.drafts_folder
        finally:
            shutil.rmtree(top, ignore_errors=True)

    def publish(self, step: str, record: Record, drafts: Path, sources: Collection[Path]) -> None:
        """Move the drafts into place, and remove what an earlier run wrote there and nobody has changed."""
        folder, earlier = self.folder(step), self._read(step)
        written = {path.relative_to(drafts).as_posix(): path for path in sorted(drafts.rglob("*")) if path.is_file()}
        record.outputs = {name: _digest(path) for name, path in written.items()}
        for name in written:
            check_output(folder / name, sources)
        stale = self._unchanged(folder, earlier.outputs) if earlier else []
        # The main files go last: whoever sees one can rely on its textures.
        for name in sorted(written, key=record.files.__contains__):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            written[name].replace(folder / name)
            self._digests[_plain(folder / name)] = record.outputs[name]
        same_files = {name.casefold() for name in written}
        for name in stale:
            if name.casefold() not in same_files and _is_below(name):
                (folder / name).unlink(missing_ok=True)
        self.keep(step, record)

    def keep(self, step: str, record: Record) -> None:
        write_files({self._file(step): json.dumps(asdict(record)).encode()})

    def _read(self, step: str) -> Record | None:
        """A record that cannot be read only costs doing the work again."""
        try:
            return Record(**json.loads(self._file(step).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def _file(self, step: str) -> Path:
        return self.output / STATE / f"{self._id}.{step}.json"

    def _unchanged(self, folder: Path, digests: _Digests) -> list[str]:
        return [name for name, digest in digests.items() if self._digest(folder / name) == digest]

    def _digest(self, path: Path) -> str | None:
        if (path := _plain(path)) not in self._digests:
            self._digests[path] = _digest(path)
        return self._digests[path]


def _plain(path: Path) -> Path:
    return Path(os.path.normpath(path))


def _is_below(name: str) -> bool:
    return not Path(name).anchor and ".." not in PurePosixPath(name.replace("\\", "/")).parts


def _digest(path: Path) -> str | None:
    """None for what is missing, or is no plain file."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
    return None
