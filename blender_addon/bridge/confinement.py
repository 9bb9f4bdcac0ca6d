"""Opening a stranger's file so that nothing but its own assets can end up in what we write."""

from __future__ import annotations

import glob
import os
import re
import shutil
import tempfile
from pathlib import Path

import bpy

from facemap_core.base.errors import InputError
from facemap_core.formats.assets import TRUSTED, Assets

from .importing import open_scene

_REFERENCE = "facemap3d_reference"  # the custom property that keeps the path of an image that is left out


def open_confined(path: Path) -> list[str]:
    """Open the file, cut the images that are not its own off from their files, and give their paths."""
    if path.suffix != ".usdz" == path.suffix.lower():  # USD looks into a package only under that spelling
        with tempfile.TemporaryDirectory() as scratch:
            return open_confined(shutil.copyfile(path, Path(scratch, f"{path.stem}.usdz")))
    assets = Assets(path)
    if path.suffix.lower().startswith(".usd"):
        _refuse_foreign(assets, _usd_layers(path))
    open_scene(path)
    bpy.data.use_autopack = False  # or saving would pack whatever file a sound or a font names
    _refuse_foreign(assets, [Path(bpy.path.abspath(library.filepath)) for library in bpy.data.libraries])
    foreign = [image for image in bpy.data.images if not all(map(assets.owns, _files_of(image)))]
    for image in foreign:
        image[_REFERENCE] = image.filepath_raw
        image.filepath_raw = os.path.join(os.devnull, bpy.path.basename(image.filepath))  # noqa: PTH118
        image.buffers_free()
    return [image[_REFERENCE] for image in foreign]


def restore_references() -> None:
    """For a .blend file, which only names its images."""
    for image in bpy.data.images:
        if _REFERENCE in image:
            image.filepath_raw = str(image.pop(_REFERENCE))


def _refuse_foreign(assets: Assets, linked: list[Path]) -> None:
    for file in linked:
        if os.path.isfile(file) and not assets.owns(file):  # noqa: PTH113
            raise InputError(f"it links to {file}, outside its folder; if you trust it, list that folder in {TRUSTED}")


def _files_of(image: bpy.types.Image) -> list[Path]:
    """Those that exist of its file, its tiles or its frames."""
    if not image.filepath or (image.packed_file and image.source == "FILE"):
        return []
    path = Path(bpy.path.abspath(image.filepath, library=image.library))
    if image.source in ("TILED", "SEQUENCE") and os.path.isdir(path.parent):  # noqa: PTH112
        return list(path.parent.glob(re.sub(r"(<\w+>|\d)+", "*", glob.escape(path.name))))
    return [path] if os.path.isfile(path) else []  # noqa: PTH113


def _usd_layers(path: Path) -> list[Path]:
    """The files that a USD file is composed of, and the packages that it takes textures from."""
    if not bpy.app.build_options.usd:
        return []
    getattr(bpy.utils, "expose_bundled_modules", lambda: None)()
    from pxr import Tf, UsdUtils

    try:
        layers, files, _ = UsdUtils.ComputeAllDependencies(str(path))
    except Tf.ErrorException:
        raise InputError("it, or a layer of it, is damaged; export it again") from None
    names = [*(layer.realPath for layer in layers), *(name for name in files if name.endswith("]"))]
    return [Path(name[: name.rindex("[")] if name.endswith("]") else name) for name in names]
