"""Make LODs of a sample head, and a picture of them beside uniform ones."""

from __future__ import annotations

import argparse

import facemap_core
from facemap_core.base.progress import Progress
from facemap_core.cli.arguments import Outcome, add_options, chosen
from facemap_core.options.demo import DemoOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="DIR", default="facemap3d-demo", help="The folder to fill (default: %(default)s)"
    )
    add_options(parser, DemoOptions)


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    result = facemap_core.demo(args.output, progress=progress, **chosen(args, DemoOptions))
    models = [{"file": file, "triangles": count} for file, count in result.triangles.items()]
    lines = [f"{file}: {count:,} triangles" for file, count in result.triangles.items()]
    text = "\n".join([*lines, f"{result.picture}: a picture of them all"])
    return Outcome({"picture": result.picture, "models": models}, text)
