"""Compiling hot loops, and spreading them over the cores.

Kernels release the GIL and run on plain threads: numba's parallel=True compiles several times slower, and its
thread pools do not survive a fork. numba's cache misses edits to a callee in another file, so kernels that call
each other share a module. The exception is remesh/algebra.py: delete remesh/__pycache__ after editing it.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import numba
from numba.core import event

from facemap_core.base.compile_cache import secure_compile_cache
from facemap_core.base.progress import Progress

secure_compile_cache()

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS: int = numba.config.NUMBA_NUM_THREADS
_SMALLEST_SHARE = 3000  # below this many items, starting a thread costs more than it saves
_FLAGS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "arcp", "nsz", "reassoc"}}


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls."""
    return numba.njit(cache=True, **_FLAGS)(function)


def lean_kernel(function: Function) -> Function:
    """Compile a loop that Python calls and that allocates nothing, so that passing arrays around in it is free."""
    return numba.njit(cache=True, _nrt=False, no_cfunc_wrapper=True, **_FLAGS)(function)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call. It cannot allocate: that spares it all reference counting."""
    return numba.njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_FLAGS)(function)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(function, items))


def over_range(loop: Callable[..., None], count: int, *args: Any) -> None:
    """Call `loop(start, stop, *args)` on shares of range(count), at once. Shares must not write to the same place."""
    shares = min(THREADS, count // _SMALLEST_SHARE)
    if shares < 2:
        loop(0, count, *args)
    else:
        parallel_map(lambda i: loop(count * i // shares, count * (i + 1) // shares, *args), range(shares))


@contextmanager
def reporting_compiles(progress: Progress) -> Iterator[Progress]:
    """Yield `progress`, which is also told whenever the work has to wait for the compiler."""
    caller, latest = threading.current_thread(), ("Starting", 0.0)

    def report(stage: str, done: float) -> None:
        nonlocal latest
        latest = stage, done
        progress(stage, done)

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            if threading.current_thread() is caller:
                progress(f"{latest[0]} (compiling, first run only)", latest[1])

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield report
