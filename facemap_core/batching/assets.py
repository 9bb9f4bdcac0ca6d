"""The files that a job's patterns name, each under a name that no other has."""

from __future__ import annotations

import glob
import os
import re
from collections import Counter
from collections.abc import Collection
from itertools import takewhile
from pathlib import Path, PurePosixPath

from facemap_core.base.errors import InputError
from facemap_core.base.files import folded_name
from facemap_core.base.suffixes import MODEL_SUFFIXES, PICTURE_SUFFIXES, SPLAT_SUFFIXES
from facemap_core.batching.job_file import Job
from facemap_core.batching.steps import MODEL, PICTURE, SOURCE, SPLATS, TASKS, split_name

MOST_ASSETS = 100_000
_WILD = re.compile(r"[*?\[]")


def find_assets(job: Job) -> tuple[dict[str, Path], list[str]]:
    """The assets by name, and the patterns that matched nothing. A name is a path below the patterns' shared folder."""
    patterns = [_split(job.folder, pattern) for pattern in job.inputs]
    for root, _ in patterns:
        if root.resolve().is_relative_to(job.output):
            raise InputError(f"the output folder {job.output} holds the inputs; give the results a folder of their own")
    excluded = {path for pattern in job.exclude for path in _matches(*_split(job.folder, pattern))}
    found: set[Path] = set()
    unmatched = []
    for pattern, (root, rest) in zip(job.inputs, patterns, strict=True):
        paths = [path for path in _matches(root, rest) if not path.parent.resolve().is_relative_to(job.output)]
        if not _WILD.search(pattern) and rest != "**/*":
            paths = paths or [root / PurePosixPath(pattern).name]  # one that was named and is missing has failed
        elif "*" in (PurePosixPath(rest).suffix or "*"):  # textures and notes lie beside the models
            suffixes = _readable(job)
            paths = [path for path in paths if path.suffix.lower() in suffixes]
        found.update(paths)
        unmatched += [] if paths else [pattern]
    if not any(path.exists() for path in found - excluded):
        raise InputError(f"no file matches {', '.join(job.inputs):.200}; patterns start from {job.folder}")
    try:
        top = Path(os.path.commonpath([root for root, _ in patterns]))
    except ValueError:
        raise InputError("the inputs are on several drives; write a job for each") from None
    return _named(found - excluded, top), unmatched


def _split(folder: Path, pattern: str) -> tuple[Path, str]:
    """The folder that is spelled out, and the pattern below it."""
    whole = Path(os.path.normpath(folder / pattern))
    if os.path.isdir(whole):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        return whole, "**/*"
    if os.path.lexists(whole):
        return whole.parent, glob.escape(whole.name)
    parts = PurePosixPath(pattern).parts
    plain = list(takewhile(lambda part: not _WILD.search(part), parts[:-1]))
    return Path(os.path.normpath(folder.joinpath(*plain))), "/".join(parts[len(plain) :])


def _matches(root: Path, pattern: str) -> list[Path]:
    """Suffixes match in any letter case."""
    any_case = re.sub(
        r"\.\w+$", lambda end: re.sub(r"[a-z]", lambda c: f"[{c[0]}{c[0].upper()}]", end[0].lower()), pattern
    )
    paths = []
    for name in glob.iglob(any_case, root_dir=root, recursive=True):  # noqa: PTH207 - Path.glob takes hidden files too
        if not (root / name).is_dir():
            paths.append(root / name)
        if len(paths) > MOST_ASSETS:
            raise InputError(f"{root / pattern} matches more than {MOST_ASSETS:,} files; narrow it, or split the job")
    return paths


def _readable(job: Job) -> set[str]:
    suffixes = {MODEL: MODEL_SUFFIXES, SPLATS: SPLAT_SUFFIXES, PICTURE: PICTURE_SUFFIXES}
    first = [set(TASKS[step.task].reads) for step in job.steps if step.source == SOURCE]
    return {suffix for kind in set.intersection(*first) or first[0] for suffix in suffixes[kind]}


def _named(paths: Collection[Path], top: Path) -> dict[str, Path]:
    """Files that differ only in their format get it in their names. Letter case is no difference, on some disks."""
    stems = {
        path: (path.parent.relative_to(top) / (split_name(path)[0].rstrip(". ") or "_")).as_posix() for path in paths
    }
    counts = Counter(map(folded_name, stems.values()))
    named, taken = {}, set(counts)
    for path in sorted(paths):
        name = stems[path]
        if counts[folded_name(name)] > 1:
            name += "_" + split_name(path)[1].replace(".", "_")
            while folded_name(name) in taken:
                name += "_"
            taken.add(folded_name(name))
        named[name] = path
    return named
