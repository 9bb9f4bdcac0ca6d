"""Calling the add-on's bridge in a headless Blender: the bpy module, or an executable that the user names."""

from __future__ import annotations

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from facemap_core.base.errors import InputError
from facemap_core.formats import portable

_SCRIPT = Path(__file__).parents[2] / "blender_addon" / "bridge" / "headless.py"
_IN_MAC_BUNDLE = "Contents/MacOS/Blender"
_FLAGS = ("--background", "--factory-startup", "--disable-autoexec", "-noaudio", "--python-exit-code", "1")


def call_blender(function: str, *args: Any) -> Any:
    """The result of "module:function" of the blender_addon package, called in a Blender with factory settings."""
    with tempfile.TemporaryDirectory(prefix="facemap3d-") as scratch:
        folder = Path(scratch)
        portable.dump((function, args), folder / "request")
        command, environment = blender_command(scratch), blender_environment(scratch)
        try:
            child = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, text=True, errors="replace"
            )
        except OSError as error:
            raise InputError(f"{command[0]} cannot be started ({error.strerror}); name Blender's executable") from None
        if not (folder / "reply").is_file():
            said = [line for line in child.stderr.splitlines() if line.strip()][-1:] or [f"status {child.returncode}"]
            raise InputError(f"Blender stopped ({said[0]:.200}); check that the file opens in Blender 4.2 or later")
        result = portable.load(folder / "reply")
    if isinstance(result, InputError):
        raise result
    return result


def blender_environment(folder: str) -> dict[str, str]:
    """The user's own add-ons and start-up scripts stay out of it, and Blender's leftovers go with the folder."""
    return os.environ | {"BLENDER_USER_RESOURCES": str(Path(folder, "user")), "TMPDIR": folder}


def blender_command(folder: str) -> list[str]:
    if named := os.environ.get("FACEMAP3D_BLENDER"):
        path = Path(named).expanduser().absolute()
        if not (executable := shutil.which(named) or shutil.which(path) or shutil.which(path / _IN_MAC_BUNDLE)):
            raise InputError(f"there is no Blender at {named}; name its executable")
        return [str(executable), *_FLAGS, "--python", str(_SCRIPT), "--", "[]", folder]
    if not importlib.util.find_spec("bpy"):
        raise InputError("this needs Blender; install facemap3d's `blender` extra, or name one with --blender PATH")
    # Blender's scripts are on the path of a process that has imported bpy, and would hide the module itself.
    path_list = [str(Path(entry).absolute()) for entry in sys.path if not Path(entry).match("scripts/modules")]
    return [sys.executable, "-I", str(_SCRIPT), json.dumps(path_list), folder]
