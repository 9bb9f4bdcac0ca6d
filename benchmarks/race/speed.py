"""The speed race: time and peak memory to cut a large head to 1%, and one about ten times as large."""

from __future__ import annotations

import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import facemap_core
from benchmarks.race.entrants import ENTRANTS
from benchmarks.race.heads import refined
from benchmarks.race.runs import Job, apart, skipping

RATIO = 0.01
_LONG_SECONDS = 20  # a run this long is not repeated


def race(file: Path, sizes: Sequence[int], names: Sequence[str], repeats: int) -> dict[str, Any]:
    runs: dict[str, list[dict[str, Any]]] = {}
    skipped: dict[str, str] = {}
    source = facemap_core.load(file)
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.glb"), Path(folder, "large.glb")
        facemap_core.save(refined(source, 0), small)
        for size in sizes:
            facemap_core.save(refined(source, size), large)
            for name in [name for name in names if name not in skipped]:
                print(f"{file.name} at about {size:,} triangles: {name}", file=sys.stderr)
                with skipping(name, skipped):
                    apart(_timed, name, small, None, 1)  # compiling must not count towards the peak memory
                    runs[name] = [*runs.get(name, []), apart(_timed, name, large, small, repeats)]
    return {"head": file.stem, "runs": runs, "skipped": skipped}


def table(result: dict[str, Any]) -> str:
    lines = [f"| {result['head']} | From | To | Seconds | Peak MB | Growth: size, time, memory |", "|---" * 6 + "|"]
    for name, runs in result["runs"].items():
        for run in runs:
            growth = ", ".join(f"{run[key] / runs[0][key]:.1f}×" for key in ("source", "seconds", "megabytes"))
            figures = f"{run['source']:,} | {run['triangles']:,} | {run['seconds']:.2f} | {run['megabytes']:,}"
            lines.append(f"| {name} | {figures} | {'' if run is runs[0] else growth} |")
    return "\n".join(lines)


def _timed(name: str, file: Path, warm_up: Path | None, repeats: int) -> dict[str, Any]:
    entrant = ENTRANTS[name]
    seconds: list[float] = []
    if warm_up:
        small = Job(warm_up)
        entrant.cut(small, small.model.triangle_count // 4, **entrant.settings[0])
    job = Job(file)
    budget = int(job.model.triangle_count * (RATIO if warm_up else 0.25))
    while len(seconds) < repeats and sum(seconds[:1]) < _LONG_SECONDS:
        count = entrant.cut(job, budget, **entrant.settings[0]).triangle_count
        seconds.append(job.seconds[-1])
    sizes = {"source": job.model.triangle_count, "triangles": count}
    return sizes | {"seconds": round(statistics.median(seconds), 3), "megabytes": job.megabytes[0]}
