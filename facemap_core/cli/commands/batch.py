"""Take many assets through a chain of tasks, here or on a Dask cluster."""

from __future__ import annotations

import argparse

import facemap_core
from facemap_core.base.progress import Progress
from facemap_core.cli.arguments import Outcome, add_options, chosen
from facemap_core.options.batch import BatchOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("jobs", metavar="JOBS.toml", help="The inputs, the output folder and the steps")
    add_options(parser, BatchOptions)


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    result = facemap_core.batch(args.jobs, progress=progress, **chosen(args, BatchOptions))
    if args.dry_run:
        lines = [f"{asset.name}: {asset.file}" for asset in result.assets]
        return Outcome(result.document(), "\n".join([*lines, *result.notes]))
    lines = [f"{one.file}: {s.step}: note: {note}" for one in result.assets for s in one.steps for note in s.notes]
    lines += [f"{asset.file}: {error}" for asset in result.failures for error in asset.errors]
    counts = result.counts
    lines.append(f"{counts['done']:,} done, {counts['skipped']:,} already up to date, {counts['failed']:,} failed")
    failure = ""
    if failed := result.failures:
        failure = (
            f"{len(failed):,} of {len(result.assets):,} assets failed, first {failed[0].file}: {failed[0].errors[0]}"
        )
    return Outcome(result.document(), "\n".join([*lines, *result.notes, *map(str, result.files)]), failure)
