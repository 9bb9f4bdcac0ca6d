"""Progress on standard error."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from facemap_core.base.progress import Progress

_TICK_SECONDS = 0.25
_QUIET_TICKS = 2  # work that ends sooner shows no bar


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal, drawn by its own thread so that its clock runs through a compile. Logs get nothing."""
    latest, finished = ("Starting", 0.0), threading.Event()

    def report(stage: str, done: float) -> None:
        nonlocal latest
        latest = stage, done

    def draw() -> None:
        if finished.wait(_QUIET_TICKS * _TICK_SECONDS):
            return
        from tqdm import tqdm

        with tqdm(total=1.0, leave=False, bar_format="{percentage:3.0f}%|{bar:24}| {elapsed} {desc}") as bar:
            while not finished.wait(_TICK_SECONDS):
                bar.n = min(latest[1], 1.0)
                bar.set_description_str(latest[0])

    painter = threading.Thread(target=draw if sys.stderr.isatty() else None, daemon=True)
    painter.start()
    try:
        yield report
    finally:
        finished.set()
        painter.join()
