"""Joining meshes into one fabric."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facemap_core.base.kernels import kernel, parallel_map
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.geometry import areas, bounding_sphere, components, islands, normal_matrix, transform, turn, unit
from facemap_core.mesh.material import Material
from facemap_core.mesh.normals import is_flat_shaded, with_normals, without_normals
from facemap_core.mesh.types import Mesh
from facemap_core.mesh.weld import unique_rows
from facemap_core.mesh.world import is_mirrored, to_world
from facemap_core.remesh import features
from facemap_core.remesh.collapse import Tally
from facemap_core.remesh.fabric import FREE, LOCKED, PINNED, Fabric
from facemap_core.remesh.locate import face_of_wedges
from facemap_core.remesh.ties import SAME_NORMAL, SAME_VALUE, first_alike
from facemap_core.remesh.topology import Topology

_SAME_PLACE = 4e-6  # of the model's radius: a few steps of a 32-bit float
_FLAT_PARALLAX = 40.0  # with flat shading no fitted normal can make up for the shape


@dataclass(frozen=True, eq=False)
class Piece:
    """One mesh to decimate."""

    mesh: Mesh
    importance: np.ndarray  # (P,) above zero
    locked: np.ndarray  # (P,) bool
    watched: np.ndarray  # (P,) bool: seen from outside, in some pose

    @property
    def opacity(self) -> np.ndarray:
        """For each face, how far it hides what is behind it."""
        return np.array([_opacity(material) for material in self.mesh.materials])[self.mesh.face_materials]


@dataclass(frozen=True, eq=False)
class Strand:
    """Where one mesh went in the fabric."""

    mesh: Mesh  # with normals
    flat: bool  # its normals only guide the work, and are dropped at the end
    to_fabric: np.ndarray  # (4, 4) or (P, 4, 4)
    first_face: int
    first_point: int

    @property
    def faces(self) -> slice:
        return slice(self.first_face, self.first_face + len(self.mesh.triangles))


@dataclass(frozen=True, eq=False)
class Weave:
    fabric: Fabric
    tally: Tally
    strands: list[Strand]
    to_fabric: np.ndarray  # (4, 4) from the world

    @cached_property
    def topology(self) -> Topology:
        return Topology.of(self.fabric.triangles, self.fabric.corners, len(self.fabric.points))

    @cached_property
    def areas(self) -> np.ndarray:
        return areas(self.fabric.points, self.fabric.triangles)

    @cached_property
    def wedge_faces(self) -> np.ndarray:
        return face_of_wedges(self.fabric)

    @cached_property
    def charts(self) -> np.ndarray:
        """For each wedge, a label shared by all that it reaches without crossing a seam."""
        return islands(self.fabric.corners, len(self.fabric.values))

    @cached_property
    def materials(self) -> list[Material]:
        """By part."""
        return [material for strand in self.strands for material in strand.mesh.materials]

    @cached_property
    def key_names(self) -> list[str]:
        return list(dict.fromkeys(key.name for strand in self.strands for key in strand.mesh.shape_keys))

    def offsets(self, name: str) -> np.ndarray:
        """How the shape key moves the fabric's points."""
        offsets = np.zeros_like(self.fabric.points)
        for strand in self.strands:
            for key in strand.mesh.shape_keys:
                if key.name == name:
                    offsets[strand.first_point :][: len(key.offsets)] = turn(strand.to_fabric, key.offsets)
        return offsets


