"""The files that a model refers to: finding them on reading, and placing them on writing."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path, PureWindowsPath

from facemap_core.image.encoded import EncodedImage


def find_asset(folder: Path, reference: str) -> Path | None:
    """The file that `reference` means. Paths from another machine are looked up by name, in any letter case."""
    written = PureWindowsPath(reference.strip().strip('"'))
    try:
        if not written.anchor and (direct := folder.joinpath(*written.parts)).is_file():
            return direct
        for kept in range(len(written.parts) - bool(written.anchor), 0, -1):
            found: Path | None = folder
            for part in written.parts[-kept:]:
                listing = sorted(found.iterdir()) if found and found.is_dir() else []
                found = next((path for path in listing if path.name.casefold() == part.casefold()), None)
            if found and found.is_file():
                return found
    except (OSError, ValueError):
        pass
    return None


def read_image(folder: Path, reference: str, files: list[Path]) -> EncodedImage | None:
    """A texture, noted in `files`. None when it is missing, or is no image: a model cannot make us copy other files."""
    path = find_asset(folder, reference)
    if path is None:
        return None
    files.append(path)
    image = EncodedImage(path.name, path.read_bytes())
    return image if image.mime else None


def place_image(folder: Path, image: EncodedImage, outputs: dict[Path, bytes]) -> str:
    """Add the image to `outputs` unless `folder` has it already, and give its name. No other file is replaced."""
    name = Path(re.sub(r"[^\w.\-]", "_", image.name).lstrip(".") or "texture")
    if not name.suffix:
        name = name.with_suffix("." + (image.mime or "image/png").split("/")[1].replace("jpeg", "jpg"))
    path = folder / name
    present = outputs.get(path, path.read_bytes() if path.is_file() else None)
    if present not in (None, image.data):
        path, present = path.with_stem(f"{path.stem}_{hashlib.sha256(image.data).hexdigest()[:8]}"), None
    if present is None:
        outputs[path] = image.data
    return path.name
