"""The geometry of the sample head's parts, in MakeHuman's coordinates, and where each lies in the texture."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array, csgraph

from facemap_core.mesh.geometry import components, unit
from facemap_core.mesh.weld import used_rows
from facemap_core.sample.makehuman import BaseMesh
from facemap_core.sample.quads import Quads, grid_faces, joined

Box = tuple[float, float, float, float]  # left, top, right, bottom

ATLAS: dict[str, Box] = {
    "head": (0.0, 0.0, 1.0, 0.76),
    "neck": (0.0, 0.76, 0.44, 1.0),
    "mouth": (0.44, 0.76, 0.56, 0.88),
    "tongue": (0.44, 0.88, 0.56, 1.0),
    "socket_left": (0.56, 0.76, 0.64, 0.84),
    "socket_right": (0.56, 0.84, 0.64, 0.92),
    "gums": (0.56, 0.92, 0.76, 1.0),
    "teeth": (0.64, 0.76, 0.76, 0.92),
    "eye": (0.76, 0.76, 1.0, 1.0),
}
EYE_RADIUS = 0.142
EYE_OPENING = np.radians(120)  # from the pupil to the rim of the eyeball, whose back is left out
_GUTTER = 0.006
_NECK_RINGS, _NECK_SIDE = 3, 0.25
_LIP_GAP = 0.007
# A point in each of MakeHuman's UV islands.
_ISLANDS = {
    "head": (0.85, 0.52),
    "neck": (0.38, 0.04),
    "mouth": (0.84, 0.93),
    "socket_left": (0.12, 0.41),
    "socket_right": (0.04, 0.41),
}
# Half of the upper dental arch as (x, z), and each tooth's width, thickness and height from the middle backwards.
_ARCH = np.array([(0, 1.472), (0.08, 1.462), (0.145, 1.425), (0.195, 1.36), (0.235, 1.24), (0.265, 1.08), (0.275, 0.9)])
_TEETH = (
    np.array([(84, 34, 112), (68, 34, 100), (74, 54, 108), (68, 76, 90), (68, 80, 84), (100, 100, 78), (95, 100, 72)])
    / 1000
)


def skin(base: BaseMesh) -> Quads:
    """The head and neck. The UVs' third and fourth columns are MakeHuman's own."""
    body = base.groups["body"]
    island = components(len(base.uvs), body[:, :3, 1].ravel(), body[:, 1:, 1].ravel())
    rows = np.unique(body[..., 1])
    chosen = {n: island[rows[np.linalg.norm(base.uvs[rows] - uv, axis=1).argmin()]] for n, uv in _ISLANDS.items()}
    kept = np.isin(island[body[:, 0, 1]], [number for name, number in chosen.items() if name != "neck"])
    for _ in range(_NECK_RINGS):
        inside = body[kept, :, 0]
        kept = np.isin(body[..., 0], inside).any(axis=1)
    part = _cut_out(base, body[kept])
    points, rim = part.points.copy(), ~np.isin(np.unique(body[kept, :, 0]), inside)
    points[rim, 1] = points[rim, 1].min() - 0.22 * (points[rim, 2] - _NECK_SIDE)  # a clean, slanted cut
    # Subdivision draws the lips apart, and would show the teeth.
    x, y, z = points.T
    lower = part.offsets[:, base.key_names.index("jawOpen"), 1] < -0.12
    lips = np.exp(-((x / 0.24) ** 4) - ((y - 6.61) / 0.06) ** 2) * (z > 1.4)
    points[:, 1] += _LIP_GAP * lips * np.where(lower, 1, -1)
    uvs, island = part.uvs.copy(), island[np.unique(body[kept, :, 1])]
    for name, number in chosen.items():
        own = part.uvs[island == number]
        if name == "head":  # upright, with the face wider than the back of the head
            own = _fitted(own[:, ::-1] * (-1, 1), (-1, 0, 1, 1))
            own[:, 0] = np.arcsinh(2.5 * own[:, 0])
        uvs[island == number] = _in_atlas(own, name)
    return replace(part, points=points, uvs=np.c_[uvs, part.uvs])


def eye(base: BaseMesh, side: str, level: int) -> Quads:
    """An eyeball with a slight cornea. Both eyes use the same texels."""
    count = 10 * 2**level + 1
    x, y = (ticks.ravel() for ticks in np.meshgrid(np.linspace(-1, 1, count), np.linspace(1, -1, count)))
    disc = np.c_[x * np.sqrt(1 - y * y / 2), y * np.sqrt(1 - x * x / 2)]
    angle = eye_angle(np.linalg.norm(disc, axis=1))[:, None]
    radius = EYE_RADIUS + 0.005 * np.exp(-((angle / 0.4) ** 2))
    points = base.centre(f"joint-{side}-eye") + radius * np.c_[unit(disc) * np.sin(angle), np.cos(angle)]
    faces = grid_faces(count, count)
    return Quads(points, faces, _in_atlas(disc * (1, -1), "eye"), faces, base.carried(f"helper-{side}-eye", points))


def eye_angle(reach: np.ndarray) -> np.ndarray:
    """The angle from the pupil at a share of the way to the rim. The iris gets more than its share."""
    return EYE_OPENING * reach * (0.4 + 0.6 * reach**2)


def teeth(base: BaseMesh, jaw: str) -> Quads:
    """The crowns of the "upper" or "lower" jaw, thinner towards their biting edges."""
    sizes = _TEETH.copy()
    if jaw == "lower":
        sizes[:2, 0] = 0.058
    along = np.cumsum(sizes[:, 0]) - sizes[:, 0] / 2
    cube = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)
    faces = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
    ball = Quads(cube, faces, cube, faces, cube[:, None]).subdivided(1)
    # Pushed most of the way back to a cube, the ball subdivides into a crown with rounded corners.
    box = 0.75 * ball.points / np.abs(ball.points).max(axis=1, keepdims=True) + 0.35 * unit(ball.points)
    crowns = []
    for distance, size in zip(np.r_[along, -along], np.r_[sizes, sizes], strict=True):
        across, up, out = (box * size[[0, 2, 1]] / 2).T
        rootward = box[:, 1] * (1 if jaw == "upper" else -1)
        height = (up if jaw == "upper" else -up) + size[2] / 2
        points = _on_arch(jaw, distance + across * (1 - 0.06 * rootward), height, out * (1 + 0.25 * rootward))
        uvs = _in_atlas(np.c_[box[:, 0], -rootward], "teeth")
        crowns.append(Quads(points, ball.faces, uvs, ball.faces, base.carried(f"helper-{jaw}-teeth", points)))
    return joined(crowns)


def gums(base: BaseMesh, jaw: str) -> Quads:
    reach = _TEETH[:, 0].sum() + (0.02 if jaw == "upper" else -0.02)
    distance, turn = (t.ravel() for t in np.meshgrid(np.linspace(-reach, reach, 17), np.linspace(-2.4, 2.4, 5)))
    back = np.abs(distance) / reach
    out = (0.04 + 0.045 * back) * np.sin(turn) * (1 if jaw == "lower" else -1)
    points = _on_arch(jaw, distance, 0.135 - 0.03 * back - 0.062 * np.cos(turn), out - 0.004)
    faces = grid_faces(5, 17)
    return Quads(
        points, faces, _in_atlas(np.c_[distance, turn], "gums"), faces, base.carried(f"helper-{jaw}-teeth", points)
    )


def tongue(base: BaseMesh) -> Quads:
    part = _cut_out(base, base.groups["helper-tongue"])
    return replace(part, uvs=_in_atlas(part.uvs, "tongue"))


def lashes(base: BaseMesh, side: str, lid: str) -> Quads:
    """A card for the "upper" or "lower" lid, in that half of the lashes' own texture, with the roots at the bottom."""
    part = _cut_out(base, base.groups[f"helper-{side}-eyelashes-{2 if lid == 'upper' else 1}"])
    ends = np.flatnonzero(np.bincount(part.faces.ravel()) == 1)
    edges = coo_array((np.ones(part.faces.size), (part.faces.ravel(), np.roll(part.faces, 1, axis=1).ravel())))
    steps = csgraph.shortest_path(edges, directed=False, indices=ends)
    # The card is a grid, so the steps from its two root corners give each point's column and row.
    depth = np.linalg.norm(part.points[ends] - base.centre(f"joint-{side}-eye"), axis=1)
    inner, outer = (
        min(pair, key=lambda end: depth[end]) for pair in np.argsort(abs(part.points[ends, 0])).reshape(2, 2)
    )
    top = 0.0 if lid == "upper" else 0.5
    uvs = _fitted(
        np.c_[steps[inner] - steps[outer], -steps[inner] - steps[outer]], (0.01, top + 0.01, 0.99, top + 0.49)
    )
    return replace(part, uvs=uvs, uv_faces=part.faces)


