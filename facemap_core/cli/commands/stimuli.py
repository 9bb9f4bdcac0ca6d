"""Distort heads and render them from three sides, for a perception study."""

from __future__ import annotations

import argparse

import facemap_core
from facemap_core.base.progress import Progress
from facemap_core.cli.arguments import Outcome, add_options, chosen
from facemap_core.options.stimuli import StimuliOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", metavar="IN", nargs="+", help="Models of heads")
    parser.add_argument("-o", "--output", metavar="DIR", required=True, help="What it already holds is not made again")
    add_options(parser, StimuliOptions)


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    result = facemap_core.stimuli(args.sources, args.output, progress=progress, **chosen(args, StimuliOptions))
    counts = {"written": result.written, "kept": result.kept}
    document = {"folder": args.output, "heads": list(result.manifest.heads), **counts, "notes": result.notes}
    return Outcome(document, result.summary)
