"""Command-line flags from an options dataclass, and what a command gives back."""

from __future__ import annotations

import argparse
from typing import Any, NamedTuple

from facemap_core.options.fields import describe


class Outcome(NamedTuple):
    document: Any  # printed with --json
    text: str  # printed otherwise
    failure: str = ""  # when part of the work could not be done


def add_options(parser: argparse.ArgumentParser, options: type) -> None:
    for spec in describe(options):
        text = spec.help.replace("%", "%%")
        if spec.kind is bool:
            action, text = (
                ("store_false", f"Do not {text[0].lower()}{text[1:]}") if spec.default else ("store_true", text)
            )
            parser.add_argument(spec.flag, dest=spec.name, action=action, help=text)
            continue
        parser.add_argument(
            spec.flag,
            dest=spec.name,
            type=spec.kind,
            nargs="+" if spec.many else None,
            action="extend" if spec.many else "store",
            choices=spec.choices or None,
            metavar=spec.metavar or None,
            help=f"{text} (default: {spec.default})" if spec.default not in (None, (), "") else text,
        )


def chosen(args: argparse.Namespace, options: type) -> dict[str, Any]:
    """The values of the flags that `add_options` made, as keyword arguments for the task."""
    values = {spec.name: getattr(args, spec.name) for spec in describe(options)}
    return {name: value for name, value in values.items() if value is not None}
