"""The entry point. Nothing heavy is imported until a command runs."""

from __future__ import annotations

import argparse
import gc
import json
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from facemap_core import __version__
from facemap_core.base.errors import InputError, one_line
from facemap_core.base.notices import collected_warnings
from facemap_core.cli import commands
from facemap_core.cli.progress_bar import progress_bar


class Parser(argparse.ArgumentParser):
    """Every parser takes --json and --blender, and reports a mistake in one line."""

    def __init__(self, **settings: object) -> None:
        super().__init__(**settings)  # type: ignore[arg-type]
        self.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="Print one JSON document")
        self.add_argument(
            "--blender",
            metavar="PATH",
            default=argparse.SUPPRESS,
            help="The Blender to use for .blend, FBX and USD (default: $FACEMAP3D_BLENDER, or else the bpy module)",
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def build_parser() -> Parser:
    parser = Parser(prog="facemap3d", description="Find the face, and spend the budget where people look.")
    parser.add_argument("--version", action="version", version=f"facemap3d {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for _, name, _ in pkgutil.iter_modules(commands.__path__):
        module = import_module(f"{commands.__name__}.{name}")
        command = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    with collected_warnings() as warnings:
        try:
            _perform(build_parser().parse_args(arguments))
        except BrokenPipeError:  # whoever read the output has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except (InputError, OSError, MemoryError) as error:
            # A warning may be the cause, as with a texture that was left out.
            print("facemap3d:", one_line(error), *(f"({line})" for line in warnings[:1]), file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            return 130
    for line in warnings:
        print("facemap3d: warning:", line, file=sys.stderr)
    return 0


def _perform(args: argparse.Namespace) -> None:
    if "blender" in args:
        os.environ["FACEMAP3D_BLENDER"] = args.blender  # child processes need it too
    with progress_bar() as progress:
        outcome = args.run(args, progress)
    print(json.dumps(outcome.document, indent=2, default=str) if "json" in args else outcome.text, flush=True)
    if outcome.failure:
        raise InputError(outcome.failure)


def run() -> NoReturn:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwinds, so that drafts are removed
    gc.set_threshold(50_000)  # the imports make many objects, which all stay
    try:
        status = main()
        gc.freeze()  # spares the interpreter a walk through all of them as it ends
        sys.exit(status)
    except Exception as error:
        if os.environ.get("FACEMAP3D_TRACEBACK"):
            raise
        sys.exit(f"facemap3d: {one_line(error)} (FACEMAP3D_TRACEBACK=1 shows where)")