def weave(
    pieces: list[Piece], feature_size: float | None, lock_borders: bool, frame: np.ndarray | None = None
) -> Weave:
    """`feature_size` is the length against which shape keys are measured; None leaves motion out of the error.

    `frame` is a rigid (4, 4) from the world to the fabric's axes, whose plane x = 0 is then kept.
    """
    worlds = [to_world(piece.mesh) for piece in pieces]
    placed = np.concatenate(
        [transform(w, piece.mesh.points.astype(float)) for w, piece in zip(worlds, pieces, strict=True)]
    )
    centre, radius = bounding_sphere(placed)
    to_fabric = np.eye(4) if frame is None else frame.copy()
    to_fabric[:3, 3] -= transform(to_fabric, centre) * (frame is None, 1, 1)
    to_fabric[:3] /= radius or 1.0
    points = transform(to_fabric, placed).astype(np.float32)
    sizes = [len(piece.mesh.points) for piece in pieces]
    offsets = np.cumsum([0, *sizes], dtype=np.int32)
    strands: list[Strand] = []
    for piece, world, offset in zip(pieces, worlds, offsets, strict=False):
        first, flat = strands[-1].faces.stop if strands else 0, is_flat_shaded(piece.mesh)
        smooth = with_normals(without_normals(piece.mesh) if flat else piece.mesh)
        strands.append(Strand(smooth, flat, to_fabric @ world, first, int(offset)))

    moving = any(piece.mesh.shape_keys or piece.mesh.skin for piece in pieces)
    motion = np.zeros((len(points), 0), np.float32)
    if moving:
        length = feature_size or radius or 1.0
        motion = np.concatenate([features.motion(p.mesh, w, length) for p, w in zip(pieces, worlds, strict=True)])
    triangles = np.concatenate([piece.mesh.triangles + offset for piece, offset in zip(pieces, offsets, strict=False)])
    meshes = np.repeat(np.arange(len(pieces), dtype=np.int32), sizes)
    joined, shared = _join_borders(points, np.flatnonzero(_unbalanced(triangles, len(points))), meshes, motion)

    slopes: dict[EncodedImage, np.ndarray | None] = {}
    wedges = parallel_map(lambda strand: _wedges(strand, joined[strand.first_point :], slopes), strands)
    starts = np.cumsum([0, *(len(part.points) for part in wedges)], dtype=np.int32)
    corners = np.concatenate([part.corners + start for part, start in zip(wedges, starts, strict=False)])
    own_points = np.concatenate([part.points + offset for part, offset in zip(wedges, offsets, strict=False)])
    has_uvs = any(features.main_uvs(strand.mesh) for strand in strands)
    columns = [_stacked([part.normals for part in wedges]), _stacked([part.others for part in wedges])]
    columns += [motion[own_points]] if feature_size else []
    columns += [_stacked([part.uvs for part in wedges])]
    importance = np.concatenate([piece.importance for piece in pieces]).astype(np.float32)
    watched = np.concatenate([piece.watched for piece in pieces])
    uv_weights = np.concatenate([part.uv_weights for part in wedges])
    gains = np.column_stack([importance[own_points] / importance.max(), uv_weights, watched[own_points]])

    kinds = np.where(shared, PINNED, FREE).astype(np.uint8)
    if lock_borders:  # those of each mesh, but not the cracks of a soup, which were just joined
        own = unique_rows(joined, meshes)[1]
        kinds[joined[_unbalanced(own[triangles], len(points))[own]]] = LOCKED
    kinds[joined[np.concatenate([piece.locked for piece in pieces])]] = LOCKED
    wedge_points = joined[own_points]
    fabric = Fabric(
        points,
        kinds,
        wedge_points.take(corners),
        corners,
        np.arange(len(corners), dtype=np.int32),
        wedge_points,
        np.ascontiguousarray(np.hstack(columns), np.float32),
        np.maximum(gains, 1e-9).astype(np.float32),
        has_uvs,
        _FLAT_PARALLAX if all(strand.flat for strand in strands) else 1.0,
    )
    first_parts = np.cumsum([0, *(len(piece.mesh.materials) for piece in pieces)])
    parts = np.concatenate([p.mesh.face_materials + first for p, first in zip(pieces, first_parts, strict=False)])
    copies = np.concatenate([np.full(len(p.mesh.triangles), len(p.mesh.placements), np.int32) for p in pieces])
    return Weave(fabric, Tally.of(fabric, parts, copies), strands, to_fabric)


def _opacity(material: Material) -> float:
    if material.alpha == "OPAQUE":
        return 1.0
    pixels = material.colour_texture.image.preview if material.colour_texture else None
    # Exporters mark whole bodies as transparent for the sake of a few lashes. Real cut-outs hide nothing for sure.
    return material.colour[3] * (pixels is None or pixels[..., 3].mean() > 230)


