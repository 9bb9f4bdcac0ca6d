"""Symmetric results: one half of a mesh is decimated, counted twice, and mirrored back."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from facemap_core.base.errors import InputError
from facemap_core.mesh.geometry import bounding_sphere, unit
from facemap_core.mesh.weld import unique_rows
from facemap_core.remesh.collapse import Tally
from facemap_core.remesh.fabric import FREE, LOCKED, ON_MIRROR, PINNED, Fabric, compacted, follow
from facemap_core.remesh.level import Level, footprints
from facemap_core.remesh.weave import Weave

_TOLERANCE = 1e-3  # of the model's radius
_FLIP = np.array([-1, 1, 1], np.float32)
_NOT_SYMMETRIC = "it is not mirror-symmetric, as scans and posed meshes seldom are; leave out --symmetry"


def mirror_frame(points: np.ndarray, guesses: list[np.ndarray]) -> np.ndarray:
    """A rigid (4, 4) that puts the plane of symmetry at x = 0. `guesses` are rough normals of that plane."""
    tree, (centre, radius) = KDTree(points), bounding_sphere(points)
    probes = points[:: len(points) // 2000 + 1].astype(float)
    planes = []
    for guess in guesses:
        for through in (centre, probes.mean(axis=0), np.zeros(3)):
            normal, offset = unit(guess), unit(guess) @ through
            for _ in range(6):
                distances, nearest = tree.query(
                    probes - 2 * (probes @ normal - offset)[:, None] * normal, distance_upper_bound=0.1 * radius
                )
                planes.append((np.mean(distances < _TOLERANCE * radius), -np.median(distances), normal, offset))
                close = np.flatnonzero(np.isfinite(distances) & (distances <= np.median(distances)))
                spans = probes[close] - points[nearest[close]]
                if not spans.any():
                    break
                normal = unit(np.sign(spans @ normal) @ spans)
                offset = np.median((probes[close] - spans / 2) @ normal)
    *_, normal, offset = max(planes, key=lambda plane: plane[:2])
    second = unit(np.cross(normal, np.eye(3)[np.abs(normal).argmin()]))
    frame = np.eye(4)
    frame[:3, :3], frame[0, 3] = [normal, second, np.cross(normal, second)], -offset
    return frame


@dataclass(frozen=True, eq=False)
class Fold:
    whole: Weave
    half: Weave  # the faces at x > 0 that have mirror images, and all faces that have none
    faces: np.ndarray  # (T', 2) for each face of the half, itself and its image in the whole; -1 for no image
    wedges: np.ndarray  # (W', 2) the same for its wedges
    partners: np.ndarray  # for each point of the whole, its image or -1

    @classmethod
    def of(cls, whole: Weave) -> Fold:
        source = whole.fabric
        partners = _partners(source)
        images, image_corners = _image_faces(whole, partners)
        doubled = images >= 0
        if doubled.sum() < 0.1 * len(images):
            raise InputError(_NOT_SYMMETRIC)
        kept = np.ones(len(images), bool)
        kept[images[doubled]] = False
        first, corners = unique_rows(source.corners[kept].ravel(), image_corners[kept].ravel())
        wedges = np.column_stack([source.corners[kept].ravel()[first], image_corners[kept].ravel()[first]])
        own, either = wedges[:, 0], np.where(wedges[:, 1] < 0, wedges[:, 0], wedges[:, 1])

        points, kinds, paired = source.points.copy(), source.kinds.copy(), np.flatnonzero(partners >= 0)
        # Where the symmetric part meets the rest, nothing may move.
        in_single, in_double = np.zeros((2, len(points)), bool)
        in_single[source.triangles[kept & ~doubled]] = in_double[source.triangles[~kept | doubled]] = True
        kinds[in_single & in_double] = LOCKED
        kinds[paired] = np.maximum(kinds[paired], kinds[partners[paired]])
        on_mirror = (partners == np.arange(len(points))) & in_double
        kinds[on_mirror] = np.where(kinds[on_mirror] == FREE, ON_MIRROR, LOCKED)
        points[kinds == ON_MIRROR, 0] = 0

        corners = corners.reshape(-1, 3)
        gains = np.maximum(source.gains[own], source.gains[either])
        origins = np.arange(len(corners), dtype=np.int32)
        half = Fabric(
            points,
            kinds,
            source.triangles[kept],
            corners,
            origins,
            source.wedge_points[own],
            source.values[own],
            gains,
            source.has_uvs,
            source.parallax,
        )
        faces = np.column_stack([np.flatnonzero(kept), images[kept]]).astype(np.int32)
        parts = unique_rows(np.append(whole.tally.parts, -1)[faces])[1]
        copies = np.append(whole.tally.copies, 0)[faces].sum(axis=1).astype(np.int32)
        return cls(whole, replace(whole, fabric=half, tally=Tally.of(half, parts, copies)), faces, wedges, partners)

    def unfold(self, level: Level) -> Level:
        """A level of the whole from one of the half. Mirrored wedges get the values of the source beneath them."""
        small, source = level.fabric, self.whole.fabric
        point_count, wedge_count = len(small.points), len(small.values)
        doubled = self.faces[small.origins, 1] >= 0
        image_points, point_images = self._image_points(small)

        # On the mirror, a wedge is one with its image if it was in the source.
        on_mirror = (point_images == np.arange(point_count))[small.wedge_points]
        alive = (level.owners >= 0) & (self.wedges[:, 1] >= 0)
        owners, (own, image) = level.owners[alive], self.wedges[alive].T
        same_wedge = np.zeros(wedge_count, bool)
        same_wedge[owners[own == image]] = True
        wedge_images = np.arange(wedge_count) + wedge_count * ~(on_mirror & same_wedge)

        corners = np.concatenate([small.corners, wedge_images[small.corners[doubled, ::-1]]]).astype(np.int32)
        wedge_points = np.concatenate([small.wedge_points, point_images[small.wedge_points]]).astype(np.int32)
        both = Fabric(
            np.concatenate([small.points, image_points]),
            np.tile(small.kinds, 2),
            wedge_points[corners],
            corners,
            np.concatenate([self.faces[small.origins, 0], self.faces[small.origins[doubled], 1]]),
            wedge_points,
            np.tile(small.values, (2, 1)),
            np.tile(small.gains, (2, 1)),
            small.has_uvs,
            small.parallax,
        )
        whole_owners = np.full(len(source.values), -1, np.int32)
        whole_owners[image] = wedge_images[owners]
        whole_owners[self.wedges[level.owners >= 0, 0]] = level.owners[level.owners >= 0]

        used = np.unique(both.triangles)
        partners = np.full(2 * point_count, -1)
        mirrored = np.unique(small.triangles[doubled])
        partners[mirrored], partners[point_images[mirrored]] = np.searchsorted(used, [point_images[mirrored], mirrored])
        fabric, wedge_map = compacted(both)
        result = Level(fabric, follow(whole_owners, wedge_map), partners[used])
        fresh = wedge_map[wedge_count:][wedge_map[wedge_count:] >= 0]
        fabric.values[fresh] = footprints(self.whole, result).read(source.values, source.corners)[fresh]
        fabric.values[:, :3] = unit(fabric.values[:, :3])
        return result

    def _image_points(self, small: Fabric) -> tuple[np.ndarray, np.ndarray]:
        """The mirrored positions, and the number of each point's image once those follow the points."""
        count, source = len(small.points), self.whole.fabric.points
        positions, numbers = small.points * _FLIP, np.arange(count) + count * (small.kinds != ON_MIRROR)
        # A point that cannot move has a true image in the source, which the half may hold already.
        fixed = np.flatnonzero(small.kinds >= PINNED)
        if len(fixed):
            paired = np.flatnonzero(self.partners >= 0)
            positions[fixed] = source[self.partners[paired[KDTree(source[paired]).query(small.points[fixed])[1]]]]
            distances, nearest = KDTree(small.points[fixed]).query(positions[fixed])
            numbers[fixed] = np.where(distances == 0, fixed[nearest], numbers[fixed])
        return positions, numbers


