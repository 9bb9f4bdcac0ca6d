"""Turn a head into Gaussian splats, or reduce a splat capture, keeping the face sharp."""

from __future__ import annotations

import argparse

import facemap_core
from facemap_core.base.progress import Progress
from facemap_core.cli.arguments import Outcome, add_options, chosen
from facemap_core.options.splats import SplatOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", help="A model, or splats: .ply, .compressed.ply or .spz")
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="A .ply, .compressed.ply or .spz file")
    add_options(parser, SplatOptions)


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    result = facemap_core.splats(args.source, args.output, progress=progress, **chosen(args, SplatOptions))
    text = f"{result.file}: {len(result.splats):,} splats"
    text += "" if result.on_face is None else f", {result.on_face:,} on the face"
    text += "" if result.refined_on is None else f", refined on {result.refined_on}"
    return Outcome({"source": args.source, **result.document()}, text)
