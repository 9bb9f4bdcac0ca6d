"""Time a three-level LOD chain over many heads on one single-core worker and on two, with their memory. Linux only.

python -m benchmarks.batch [HEAD.glb...] [--heads 100]
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

import facemap_core
from facemap_core.sample.head import sample_head

JOB = 'inputs = "heads"\noutput = "out"\n[[steps]]\ntask = "decimate"\nratio = [0.25, 0.1, 0.04]\n'


def write_heads(files: list[Path], count: int, folder: Path) -> None:
    """The given heads in turn, each stretched a little, so that no two files are the same."""
    models, random = [facemap_core.load(file) for file in files] or [sample_head(0)], np.random.default_rng(0)
    for number in range(count):
        model, stretch = models[number % len(models)], random.uniform(0.97, 1.03, 3).astype(np.float32)
        meshes = tuple(replace(mesh, points=mesh.points * stretch) for mesh in model.meshes)
        facemap_core.save(replace(model, meshes=meshes), folder / f"{number:03}.glb")


def run(job: Path, workers: int, *flags: str) -> tuple[float, dict[str, int], np.ndarray]:
    """The seconds, the counts, and the megabytes of the largest worker ten times a second."""
    cores = sorted(os.sched_getaffinity(0))[:workers]
    command = ["taskset", "-c", ",".join(map(str, cores)), sys.executable, "-m", "facemap_core", "batch", str(job)]
    start, megabytes = time.perf_counter(), []
    driver = psutil.Popen([*command, "--workers", str(workers), *flags], stdout=subprocess.DEVNULL)
    while driver.poll() is None:
        with suppress(psutil.NoSuchProcess, ValueError):
            megabytes.append(max(child.memory_info().rss for child in driver.children()) / 1e6)
        time.sleep(0.1)
    seconds = time.perf_counter() - start
    return seconds, json.loads((job.parent / "out/summary.json").read_text())["counts"], np.array(megabytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="Default: the small sample head")
    parser.add_argument("--heads", type=int, default=100)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        job = Path(scratch, "job.toml")
        job.write_text(JOB)
        write_heads(args.files, args.heads, job.parent / "heads")
        for file in sorted(job.parent.glob("heads/*"))[: len(args.files) or 1]:
            facemap_core.decimate(file, ratio=[0.25, 0.1])  # compiles
        print(
            "| Workers | Seconds | Done | Largest worker's peak MB, in each quarter of the run |\n" + "|---" * 4 + "|"
        )
        times = []
        for workers in (1, 2):
            seconds, counts, megabytes = run(job, workers, "--redo")
            peaks = ", ".join(f"{quarter.max():.0f}" for quarter in np.array_split(megabytes, 4))
            print(f"| {workers} | {seconds:.1f} | {counts['done']} | {peaks} |", flush=True)
            times.append(seconds)
        seconds, counts, _ = run(job, 2)
        print(f"Two workers are {times[0] / times[1]:.2f} times as fast.")
        print(f"Skipping {counts['skipped']} finished heads takes {seconds:.1f} s.")


if __name__ == "__main__":
    main()
