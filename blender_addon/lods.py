"""LODs are known by their names, as game engines know them: Head, Head_LOD1, Head_LOD2..."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

import bpy

_LONGEST_STEM = 56  # bytes; Blender before 5.0 cuts names at 63


def split_name(name: str) -> tuple[str, int]:
    """The stem that all levels share, and the level, which is 0 for a source."""
    match = re.fullmatch(r"(.+)_LOD(\d+)", name)
    stem, level = (match[1], int(match[2])) if match else (name, 0)
    return stem.encode()[:_LONGEST_STEM].decode(errors="ignore"), level


def levels_of(
    objects: Iterable[bpy.types.Object], among: Iterable[bpy.types.Object]
) -> dict[int, list[bpy.types.Object]]:
    """The objects' sources and LODs, by level."""
    stems, levels = {split_name(obj.name)[0] for obj in objects}, defaultdict(list)
    for obj in among:
        if obj.type == "MESH" and (parts := split_name(obj.name))[0] in stems:
            levels[parts[1]].append(obj)
    return dict(sorted(levels.items()))


def show_level(objects: Iterable[bpy.types.Object], level: int) -> None:
    """Show and select one level of these objects, and hide the others."""
    layer = bpy.context.view_layer
    layer.update()
    levels = levels_of(objects, layer.objects)
    active = layer.objects.active and split_name(layer.objects.active.name)[0]
    for number, members in levels.items():
        for obj in members:
            obj.hide_set(number != level)
            if not obj.library:
                obj.hide_render = number != level
            obj.select_set(number == level)
            if number == level and split_name(obj.name)[0] == active:
                layer.objects.active = obj
