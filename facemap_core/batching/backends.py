"""Where the orders run. Each backend yields an asset's results as they come, and None several times a second."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from facemap_core.base.errors import InputError
from facemap_core.base.optional import library
from facemap_core.batching.processes import Processes
from facemap_core.batching.results import Order, StepResult
from facemap_core.batching.worker import cut_short

Results = Generator[tuple[Order, list[StepResult]] | None, None, None]

_TICK_SECONDS = 0.25
_CONNECT_SECONDS = 10
_ON_THIS_WORKER = Processes(1)  # each thread of a Dask worker stands for one core


def locally(orders: Sequence[Order], workers: int | None) -> Results:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(workers or cores, len(orders))
    processes, threads = Processes(max(1, cores // workers)), ThreadPoolExecutor(workers)
    try:
        for ended in _as_they_end({threads.submit(processes.run, order): order for order in orders}):
            yield ended and (ended[0], ended[1].result())
    finally:
        processes.close()
        threads.shutdown(cancel_futures=True)


def on_cluster(orders: Sequence[Order], scheduler: str, patience: float) -> Results:
    """Dask gives a lost worker's orders to another. Only plain data and a short function pass through it."""

    def call(module: str, tree: dict[str, Any]) -> list[dict[str, Any]]:
        # Being local, this travels by value, and so the scheduler needs no facemap3d.
        return import_module(module).run_here(tree)

    with _client(scheduler) as client:
        futures = {client.submit(call, __name__, asdict(order), pure=False): order for order in orders}
        staffed = checked = time.monotonic()
        for ended in _as_they_end(futures):
            if client.status != "running" or (ended and ended[1].cancelled()):
                raise InputError(f"the scheduler at {scheduler} was lost; run the job again to do the rest")
            if (now := time.monotonic()) > checked + 1:
                checked, staffed = now, now if _has_workers(client) else staffed
                if now - staffed > patience:
                    raise InputError(f"the cluster had no workers for {patience:g} s; start some, or raise --wait")
            yield ended and (ended[0], _cluster_results(*ended))


def run_here(tree: dict[str, Any]) -> list[dict[str, Any]]:
    """What a Dask worker calls."""
    return list(map(asdict, _ON_THIS_WORKER.run(Order.of(tree))))


def _as_they_end(futures: dict[Any, Order]) -> Generator[tuple[Order, Future[Any]] | None, None, None]:
    ended: SimpleQueue[Future[Any]] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    while futures:
        try:
            future = ended.get(timeout=_TICK_SECONDS)
        except Empty:
            yield None
        else:
            yield futures.pop(future), future


def _client(scheduler: str) -> Any:
    distributed = library("distributed", "cluster")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # what goes wrong is reported in one line
    place = {"address": scheduler}
    if scheduler.lower().endswith(".json"):
        if not Path(scheduler).is_file():
            raise InputError(f"{scheduler}: there is no such scheduler file; check the path")
        place = {"scheduler_file": scheduler}
    try:
        return distributed.Client(**place, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, LookupError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler} ({error!s:.100}); check the address") from None


def _has_workers(client: Any) -> bool:
    try:
        return bool(client.nthreads())
    except OSError:
        return False


def _cluster_results(order: Order, future: Any) -> list[StepResult]:
    try:
        return [StepResult(**result) for result in future.result()]
    except ImportError:
        why = "a worker lacks facemap3d; install it on all of them"
    except Exception as error:
        why = f"the cluster lost it ({type(error).__name__}); run the job again"
    finally:
        future.release()
    return cut_short([step.name for step in order.steps], why)
