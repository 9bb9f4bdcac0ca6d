"""The child process of jobs.py: python worker.py PACKAGE SYS_PATH. It answers pickled calls until its input closes."""

from __future__ import annotations

import json
import os
import pickle
import signal
import sys
import threading
import traceback
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any


def serve(package: str) -> None:
    from facemap_core.base.errors import InputError

    replies, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # whatever a library prints stays out of the replies

    def send(kind: str, value: Any) -> None:
        with lock:
            pickle.dump((kind, value), replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()

    def answer(name: str, args: tuple, kwargs: dict[str, Any]) -> Any:
        module, _, function = name.rpartition(":")
        call = getattr(import_module(f"{package}.work.{module}" if module else "facemap_core"), function)
        return call(*args, progress=lambda stage, done: send("progress", (stage, float(done))), **kwargs)

    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        try:
            send("result", answer(*pickle.load(sys.stdin.buffer)))
        except InputError as error:
            send("error", error)
        except BrokenPipeError:
            return
        except Exception as error:
            traceback.print_exc()
            send("crash", f"{type(error).__name__}: {error}")


def mount(package: str) -> None:
    """Make the add-on importable under the name that Blender gave it, such as bl_ext.user_default.facemap3d."""
    parts = package.split(".")
    for depth in range(1, len(parts) + 1):
        name = ".".join(parts[:depth])
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [str(Path(__file__).parent)] if name == package else []


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Blender decides what Ctrl+C means
    sys.path[:] = json.loads(sys.argv[2])
    mount(sys.argv[1])
    serve(sys.argv[1])
