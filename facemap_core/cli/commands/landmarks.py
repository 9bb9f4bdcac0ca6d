"""Find the face on a model or in a picture, and print its eight anchors."""

from __future__ import annotations

import argparse

import facemap_core
from facemap_core.base.progress import Progress
from facemap_core.cli.arguments import Outcome, add_options, chosen
from facemap_core.options.face import LandmarkOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", help="A model or a picture")
    add_options(parser, LandmarkOptions)


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    document = facemap_core.landmarks(args.source, progress=progress, **chosen(args, LandmarkOptions)).document()
    rows = document["anchors"] | {name: row for name, row in document.get("frame", {}).items() if name != "size"}
    lines = [f"{name:12}" + "".join(f"{value:14.6g}" for value in row) for name, row in rows.items()]
    return Outcome(document, "\n".join(lines))
