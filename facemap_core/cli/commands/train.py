"""Fit the saliency network to your own study, for --model."""

from __future__ import annotations

import argparse

from facemap_core.base.progress import Progress
from facemap_core.cli.arguments import Outcome, add_options, chosen
from facemap_core.options.train import TrainOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", metavar="HEAD", nargs="+", help="The models that were studied")
    parser.add_argument("-o", "--output", metavar="OUT.zip", required=True, help="The saliency model")
    add_options(parser, TrainOptions)


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    from facemap_core.pipelines.train import train

    result = train(args.sources, args.output, progress=progress, **chosen(args, TrainOptions))
    rows = [
        {"head": head, "map": name, **figures._asdict()}
        for head, maps in zip(result.heads, result.validation, strict=False)
        for name, figures in maps.items()
    ]
    lines = [
        "{head} left out, {map}: SROCC {srocc:.3f}, PLCC {plcc:.3f}, RMSE {rmse:.3f} JOD".format(**r) for r in rows
    ]
    return Outcome({"file": result.file, "validation": rows}, "\n".join([*lines, str(result.file)]))
