"""Axes, modes and poses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import bpy
import numpy as np

from .groups import armatures_of

Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
"""From Blender's world, where Z is up, to the core's, which is glTF's."""


def to_core(points: np.ndarray) -> np.ndarray:
    return points @ Y_UP[:3, :3].T


def to_blender(points: np.ndarray) -> np.ndarray:
    return points @ Y_UP[:3, :3]


def leave_mode() -> str:
    """Go to Object Mode, which stores pending edits, and give the mode that was left. Pose Mode can stay."""
    active = bpy.context.view_layer.objects.active
    mode = active.mode if active and active.mode != "POSE" else "OBJECT"
    if mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    return mode


@contextmanager
def object_mode() -> Iterator[None]:
    mode = leave_mode()
    try:
        yield
    finally:
        if mode != "OBJECT":
            bpy.ops.object.mode_set(mode=mode)


@contextmanager
def at_rest(objects: Iterable[bpy.types.Object]) -> Iterator[None]:
    """Show every rig that moves these objects in its rest position, with all world matrices up to date."""
    rigs = set()
    for obj in objects:
        rigs.update(armatures_of(obj))
        while obj := obj.parent:
            rigs.add(obj)
    posed = {rig.data for rig in rigs if rig.type == "ARMATURE" and rig.data.pose_position == "POSE"}

    def show(position: str) -> None:
        for armature in posed:
            armature.pose_position = position
        bpy.context.view_layer.update()

    show("REST")
    try:
        yield
    finally:
        show("POSE")
