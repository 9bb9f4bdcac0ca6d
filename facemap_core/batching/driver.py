"""The `batch` task."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import facemap_core
from facemap_core.base.errors import InputError, naming
from facemap_core.base.files import PathLike, check_output, write_files
from facemap_core.base.progress import Progress, silent
from facemap_core.batching.assets import find_assets
from facemap_core.batching.backends import locally, on_cluster
from facemap_core.batching.gather import gather
from facemap_core.batching.job_file import Job, job_from, read_job
from facemap_core.batching.results import STATE, AssetResult, Batch, Order, StepResult
from facemap_core.batching.steps import for_asset, split_name
from facemap_core.options.batch import BatchOptions

SUMMARY = "summary.json"


def batch(jobs: PathLike | Mapping[str, Any], *, progress: Progress | None = None, **options: Any) -> Batch:
    """Take every asset that a job names through its steps, skipping what is already done.

    `jobs` is a TOML file, or a dict with the same content. An asset that fails raises nothing: see `failures`.
    `options` are the fields of BatchOptions.

        batch({"inputs": "heads/*.glb", "output": "out", "steps": [{"task": "decimate", "ratio": 0.1}]}).failures
    """
    settings, report = BatchOptions(**options), progress or silent
    job = job_from(jobs, Path.cwd()) if isinstance(jobs, Mapping) else read_job(Path(jobs))
    with nullcontext() if isinstance(jobs, Mapping) else naming(jobs):
        assets, unmatched = find_assets(job)
        _check_named_files(job, [split_name(path)[0] for path in assets.values()])
    check_output(job.output / SUMMARY)
    results = {name: [StepResult(step.name, "not run") for step in job.steps] for name in assets}

    def outcome() -> Batch:
        each = [AssetResult(name, assets[name], steps) for name, steps in results.items()]
        return Batch(job.output, each, [f"no file matches {pattern}" for pattern in unmatched])

    if settings.dry_run:
        return outcome()
    shared = (str(job.output), job.steps, job.anchors, settings.redo, settings.timeout, facemap_core.__version__)
    # The largest go first, so that no worker is left alone with one at the end.
    orders = [Order(name, str(assets[name]), *shared) for name in sorted(assets, key=lambda name: -_size(assets[name]))]
    write_files({job.output / STATE / ".gitignore": b"*\n"})
    (job.output / SUMMARY).unlink(missing_ok=True)  # its presence says that the batch has ended
    remote = settings.scheduler
    ended = 0
    with closing(
        on_cluster(orders, remote, settings.wait) if remote else locally(orders, settings.workers)
    ) as arrivals:
        for arrival in arrivals:
            if arrival:
                results[arrival[0].name], ended = arrival[1], ended + 1
            report(f"{ended:,} of {len(orders):,} assets", ended / len(orders))
    result = outcome()
    result.files.extend([*gather(job.steps, result.assets, job.output), job.output / SUMMARY])
    write_files({job.output / SUMMARY: json.dumps(result.document(), indent=2).encode()})
    report("Done", 1.0)
    return result


def _check_named_files(job: Job, stems: list[str]) -> None:
    """A file that is missing for every asset is a slip in the job, and no fault of theirs."""
    templates = [job.anchors, *(step.photo for step in job.steps)]
    templates += [str(v) for step in job.steps for v in step.options_for("{name}").values() if isinstance(v, Path)]
    for template in filter(None, templates):
        if not any(os.path.exists(for_asset(template, stem)) for stem in stems):  # noqa: PTH110 - never raises
            raise InputError(f"there is no file {template}; check the path")


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