def _on_arch(jaw: str, distance: np.ndarray, height: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Points by their distance along the arch, from the bite towards the roots, and towards the lips."""
    arch = _ARCH if jaw == "upper" else _ARCH * (0.95, 1) - (0, 0.034)
    lengths = np.r_[0, np.cumsum(np.linalg.norm(np.diff(arch, axis=0), axis=1))]

    def at(place: np.ndarray) -> np.ndarray:
        x, z = (np.interp(np.abs(place), lengths, axis) for axis in arch.T)
        return np.c_[x * np.sign(place), z]

    before, after = at(distance - 0.04), at(distance + 0.04)
    x, z = ((before + after + at(distance)) / 3 + out[:, None] * unit(after - before)[:, ::-1] * (-1, 1)).T
    bite = 6.585 + 0.14 * (1.47 - z)
    return np.c_[x, bite + (height if jaw == "upper" else 0.012 - height), z]


def _cut_out(base: BaseMesh, quads: np.ndarray) -> Quads:
    points, faces = used_rows(quads[..., 0], len(base.points))
    rows, uv_faces = used_rows(quads[..., 1], len(base.uvs))
    return Quads(base.points[points], faces, base.uvs[rows], uv_faces, base.offsets[points])


def _fitted(uvs: np.ndarray, box: Box) -> np.ndarray:
    return box[:2] + (uvs - uvs.min(axis=0)) / np.ptp(uvs, axis=0) * np.subtract(box[2:], box[:2])


def _in_atlas(uvs: np.ndarray, name: str) -> np.ndarray:
    left, top, right, bottom = ATLAS[name]
    return _fitted(uvs, (left + _GUTTER, top + _GUTTER, right - _GUTTER, bottom - _GUTTER))
