"""Reading and writing files without ever leaving half of one, or touching a source."""

from __future__ import annotations

import io
import json
import os
import secrets
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from facemap_core.base.errors import InputError
from facemap_core.base.limits import check_file_size

PathLike = str | os.PathLike[str]


def read_bytes(path: Path) -> bytes:
    try:
        check_file_size(path.stat().st_size)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}); check the path") from None
    if not data:
        raise InputError("the file is empty; export it again")
    return data


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 as Windows saves it, with any line ends."""
    data = read_bytes(path)
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text; save the file as UTF-8") from None


def folded_name(name: str) -> str:
    """Equal for names that some disks take for one: in another letter case, or with accents composed or not."""
    return unicodedata.normalize("NFC", name).casefold()


def third_party(package: str, name: str) -> Path:
    """A file that the build hook took from another package."""
    path = Path(__file__).parents[1] / "third_party" / package / name
    if not path.is_file():
        raise InputError(f"{path} is missing; install facemap3d with pip, which fetches it")
    return path


def check_output(path: Path, sources: Iterable[Path] = (), suffixes: Collection[str] = ()) -> None:
    """Refuse an output that cannot be written, before the work rather than after it."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: cannot write this kind of file; end the name with {', '.join(suffixes)}")
    try:
        if path.is_dir():
            raise InputError(f"{path}: is a folder; name a file")
        if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
            raise InputError(f"{path}: is a source file, and those are never overwritten; choose another name")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"{path}: cannot be written, as {folder} is not a writable folder; choose another place")
    except OSError as error:
        raise _unwritable(path, error) from None


def write_files(files: Mapping[Path, bytes], sources: Collection[Path] = ()) -> None:
    """Write every file under a temporary name, and give them their real names once all are complete."""
    for path in files:
        check_output(path, sources)
    drafts: dict[Path, Path] = {}
    try:
        for path, data in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f".{secrets.token_hex(6)}.part")
            with draft.open("xb") as stream:
                drafts[path] = draft
                stream.write(data)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise _unwritable(path, error) from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path}: cannot be written ({error.strerror}); choose another place")
