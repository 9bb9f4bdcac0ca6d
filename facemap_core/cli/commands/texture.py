"""Spend texels and bytes where people look."""

from __future__ import annotations

import argparse

import facemap_core
from facemap_core.base.progress import Progress
from facemap_core.cli.arguments import Outcome, add_options, chosen
from facemap_core.options.texture import TextureOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", help="A model with textures, or a .fmqt quadtree to decode")
    parser.add_argument(
        "-o", "--output", metavar="OUT", required=True, help="A model, or an image for the face's colour map alone"
    )
    parser.add_argument("--picture", metavar="FILE", help="Draw the leaves of the quadtree that holds the face")
    add_options(parser, TextureOptions)


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    options = chosen(args, TextureOptions)
    result = facemap_core.texture(args.source, args.output, picture=args.picture, progress=progress, **options)
    rows = [image.document() for image in result.images]
    lines = [*map(str, result.images), *result.notes, *map(str, result.files)]
    return Outcome(
        {"source": args.source, "files": result.files, "images": rows, "notes": result.notes}, "\n".join(lines)
    )
