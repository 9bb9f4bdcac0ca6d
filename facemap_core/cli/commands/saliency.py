"""Map how visible a flaw is at each point of a head."""

from __future__ import annotations

import argparse

import facemap_core
from facemap_core.base.errors import InputError
from facemap_core.base.progress import Progress
from facemap_core.cli.arguments import Outcome, add_options, chosen
from facemap_core.options.face import SaliencyOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", help="A model")
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="A .ply or glTF file with a vertex attribute, or a .png in UV space"
    )
    parser.add_argument("--picture", metavar="FILE", help="Draw a heat map of the head from three sides")
    add_options(parser, SaliencyOptions)


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    if args.output is None and args.picture is None:
        raise InputError("nothing to write; give -o OUT, --picture FILE or both")
    options = chosen(args, SaliencyOptions)
    result = facemap_core.saliency(args.source, args.output, picture=args.picture, progress=progress, **options)
    return Outcome({"files": result.files, **result.face.document()}, "\n".join(map(str, result.files)))
