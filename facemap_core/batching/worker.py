"""A worker process: orders come in on standard input and results go out, a line of JSON each."""

from __future__ import annotations

import json
import os
import queue
import signal
import sys
import threading
from dataclasses import asdict

from facemap_core.base.errors import one_line
from facemap_core.batching.results import Order, StepResult


def serve() -> None:
    # The pipes are kept from libraries that print, and from the Blender that a task may start.
    orders, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    from facemap_core.batching.chain import run_chain  # the driver imports this module too, and stays light

    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        for line in orders:
            waiting.put(line)
        stop(os.getpid())  # whoever gave the orders is gone

    threading.Thread(target=listen, daemon=True).start()
    while True:
        order = Order.of(json.loads(waiting.get()))
        left = [step.name for step in order.steps]
        try:
            for result in run_chain(order):
                print(json.dumps(asdict(result)), file=results, flush=True)
                left.pop(0)
        except Exception as error:
            for result in cut_short(left, one_line(error)):
                print(json.dumps(asdict(result)), file=results, flush=True)


def cut_short(steps: list[str], why: str) -> list[StepResult]:
    """The results of the steps that were left, the first of which was under way."""
    return [StepResult(step, "not run" if number else "failed", error=why) for number, step in enumerate(steps)]


def stop(worker: int) -> None:
    """Kill a worker, and where the system has process groups, what it started."""
    if sys.platform == "win32":
        os.kill(worker, signal.SIGTERM)
    else:
        os.killpg(worker, signal.SIGKILL)
