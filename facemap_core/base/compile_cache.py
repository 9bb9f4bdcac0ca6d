"""Keeping numba's cache of compiled kernels, which is pickles and machine code, where strangers cannot write."""

from __future__ import annotations

import atexit
import os
import shutil
import stat
import tempfile
from pathlib import Path

import numba
from numba.misc.appdirs import user_cache_dir

from facemap_core.base.notices import warn


def secure_compile_cache() -> None:
    """Call this before any kernel is defined. By default the cache is beside the code, and as safe as the code."""
    named = os.environ.get("NUMBA_CACHE_DIR", "")
    if hasattr(os, "getuid") and (named or not os.access(Path(__file__).parent, os.W_OK)):
        named = str(_private(Path(named or user_cache_dir("numba", False)).absolute()))
    # numba also takes these from a .numba_config.yaml in the current folder, which may be a folder of inputs.
    os.environ["NUMBA_CACHE_DIR"] = named
    os.environ.setdefault("NUMBA_CACHE_LOCATOR_CLASSES", "")
    numba.config.reload_config()


def _private(wanted: Path) -> Path:
    for folder in (wanted, wanted / f"facemap3d-{os.getuid()}"):
        if _is_private(folder):
            return folder
    scratch = tempfile.mkdtemp(prefix="facemap3d-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    warn(f"{wanted} is no private folder, so every run compiles again; set NUMBA_CACHE_DIR to one")
    return Path(scratch)


def _is_private(folder: Path) -> bool:
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for path in (folder, folder.resolve()):
            is_ours_below = False
            for status in (place.lstat() for place in (path, *path.parents)):
                is_open = stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_IWOTH
                # In a sticky folder, such as /tmp, nobody else can replace what we own.
                if is_open and not (status.st_mode & stat.S_ISVTX and is_ours_below):
                    return False
                is_ours_below = status.st_uid in (0, os.getuid())
    except OSError:
        return False
    return os.access(folder, os.W_OK)
