"""Declaring an option once, for Python, the command line and Blender."""

from __future__ import annotations

import dataclasses
import math
import numbers
import os
import types
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, Union, cast, get_args, get_origin, get_type_hints

from facemap_core.base.errors import InputError


def option(
    default: Any, help: str, *, flag: str = "", low: float | None = None, high: float | None = None, metavar: str = ""
) -> Any:
    """A dataclass field. `low` and `high` are inclusive; `flag` replaces the one made from the field's name."""
    metadata = {"help": help, "flag": flag, "low": low, "high": high, "metavar": metavar}
    return dataclasses.field(default=default, metadata=metadata)


class Option(NamedTuple):
    name: str
    kind: type  # bool, int, float, str or Path
    many: bool  # a tuple of those
    choices: tuple[str, ...]
    default: Any
    help: str
    flag: str  # for a switch that is on by default, the one that turns it off
    low: float | None
    high: float | None
    metavar: str


@cache
def describe(options: type) -> tuple[Option, ...]:
    hints, described = get_type_hints(options), []
    for field in dataclasses.fields(options):
        kind = hints[field.name]
        many = get_origin(kind) is tuple
        if many or get_origin(kind) in (Union, types.UnionType):
            kind = get_args(kind)[0]
        choices = get_args(kind) if get_origin(kind) is Literal else ()
        flag = field.metadata["flag"] or ("--no-" if field.default is True else "--") + field.name.replace("_", "-")
        details = {**field.metadata, "flag": flag}
        described.append(Option(field.name, str if choices else kind, many, choices, field.default, **details))
    return tuple(described)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Checks every field against its declaration. Where a tuple is declared, one value or any sequence will do."""

    def __post_init__(self) -> None:
        for spec in describe(cast(Any, type(self))):
            value = getattr(self, spec.name)
            if spec.many:
                several = isinstance(value, Iterable) and not isinstance(value, str)
                value = tuple(_checked(spec, item) for item in (value if several else [value]) if item is not None)
            elif value is not None or spec.default is not None:
                value = _checked(spec, value)
            object.__setattr__(self, spec.name, value)


def _checked(spec: Option, value: Any) -> Any:
    if spec.choices and value not in spec.choices:
        raise InputError(f"{spec.flag} is {value!r}; choose one of {', '.join(spec.choices)}")
    if spec.kind is Path:
        return Path(value) if isinstance(value, str | os.PathLike) else value  # Python may pass the loaded thing
    if spec.kind not in (int, float):
        return value
    low, high = -float("inf") if spec.low is None else spec.low, float("inf") if spec.high is None else spec.high
    finite = isinstance(value, numbers.Real) and math.isfinite(value)
    if not (finite and low <= value <= high and spec.kind(value) == value):
        what = "a whole number" if spec.kind is int else "a number"
        limits = f" from {low:g} to {high:g}" if spec.high is not None else f" of at least {low:g}"
        raise InputError(f"{spec.flag} is {value!r}; give {what}{'' if spec.low is None else limits}")
    return spec.kind(value)
