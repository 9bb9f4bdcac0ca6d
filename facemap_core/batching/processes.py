"""Running each asset in a process that is kept warm, so that one which crashes or hangs takes no other with it.

multiprocessing would not do: its children import the caller's script again, and a Dask worker may not have any.
"""

from __future__ import annotations

import json
import os
import queue
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from facemap_core.batching.results import STATE, Order, StepResult
from facemap_core.batching.worker import cut_short, stop

_START = "import json, sys; sys.path[:] = json.loads(sys.argv[1]); import facemap_core.batching.worker as w; w.serve()"
_THREAD_LIMITS = ("NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_IDLE_SECONDS = 10  # a cluster's workers outlive the batch, and should get their memory back
LOG = "workers.log"


class Processes:
    """As many workers as there are threads calling `run`."""

    def __init__(self, threads_each: int) -> None:
        self._environment = dict.fromkeys(_THREAD_LIMITS, str(threads_each)) | os.environ
        self._lock, self._closed = threading.Lock(), False
        self._idle: dict[_Worker, threading.Timer] = {}
        self._busy: set[_Worker] = set()

    def run(self, order: Order) -> list[StepResult]:
        """A worker that dies is replaced once, as it may have been killed for another's sake."""
        deadline, steps = time.monotonic() + order.timeout, [step.name for step in order.steps]
        results: list[StepResult] = []
        why = "the batch was stopped"
        for _ in range(2):
            if not (worker := self._take(Path(order.output, STATE, LOG))):
                break
            answered = worker.ask(order, deadline)
            results += answered[len(results) :]
            self._release(worker, is_sound=len(answered) == len(steps))
            if len(results) == len(steps):
                break
            if time.monotonic() >= deadline:
                why = f"it was not done after {order.timeout:g} s; raise --timeout"
                break
            why = f"its worker died twice (status {worker.status}); if memory ran out, use fewer --workers"
        return results + cut_short(steps[len(results) :], why)

    def close(self) -> None:
        with self._lock:
            self._closed, idle = True, list(self._idle)
            for worker in self._busy:
                worker.kill()
        for worker in idle:
            self._retire(worker)

    def _take(self, log: Path) -> _Worker | None:
        with self._lock:
            if self._closed:
                return None
            if worker := next((one for one in self._idle if one.log == log), None):
                self._idle.pop(worker).cancel()
            self._busy.add(worker := worker or _Worker(self._environment, log))
            return worker

    def _release(self, worker: _Worker, is_sound: bool) -> None:
        with self._lock:
            self._busy.remove(worker)
            if is_sound and not self._closed:
                self._idle[worker] = timer = threading.Timer(_IDLE_SECONDS, self._retire, [worker])
                timer.daemon = True
                timer.start()
                return
        worker.close()

    def _retire(self, worker: _Worker) -> None:
        with self._lock:
            timer = self._idle.pop(worker, None)
        if timer:
            timer.cancel()
            worker.close()


class _Worker:
    def __init__(self, environment: dict[str, str], log: Path) -> None:
        self.log = log
        with log.open("ab") if log.parent.is_dir() else Path(os.devnull).open("ab") as errors:
            self._process: Any = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, json.dumps([str(Path(p).absolute()) for p in sys.path])],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=environment,
                start_new_session=True,
            )
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def status(self) -> int:
        return self._process.returncode

    def ask(self, order: Order, deadline: float) -> list[StepResult]:
        """The results that came before the worker died or the time ran out."""
        results: list[StepResult] = []
        with suppress(OSError, queue.Empty):
            self._process.stdin.write(json.dumps(asdict(order)).encode() + b"\n")
            self._process.stdin.flush()
            while len(results) < len(order.steps) and (
                line := self._lines.get(timeout=max(deadline - time.monotonic(), 0))
            ):
                results += [StepResult(**json.loads(line))] if line.startswith(b"{") and line.endswith(b"\n") else []
        return results

    def kill(self) -> None:
        with suppress(OSError):
            stop(self._process.pid)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()

    def _listen(self) -> None:
        with self._process.stdout as stream:
            for line in stream:
                self._lines.put(line)
        self._lines.put(b"")
