"""Finds the modules in features/, and registers what they define."""

from __future__ import annotations

import atexit
import pkgutil
from contextlib import ExitStack
from importlib import import_module
from types import ModuleType

import bpy

from . import features, jobs, panels
from .operators import TaskOperator

_undo = ExitStack()


def register() -> None:
    modules = [import_module(f".{name}", features.__name__) for _, name, _ in pkgutil.iter_modules(features.__path__)]
    classes = [cls for module in modules for cls in _classes(module)]
    settings = {cls.task_name(): cls.settings_class() for cls in classes if issubclass(cls, TaskOperator)}
    pointers = {name: bpy.props.PointerProperty(type=cls) for name, cls in settings.items()}
    root = type("FACEMAP_PG_settings", (bpy.types.PropertyGroup,), {"__annotations__": pointers})
    classes.sort(key=lambda cls: getattr(cls, "bl_order", 0))
    for cls in (panels.FACEMAP_PT_main, *classes, *settings.values(), root):
        bpy.utils.register_class(cls)
        _undo.callback(bpy.utils.unregister_class, cls)
    bpy.types.Scene.facemap = bpy.props.PointerProperty(type=root)
    _undo.callback(delattr, bpy.types.Scene, "facemap")
    _undo.callback(jobs.stop_worker)
    if not bpy.app.binary_path:  # as a module, bpy 4.5 hangs on exit while any class is registered
        atexit.register(unregister)
        _undo.callback(atexit.unregister, unregister)
    for module in modules:
        if hasattr(module, "register"):
            module.register()
            _undo.callback(module.unregister)


def unregister() -> None:
    _undo.close()


def _classes(module: ModuleType) -> list[type]:
    """Those that follow Blender's naming: FACEMAP_OT_..., FACEMAP_PT_..., and so on."""
    return [
        value
        for name, value in vars(module).items()
        if name.startswith("FACEMAP_") and getattr(value, "__module__", "") == module.__name__
    ]
