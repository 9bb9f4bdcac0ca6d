"""Places on the source that a smaller fabric is measured against."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from facemap_core.mesh.geometry import areas, interpolate, sum_around, unit
from facemap_core.remesh.fabric import WEIGHT, Fabric
from facemap_core.remesh.locate import face_of_wedges

_PLASTIC = 1.324717957244746  # its powers step through a square more evenly than random numbers do


class Samples(NamedTuple):
    points: np.ndarray  # (S, 3)
    values: np.ndarray  # (S, K) like Fabric.values
    masses: np.ndarray  # (S,) importance × the area that each stands for
    faces: np.ndarray  # (S,) where each lies on the smaller fabric; kept up to date by `locate`
    sources: np.ndarray  # (S, 3) the source's points that each lies between...
    shares: np.ndarray  # (S, 3) ...and their weights

    @classmethod
    def of(cls, source: Fabric, source_areas: np.ndarray, small: Fabric, owners: np.ndarray, count: int) -> Samples:
        """About as many on each face of `small`. `owners` gives the wedge of `small` for each wedge of `source`."""
        faces_at = np.bincount(small.corners.ravel())
        density = np.append(
            faces_at / (sum_around(areas(small.points, small.triangles), small.corners, len(faces_at)) + 1e-20), 0
        )
        homes = owners[source.corners[:, 0]]
        owned = np.append(np.bincount(homes + 1, source_areas, len(density))[1:], 0) * density
        density *= np.minimum(
            1, 3 * np.append(faces_at, 0) / (owned + 1e-20)
        )  # a shrunken piece must not take them all
        ends = np.cumsum(source_areas * density[homes])
        step = ends[-1] / count
        faces = np.searchsorted(ends, (np.arange(count if step else 0) + 0.5) * step)
        u, v = (np.arange(1, len(faces) + 1) / _PLASTIC**power % 1 for power in (1, 2))
        folded = u + v > 1
        u, v = np.where(folded, 1 - u, u), np.where(folded, 1 - v, v)
        shares, wedges = np.column_stack([1 - u - v, u, v]).astype(np.float32), source.corners[faces]
        values = interpolate(source.values, wedges, shares)
        values[:, :3] = unit(values[:, :3])
        masses = interpolate(source.gains, wedges, shares)[:, WEIGHT] * step / density[homes[faces]]
        points = interpolate(source.points, source.triangles[faces], shares)
        nearest = owners[wedges[np.arange(len(faces)), shares.argmax(axis=1)]]
        start = face_of_wedges(small)[np.where(nearest < 0, homes[faces], nearest)]
        return cls(points, values, masses.astype(np.float32), start, source.triangles[faces], shares)
