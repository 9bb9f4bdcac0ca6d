"""The one mesh type, on Blender's model: welded points, triangles, and named attributes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.mesh.material import Material

MOST_TRIANGLES = 50_000_000
FARTHEST = 1e15  # squares of larger numbers overflow
_WIDTHS = {"normal": (3,), "tangent": (4,), "uv": (2, 3), "color": (3, 4)}


@dataclass(frozen=True, eq=False)
class ShapeKey:
    name: str
    offsets: np.ndarray  # (P, 3)
    corner_offsets: dict[str, np.ndarray] = field(default_factory=dict)  # changes to corner_data, such as "normal"


@dataclass(frozen=True, eq=False)
class Skin:
    joints: np.ndarray  # (P, N) int32
    weights: np.ndarray  # (P, N) float32
    matrices: np.ndarray | None = None  # (J, 4, 4) from local to world in the file's pose; None: joints move nothing


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles in an object's own space.

    Attributes are (rows, width) arrays. Float ones are interpolated when the mesh changes; integer and boolean ones
    are labels, and are copied. These corner attributes have a meaning: "normal" (absent: flat shading), "tangent",
    "uv0", "uv1"... (origin at the top left) and "color0"... (linear). The face attribute "material" indexes
    `materials`.

    >>> Mesh(np.eye(3), [[0, 1, 2]]).triangle_count
    1
    """

    points: np.ndarray  # (P, 3) float32
    triangles: np.ndarray  # (T, 3) int32, rows of `points`
    corners: np.ndarray = None  # type: ignore[assignment]  # (T, 3) int32, rows of `corner_data`; default: `triangles`
    point_data: dict[str, np.ndarray] = field(default_factory=dict)
    corner_data: dict[str, np.ndarray] = field(default_factory=dict)
    face_data: dict[str, np.ndarray] = field(default_factory=dict)
    shape_keys: tuple[ShapeKey, ...] = ()
    skin: Skin | None = None
    materials: tuple[Material, ...] = (Material(),)
    placements: np.ndarray = field(default_factory=lambda: np.eye(4)[None])  # (I, 4, 4) to world, one per instance
    name: str = ""

    def __post_init__(self) -> None:
        def store(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        store("points", _rows_of_three(self.points, np.float32, "positions"))
        store("triangles", _rows_of_three(self.triangles, np.int32, "triangles"))
        store("corners", self.triangles if self.corners is None else _rows_of_three(self.corners, np.int32, "corners"))
        store("placements", np.asarray(self.placements, np.float64).reshape(-1, 4, 4))
        for domain in ("point_data", "corner_data", "face_data"):
            store(domain, {name: _attribute(values) for name, values in getattr(self, domain).items()})
        self._check()

    def _check(self) -> None:
        where = f"mesh '{self.name}'" if self.name else "the mesh"
        check_triangle_count(len(self.triangles))
        moving = [self.points, self.placements, *(key.offsets for key in self.shape_keys)]
        if self.skin and self.skin.matrices is not None:
            moving += [self.skin.weights, self.skin.matrices]
        if not all(map(is_sane, moving)):
            raise InputError(f"{where} has NaN, infinite or absurdly large positions; repair or delete those vertices")
        shaped = [(values, _WIDTHS.get(name.rstrip("0123456789"))) for name, values in self.corner_data.items()]
        shaped += [(key.offsets, (3,)) for key in self.shape_keys]
        shaped += [(key.corner_offsets["normal"], (3,)) for key in self.shape_keys if "normal" in key.corner_offsets]
        if any(widths and values.shape[-1] not in widths for values, widths in shaped):
            raise InputError(f"{where} has normals, UVs, colours or shape keys of the wrong width; export it again")
        lookups = [(self.triangles, len(self.points)), (self.face_materials, len(self.materials))]
        lookups += [(self.corners, len(values)) for values in self.corner_data.values()]
        if self.skin and self.skin.matrices is not None:
            lookups.append((self.skin.joints, len(self.skin.matrices)))
        if any(index.size and (index.min() < 0 or index.max() >= rows) for index, rows in lookups):
            raise InputError(f"{where} has an index that is out of range; export it again")
        per_point = [*self.point_data.values(), *(key.offsets for key in self.shape_keys)]
        per_point += [self.skin.joints, self.skin.weights] if self.skin else []
        per_face = [self.corners, *self.face_data.values()]
        if any(len(a) != len(self.points) for a in per_point) or any(len(a) != len(self.triangles) for a in per_face):
            raise InputError(f"{where} has an attribute of the wrong length; give one row per point or triangle")

    @property
    def triangle_count(self) -> int:
        """Triangles drawn: a mesh that is placed twice counts twice."""
        return len(self.triangles) * len(self.placements)

    @property
    def face_materials(self) -> np.ndarray:
        slots = self.face_data.get("material")
        return np.zeros(len(self.triangles), np.int32) if slots is None else slots[:, 0]


@dataclass(frozen=True, eq=False)
class Model:
    """All the meshes of one file or character."""

    meshes: tuple[Mesh, ...]
    document: Any = field(default=None, repr=False)  # the rest of the file, for a writer of the same format
    files: tuple[Path, ...] = ()  # every file that it was read from, the main one first

    @property
    def triangle_count(self) -> int:
        return sum(mesh.triangle_count for mesh in self.meshes)


def take_points(mesh: Mesh, rows: np.ndarray, triangles: np.ndarray) -> Mesh:
    """The mesh with only these rows of its per-point arrays, which `triangles` index."""
    return replace(
        mesh,
        points=mesh.points[rows],
        triangles=triangles,
        point_data={name: values[rows] for name, values in mesh.point_data.items()},
        shape_keys=tuple(replace(key, offsets=key.offsets[rows]) for key in mesh.shape_keys),
        skin=mesh.skin and replace(mesh.skin, joints=mesh.skin.joints[rows], weights=mesh.skin.weights[rows]),
    )


def check_triangle_count(count: int) -> None:
    if count > MOST_TRIANGLES:
        raise InputError(f"{count:,} triangles are past the limit of {MOST_TRIANGLES:,}; split the model")


def is_sane(values: np.ndarray) -> bool:
    """No NaN, no infinity, and nothing absurdly large."""
    return bool(-FARTHEST < values.min(initial=0) <= values.max(initial=0) < FARTHEST)


def _rows_of_three(values: Any, dtype: type, what: str) -> np.ndarray:
    array = np.require(values, dtype, ["C", "W", "E"])
    if array.ndim != 2 or array.shape[1] != 3:
        raise InputError(f"{what} have the shape {array.shape}; give an array of shape (N, 3)")
    return array


def _attribute(values: Any) -> np.ndarray:
    array = np.asarray(values)
    array = array[:, None] if array.ndim == 1 else array
    if array.dtype.kind != "f":
        return array
    array = np.require(array, np.float32, ["C", "W", "E"])
    # Exporters leave NaN in the normals and UVs of degenerate faces.
    return array if is_sane(array) else np.where(np.abs(array) < FARTHEST, array, np.float32(0))
