"""Long work in a child process, so that Blender stays alive, Esc stops it at once, and a crash costs nothing.

The child is kept for a while after a job, which spares the next one its imports.
"""

from __future__ import annotations

import json
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy

_IDLE_SECONDS = 180.0


class JobError(Exception):
    """The work failed for a reason other than its input."""


class Job:
    """A call to `facemap_core.<function>`, or to "module:function" in the work package. It also gets `progress`."""

    def __init__(self, function: str, /, *args: Any, **kwargs: Any) -> None:
        self._request = function, args, kwargs
        self.progress = "Starting", 0.0
        self._outcome: tuple[str, Any] = (
            "error",
            JobError("it ended without a result; the machine may be out of memory"),
        )
        self._thread = threading.Thread(target=self._converse, daemon=True)

    def start(self) -> None:
        self._worker = _Worker.take()
        self._thread.start()

    def finished(self, wait: float | None = 0.0) -> bool:
        self._thread.join(wait)
        return not self._thread.is_alive()

    def cancel(self) -> None:
        if not self.finished():
            self._worker.process.kill()
            self._thread.join()

    def result(self) -> Any:
        kind, value = self._outcome
        if kind == "error":
            raise value
        return value

    def _converse(self) -> None:
        requests, replies = self._worker.process.stdin, self._worker.process.stdout
        assert requests and replies
        try:
            pickle.dump(self._request, requests, pickle.HIGHEST_PROTOCOL)
            requests.flush()
            while (message := pickle.load(replies))[0] == "progress":
                self.progress = message[1]
        except Exception as error:
            if not isinstance(error, EOFError | BrokenPipeError | pickle.UnpicklingError):
                self._outcome = "error", error
            self._worker.stop()
        else:
            self._outcome = ("error", JobError(message[1])) if message[0] == "crash" else message
            self._worker.rest()


class _Worker:
    idle: list[_Worker] = []  # noqa: RUF012 - whoever removes a worker from this list owns it

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-I", str(Path(__file__).with_name("worker.py")), __package__, json.dumps(_child_path())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_child_environment(),
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    @classmethod
    def take(cls) -> _Worker:
        with suppress(IndexError):
            worker = cls.idle.pop()
            worker.timer.cancel()
            if worker.process.poll() is None:
                return worker
            worker.stop()
        return cls()

    def rest(self) -> None:
        self.timer = threading.Timer(_IDLE_SECONDS, self.retire)
        self.timer.daemon = True
        self.timer.start()
        self.idle.append(self)

    def retire(self) -> None:
        with suppress(ValueError):
            self.idle.remove(self)
            self.timer.cancel()
            self.stop()

    def stop(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()


def stop_worker() -> None:
    for worker in list(_Worker.idle):
        worker.retire()


def _child_path() -> list[str]:
    """Ours, which holds the extension's wheels, without Blender's scripts: those only work inside Blender."""
    scripts = Path(bpy.utils.system_resource("SCRIPTS")).resolve()
    return [str(path) for entry in sys.path if not (path := Path(entry).resolve()).is_relative_to(scripts)]


def _child_environment() -> dict[str, str]:
    ours = {}
    if bpy.app.binary_path:
        ours["FACEMAP3D_BLENDER"] = bpy.app.binary_path
    if __package__.startswith("bl_ext."):
        ours["NUMBA_CACHE_DIR"] = bpy.utils.extension_path_user(__package__, path="compiled", create=True)
    return ours | dict(os.environ)
