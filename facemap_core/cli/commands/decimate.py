"""Cut a model to fewer triangles, keeping the face and the rig."""

from __future__ import annotations

import argparse

import facemap_core
from facemap_core.base.progress import Progress
from facemap_core.cli.arguments import Outcome, add_options, chosen
from facemap_core.options.decimate import DecimateOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", help="A model")
    parser.add_argument(
        "-o", "--output", metavar="OUT", required=True, help="The result; several targets give OUT_LOD1, OUT_LOD2..."
    )
    add_options(parser, DecimateOptions)


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    lods = facemap_core.decimate(args.source, args.output, progress=progress, **chosen(args, DecimateOptions))
    rows = [{"file": lod.file, "triangles": lod.triangles, "budget": lod.budget} for lod in lods]
    text = "\n".join(f"{lod.file}: {lod.triangles:,} triangles" for lod in lods)
    return Outcome({"source": args.source, "lods": rows}, text)
