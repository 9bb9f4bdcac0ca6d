"""Blender properties from an options dataclass, and their values back as keyword arguments."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import bpy

from facemap_core.base.errors import InputError
from facemap_core.options.fields import Option

_AUTOMATIC = "automatic"  # the choice that stands for None


def label(name: str) -> str:
    return name.replace("_", " ").title().replace("Uv", "UV")


def property_for(spec: Option, **overrides: Any) -> Any:
    """A tuple becomes text, and an option that may be None is None while it is empty or zero."""
    common = {"name": label(spec.name), "description": spec.help}
    own: dict[str, Any]
    if spec.many:
        make = bpy.props.StringProperty
        between = "spaces" if spec.kind in (int, float) else "commas"
        own = {"default": ", ".join(map(str, spec.default or ()))}
        common["description"] += f". Separate several with {between}"
    elif spec.choices:
        make = bpy.props.EnumProperty
        choices = spec.choices if spec.default is not None else (_AUTOMATIC, *spec.choices)
        own = {"items": [(c, label(c), "") for c in choices], "default": spec.default or _AUTOMATIC}
    elif spec.kind is bool:
        make, own = bpy.props.BoolProperty, {"default": bool(spec.default)}
    elif spec.kind in (int, float):
        make = bpy.props.IntProperty if spec.kind is int else bpy.props.FloatProperty
        low = spec.low if spec.default is not None or spec.low is None else min(spec.low, 0)
        limits = {"default": spec.default or 0, "min": low, "max": spec.high}
        own = {name: spec.kind(min(value, 2**31 - 1)) for name, value in limits.items() if value is not None}
    else:
        make = bpy.props.StringProperty
        own = {"default": str(spec.default or ""), "subtype": "FILE_PATH" if spec.kind is Path else "NONE"}
    return make(**common | own | overrides)


def value_of(spec: Option, value: Any) -> Any:
    """What the task takes for a property's value."""
    if spec.many and isinstance(value, str):
        if spec.kind in (int, float):
            return numbers_in(value, spec.kind, label(spec.name))
        return tuple(_single(spec, item.strip()) for item in re.split("[,;]", value) if item.strip())
    if spec.default is None and (not value or (spec.choices and value == _AUTOMATIC)):
        return None
    return _single(spec, value)


def numbers_in(text: str, kind: type, what: str) -> tuple[Any, ...]:
    """Numbers between spaces, commas or semicolons. "8,000" and "0,5" could mean two things, and are refused."""
    unclear = r"(?<![\d.])\d{1,3},\d{3}(?![\d.])" if kind is int else r"(?<![\d.])\d+,\d+(?![\d.])"
    try:
        if re.search(unclear, text):
            raise ValueError
        return tuple(kind(word) for word in re.findall(r"[^\s,;()\[\]]+", text))
    except ValueError:
        example = "8000 4000" if kind is int else "0.5 0.25"
        raise InputError(f"{what} is '{text}'; write plain numbers with spaces between, such as {example}") from None


def as_typed(value: Any) -> Any:
    """Float properties have 32 bits. This gives back the 0.1 that was typed."""
    return float(f"{value:.7g}") if isinstance(value, float) else value


def absolute(path: str) -> Path:
    """A path as Blender's fields hold it, where // is the folder of the .blend file."""
    if path.startswith("//") and not bpy.data.filepath:
        raise InputError(f"{path} is relative to a file that is not saved yet; save it, or choose a full path")
    return Path(bpy.path.abspath(path)).expanduser().absolute()


def _single(spec: Option, value: Any) -> Any:
    return absolute(value) if spec.kind is Path else as_typed(value)