def _partners(fabric: Fabric) -> np.ndarray:
    """Each used point's mirror image, or -1. Normals tell apart points in the same place, such as touching lips."""
    used = np.unique(fabric.wedge_points)
    normals = np.zeros_like(fabric.points)
    np.add.at(normals, fabric.wedge_points, fabric.values[:, :3])
    keys = np.c_[fabric.points[used], unit(normals[used]) * _TOLERANCE / 20]
    distances, nearest = KDTree(keys).query(keys * np.tile(_FLIP, 2), distance_upper_bound=_TOLERANCE)
    mutual = np.isfinite(distances) & (np.append(nearest, -1)[nearest] == np.arange(len(used)))
    partners = np.full(len(fabric.points), -1, np.int32)
    partners[used[mutual]] = used[nearest[mutual]]
    return partners


def _image_faces(whole: Weave, partners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each face at x > 0, a face at x < 0 that it stands for, and the wedges there of its corners; else -1.

    The two faces of a quad stand for those of its image, whichever diagonal each is cut along.
    """
    source, topology = whole.fabric, whole.topology
    triangles, count = source.triangles, len(source.triangles)
    side = (np.sign(source.points[:, 0]) * (partners != np.arange(len(partners))))[triangles]
    whole_face = (partners[triangles] >= 0).all(axis=1) & (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
    positive, negative = (whole_face & (s >= 0).all(axis=1) & (s > 0).any(axis=1) for s in (side, -side))
    images, image_corners = np.full(count, -1, np.int32), np.full((count, 3), -1, np.int32)

    def match(ours: np.ndarray, theirs: np.ndarray) -> None:
        """Pair groups of faces, (N, 1) or (N, 2), that have mirrored points and the same sense."""
        if not (len(ours) and len(theirs)):
            return
        mirrored = partners[triangles[ours, ::-1]]
        keys = np.concatenate([_outline(mirrored), _outline(triangles[theirs])])
        group = unique_rows(keys)[1]
        found = np.full(len(keys), -1)
        found[group[len(ours) :]] = np.arange(len(theirs))
        found = found[group[: len(ours)]]
        ours, theirs = ours[found >= 0], theirs[found[found >= 0]]
        uses = np.bincount(np.r_[ours, theirs].ravel(), minlength=count)
        alone = (uses[ours] == 1).all(axis=1) & (uses[theirs] == 1).all(axis=1)
        ours, theirs = ours[alone], theirs[alone]
        images[ours], positive[ours], negative[theirs] = theirs, False, False
        width = 3 * ours.shape[1]
        where = partners[triangles[ours]].reshape(-1, width, 1) == triangles[theirs].reshape(-1, 1, width)
        wedges = np.take_along_axis(source.corners[theirs].reshape(-1, width), where.argmax(axis=2), 1)
        image_corners[ours] = wedges.reshape(*ours.shape, 3)

    def quads(faces: np.ndarray) -> np.ndarray:
        edges = np.flatnonzero(~topology.seams & (topology.twins > np.arange(3 * count)))
        pairs = np.column_stack([edges, topology.twins[edges]]) // 3
        return pairs[faces[pairs].all(axis=1)]

    match(np.flatnonzero(positive)[:, None], np.flatnonzero(negative)[:, None])
    match(quads(positive), quads(negative))
    return images, image_corners


def _outline(groups: np.ndarray) -> np.ndarray:
    """A key for each group of faces (N, F, 3) that depends only on the directed edges round its outside."""
    start, end = groups.astype(np.uint64), np.roll(groups, -1, axis=2).astype(np.uint64)

    def mixed(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        value = ((a << np.uint64(32)) + b) * np.uint64(0x9E3779B97F4A7C15)
        return (value ^ (value >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)

    return (mixed(start, end) - mixed(end, start)).sum(axis=(1, 2)).view(np.int32).reshape(-1, 2)
