"""Write an HTML report of how LODs differ from their source, by view, pose and facial region."""

from __future__ import annotations

import argparse

import facemap_core
from facemap_core.base.progress import Progress
from facemap_core.cli.arguments import Outcome, add_options, chosen
from facemap_core.options.compare import CompareOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="The original model")
    parser.add_argument("others", metavar="OTHER", nargs="+", help="Versions of it, in the same place")
    parser.add_argument(
        "-o", "--output", metavar="REPORT.html", help="The report; without it, only figures are printed"
    )
    add_options(parser, CompareOptions)


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    result = facemap_core.compare(
        args.source, args.others, args.output, progress=progress, **chosen(args, CompareOptions)
    )
    lines = []
    for other in result.document["others"]:
        shown = {name: other["regions"].get(name, {}).get("colour") for name in ("face", "eyes", "mouth", "whole")}
        errors = ", ".join(f"{name} {error:.2f}" for name, error in shown.items() if error is not None)
        lines.append(f"{other['name']}: {other['count']:,} {other['unit']}; mean colour error (CIELAB): {errors}")
    return Outcome({"file": result.file, **result.document}, "\n".join([*lines, str(result.file or "")]).rstrip())
