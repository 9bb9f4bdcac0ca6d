"""Running one entrant in a process of its own, which keeps their libraries apart and their memory measurable."""

from __future__ import annotations

import multiprocessing
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.race.heads import merged
from facemap_core.formats.files import load
from facemap_core.mesh.types import Mesh, Model

Result = TypeVar("Result")


class MissingPeerError(Exception):
    """A peer is not installed. The message says how to get it."""


@dataclass
class Job:
    """A head, as a file and in memory, and the stopwatch that an entrant puts around its decimation alone."""

    file: Path
    keys: tuple[str, ...] = ()  # the shape keys that will be judged
    seconds: list[float] = field(default_factory=list)
    megabytes: list[int] = field(default_factory=list)  # the process's peak when each timing ended

    @cached_property
    def model(self) -> Model:
        return load(self.file)

    @cached_property
    def mesh(self) -> Mesh:
        return merged(self.model, self.keys)

    @contextmanager
    def timed(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds.append(time.perf_counter() - start)
        self.megabytes.append(peak_megabytes())


def apart(function: Callable[..., Result], *arguments: Any) -> Result:
    # A child of the fork server starts small. A spawned one would inherit this process's peak memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


@contextmanager
def skipping(name: str, skipped: dict[str, str]) -> Iterator[None]:
    """Note why an entrant is missing or has crashed, and let the race go on."""
    try:
        yield
    except (MissingPeerError, BrokenProcessPool, subprocess.CalledProcessError) as error:
        skipped[name] = str(error)


def peak_megabytes() -> int:
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return round(peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
