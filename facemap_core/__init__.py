"""facemap3d: find the face on a 3D character and spend the budget where people look."""

from importlib import import_module
from typing import Any

__version__ = "0.2.1"

# Public name -> the module that defines it. Each loads on first use, so that importing the package is instant.
_PUBLIC = {
    "InputError": "base.errors",
    "NoFaceError": "base.errors",
    "Mesh": "mesh.types",
    "Model": "mesh.types",
    "ShapeKey": "mesh.types",
    "Skin": "mesh.types",
    "Material": "mesh.material",
    "Gaussians": "mesh.gaussians",
    "load_splats": "formats.splats",
    "save_splats": "formats.splats",
    "load": "formats.files",
    "save": "formats.files",
    "landmarks": "pipelines.landmarks",
    "saliency": "pipelines.saliency",
    "decimate": "pipelines.decimate",
    "demo": "pipelines.demo",
    "compare": "pipelines.compare",
    "texture": "pipelines.texture",
    "splats": "pipelines.splats",
    "stimuli": "pipelines.stimuli",
    "study": "pipelines.study",
    "contrast": "pipelines.contrast",
    "train": "pipelines.train",
    "skin": "pipelines.skin",
    "batch": "batching.driver",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_PUBLIC[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(_PUBLIC)