def _join_borders(
    points: np.ndarray, border: np.ndarray, meshes: np.ndarray, motion: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's stand-in once touching borders are joined, and whether several meshes meet there."""
    first, second = [], []
    for shift in (0, 0.25, 0.5, 0.75):  # three axes can part near points on at most three of these grids
        leaders, cell = unique_rows(np.floor(points[border] / (4 * _SAME_PLACE) + shift).astype(np.int32))
        other = border[leaders[cell]]
        # Within a mesh, points that move apart (lips, lids) only touch by chance.
        alike = (meshes[border] != meshes[other]) | (np.abs(motion[border] - motion[other]) < 1e-4).all(axis=1)
        first.append(border[alike])
        second.append(other[alike])
    joined = components(len(points), np.concatenate(first), np.concatenate(second))
    shared = np.zeros(len(points), bool)
    shared[joined[meshes != meshes[joined]]] = True
    return joined, shared


@dataclass(frozen=True, eq=False)
class _Wedges:
    corners: np.ndarray
    points: np.ndarray
    normals: np.ndarray
    others: np.ndarray
    uvs: np.ndarray
    uv_weights: np.ndarray


def _wedges(strand: Strand, joined: np.ndarray, slopes: dict[EncodedImage, np.ndarray | None]) -> _Wedges:
    mesh = strand.mesh
    stand_ins = joined[: len(mesh.points)] - joined[: len(mesh.points)].min()
    points, slots = np.full((2, len(mesh.corner_data["normal"])), -1, np.int32)
    if _own_rows(mesh.triangles, mesh.corners, np.ascontiguousarray(mesh.face_materials, np.int32), points, slots):
        rows, corners = np.arange(len(points), dtype=np.int32), mesh.corners
    else:
        keys = mesh.triangles.ravel(), mesh.corners.ravel(), np.repeat(mesh.face_materials, 3)
        first, corners = unique_rows(*keys)
        points, rows, slots = (key[first] for key in keys)
    # A tangent's direction follows from the UVs, so only its handedness makes a seam.
    data = {
        name: values[rows, 3:] if name == "tangent" else values.take(rows, axis=0)
        for name, values in mesh.corner_data.items()
    }
    slack = np.concatenate([np.full(v.shape[1], SAME_NORMAL if n == "normal" else SAME_VALUE) for n, v in data.items()])
    table = np.column_stack([*data.values(), slots]).astype(np.float32)
    leaders = first_alike(stand_ins[points], table, np.append(slack, 0).astype(np.float32), int(stand_ins.max()) + 1)
    first, wedge = unique_rows(leaders)
    points, rows, slots = points[first], rows[first], slots[first]
    carry = normal_matrix(strand.to_fabric) * (-1 if is_mirrored(strand.to_fabric) else 1)  # to agree with the winding
    normals = unit(turn(carry if carry.ndim == 2 else carry[points], data["normal"].take(first, axis=0)))
    nothing, uvs = np.zeros((len(rows), 0), np.float32), features.main_uvs(mesh)
    return _Wedges(
        wedge.take(corners).reshape(-1, 3),
        points,
        normals,
        np.hstack([nothing, *(values[rows] for values in features.other_values(mesh))]),
        data[uvs].take(first, axis=0)[:, :2] if uvs else nothing,
        features.uv_weights(mesh, rows, slots, slopes),
    )


def _stacked(tables: list[np.ndarray]) -> np.ndarray:
    width = max(table.shape[1] for table in tables)
    return np.concatenate([np.pad(table, ((0, 0), (0, width - table.shape[1]))) for table in tables])


@kernel
def _own_rows(
    triangles: np.ndarray, corners: np.ndarray, materials: np.ndarray, points: np.ndarray, slots: np.ndarray
) -> bool:
    """Fill in each corner row's point and material slot. False unless every row has exactly one of each."""
    for face in range(len(triangles)):
        for k in range(3):
            row = np.uint32(corners[face, k])
            if points[row] >= 0 and (points[row] != triangles[face, k] or slots[row] != materials[face]):
                return False
            points[row], slots[row] = triangles[face, k], materials[face]
    return points.min() >= 0


@kernel
def _unbalanced(triangles: np.ndarray, count: int) -> np.ndarray:
    """The points on a border: in a closed fan, each neighbour comes once before the point and once after it."""
    balance = np.zeros(count, np.int64)
    for face in range(len(triangles)):
        for k in range(3):
            after, before = np.int64(triangles[face, (k + 1) % 3]), np.int64(triangles[face, (k + 2) % 3])
            balance[np.uint32(triangles[face, k])] += after * (after + 0x9E3779B1) - before * (before + 0x9E3779B1)
    return balance != 0
