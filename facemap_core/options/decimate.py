"""Options of `decimate`."""

from __future__ import annotations

from dataclasses import dataclass

from facemap_core.base.errors import InputError
from facemap_core.options.face import BudgetOptions
from facemap_core.options.fields import option

TARGETS = ("triangles", "ratio", "deviation", "screen_size")


@dataclass(frozen=True, kw_only=True)
class DecimateOptions(BudgetOptions):
    triangles: tuple[int, ...] = option((), "Triangles to keep, over all meshes together", low=1, metavar="N")
    ratio: tuple[float, ...] = option((), "Share of the triangles to keep", low=1e-7, high=1, metavar="R")
    deviation: tuple[float, ...] = option(
        (), "Keep as few triangles as stay within this distance of the visible surface", low=1e-12, metavar="DISTANCE"
    )
    screen_size: tuple[int, ...] = option(
        (), "Keep as few triangles as stay within one pixel when the model is this large", low=8, metavar="PIXELS"
    )
    symmetry: bool = option(False, "Give a mirror-symmetric mesh the same triangles on both sides")
    lock_borders: bool = option(False, "Leave open edges, such as the neck seam, exactly as they are")
    max_bones: int = option(
        0, "Most bones that move one vertex; 0 keeps the source's limit", low=0, high=64, metavar="N"
    )
    keep: tuple[str, ...] = option(
        (), "Leave the meshes or materials with these names as they are; * matches anything", metavar="NAME"
    )
    visibility: bool = option(True, "Spend few triangles on surface that cannot be seen from outside")
    poses: bool = option(True, "Keep the triangles that expressions and bones need")
    refit: bool = option(True, "Fit the remaining vertices to the source's shape, shading and texture")
    bake_normals: bool = option(False, "Bake the source's shading into a normal map on each LOD, unwrapping if needed")
    bake_size: int = option(2048, "Width and height of a baked normal map", low=64, high=8192, metavar="PIXELS")

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(bool(getattr(self, target)) for target in TARGETS) != 1:
            raise InputError("give exactly one of --triangles, --ratio, --deviation and --screen-size")
