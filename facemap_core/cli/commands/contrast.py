"""Measure the overall, eye and micro-contrast of the faces in portraits and renders."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import facemap_core
from facemap_core.base.progress import Progress
from facemap_core.cli.arguments import Outcome, add_options, chosen
from facemap_core.options.contrast import ContrastOptions

if TYPE_CHECKING:
    from facemap_core.portrait.results import Contrast


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", metavar="IMAGE", nargs="+", help="Pictures, or folders of them")
    parser.add_argument(
        "-o", "--output", metavar="FILE", action="append", help="Also write a .csv, .json or .html; may be repeated"
    )
    add_options(parser, ContrastOptions)


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    warnings.filterwarnings("ignore", module="PIL")  # large or damaged files get their own line
    result = facemap_core.contrast(args.sources, args.output, progress=progress, **chosen(args, ContrastOptions))
    document = result.document()
    about_set = {"set": document["set"]} if result.notes else {}
    failure = ""
    if failures := result.failures:
        count = f"{len(failures)} of {len({reading.file for reading in result})} pictures could not be measured"
        failure = f"{count}, first {failures[0].file}: {failures[0].error}"
    return Outcome([face | about_set for face in document["faces"]], _text(result), failure)


def _text(result: Contrast) -> str:
    columns = result.columns
    table = _table(columns, [[getattr(reading, name) for name in columns] for reading in result])
    remarks = ["", *(reading.error or "; ".join(reading.notes) for reading in result)]
    lines = [f"{line}  {remark}".rstrip() for line, remark in zip(table, remarks, strict=True)]
    if result.agreement:
        rows = [[name, *figures.values()] for name, figures in result.agreement.items()]
        lines += ["", *_table(("against the scores", "PLCC", "SRCC", "pictures"), rows)]
    if result.fit:
        terms = result.fit["coefficients"]
        lines += ["", *_table(("term", *terms), [["fitted", *terms.values()]])]
    closing = [*result.notes, *map(str, result.files)]
    return "\n".join([*lines, "", *closing]).rstrip()


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    def text(cell: Any) -> str:
        return "-" if cell is None else f"{cell:.4f}" if isinstance(cell, float) else str(cell)

    cells = [list(map(text, row)) for row in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in cells]
