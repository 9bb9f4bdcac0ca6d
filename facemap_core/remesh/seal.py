"""Keeping hidden things hidden: eyeballs behind closed lids, teeth behind lips, an iris inside its shell.

Source and level are drawn from the same views. Where the level shows a piece that the source hides there, the piece
is pushed back, and what should cover it is pulled into place.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from facemap_core.base.kernels import kernel, parallel_map
from facemap_core.base.progress import Progress
from facemap_core.mesh.geometry import area_vectors, transform, unit
from facemap_core.mesh.world import Pose
from facemap_core.remesh.fabric import PINNED
from facemap_core.remesh.level import KeyChanges, Level, Places, footprints, point_footprints
from facemap_core.remesh.locate import face_of_wedges
from facemap_core.remesh.quadrics import Quadrics
from facemap_core.remesh.weave import Weave
from facemap_core.render.camera import Camera
from facemap_core.render.raster import CLEAR, SOLID, Cutouts, Fragments, rasterise

_ROUNDS = 19
_WINDOW = 5  # pixels around a leak in which the source's own openings excuse it
_REACH = 7  # pixels that corrections may move a point in all; a leak that needs more is a lack of triangles
_MARGIN = 0.6  # pixels by which each correction goes past the source


@dataclass(frozen=True)
class Shot:
    """Views of one pose."""

    pose: Pose
    cameras: Sequence[Camera]
    bare: bool = False  # look through what is half clear, as a viewer that blends it does


def seal(
    weave: Weave, level: Level, changes: KeyChanges, shots: Sequence[Shot], opacity: np.ndarray, progress: Progress
) -> tuple[Level, KeyChanges]:
    """`opacity` is per face of the source. Half-clear ones, such as lashes, cover others but are never pushed back."""
    before, level = level.fabric, replace(level, fabric=level.fabric.copy())
    sealer = _Sealer(weave, level, dict(changes), opacity)
    shots = [shot for shot in shots if not (shot.bare and sealer.source_opaque.all())]
    views = [view for shot in shots for view in sealer.views(shot)]
    sealer.find_outer_shells(views)
    leaking: list[_View] = []
    history: dict[_View, list[float]] = {view: [np.inf, np.inf] for view in views}
    for turn in range(_ROUNDS):
        progress("Closing lids and lips", turn / _ROUNDS)
        checked = leaking if turn % 5 else views  # mending one view can open another
        pulls = [pair for pair in zip(checked, parallel_map(sealer.pulls, checked), strict=True) if pair[1]]
        if not pulls and checked is views:
            break
        for view, found in pulls:
            history[view].append(sum(len(wanted) for _, wanted in found))
        leaking = [view for view, _ in pulls if history[view][-1] < 0.8 * history[view][-3]]  # the others are stuck
        sealer.move(pulls)
    # Points slid over the surface, and their UVs and normals must go with them.
    moves = (level.fabric.points - before.points)[before.wedge_points]
    level.fabric.values[:] += np.einsum("wkx,wx->wk", Quadrics.of(before).slopes.reshape(len(moves), -1, 3), moves)
    level.fabric.values[:, :3] = unit(level.fabric.values[:, :3])
    # They also stand on other places of the source now, and the keys must still move them as was checked.
    feet = point_footprints(level, footprints(weave, level))
    for name, offsets in sealer.beneath.items():
        sealer.changes[name] += offsets - feet.read(weave.offsets(name), weave.fabric.triangles)
    return level, sealer.changes


@dataclass(frozen=True, eq=False)
class _View:
    pose: Pose
    camera: Camera
    source_points: np.ndarray
    truth: Fragments
    cutouts: Cutouts | None  # for the level


_Pulls = list[tuple[Places, np.ndarray]]  # places on the level, and how far each should move


class _Sealer:
    def __init__(self, weave: Weave, level: Level, changes: KeyChanges, opacity: np.ndarray) -> None:
        self.weave, self.level, self.changes = weave, level, changes
        source, small = weave.fabric, level.fabric
        self.source_faces, self.faces = np.flatnonzero(opacity >= 0.5), np.flatnonzero(opacity[small.origins] >= 0.5)
        self.source_charts = weave.charts[source.corners[self.source_faces, 0]]
        self.charts = weave.charts[source.corners[small.origins[self.faces], 0]]
        self.source_opaque, self.opaque = opacity[self.source_faces] == 1, opacity[small.origins[self.faces]] == 1
        self.wedge_faces = face_of_wedges(small)
        wedge_feet = footprints(weave, level)
        self.feet, self.wedge_feet = point_footprints(level, wedge_feet), wedge_feet.faces
        self.beneath: dict[str, np.ndarray] = {}
        self.moved: dict[str | None, np.ndarray] = {}
        self.reach = np.zeros((len(small.points), 1))
        self.facing = unit(area_vectors(small.points, small.triangles))

    def views(self, shot: Shot) -> list[_View]:
        source, to_fabric = self.weave.fabric, self.weave.to_fabric
        points, triangles = source.points.copy(), source.triangles[self.source_faces]
        for name, value in shot.pose.items():
            offsets = self.weave.offsets(name)
            points += value * offsets
            self.beneath[name] = self.feet.read(offsets, source.triangles)
            self.changes[name] = self.changes.get(name, np.zeros_like(self.beneath[name])).copy()
        zoom = float(np.linalg.norm(to_fabric[0, :3]))

        through, level_through = (
            replace(Cutouts.none(), face_masks=np.where(opaque, SOLID, CLEAR).astype(np.int32)) if shot.bare else None
            for opaque in (self.source_opaque, self.opaque)
        )

        def view(world: Camera) -> _View:
            axes = world.axes @ to_fabric[:3, :3].T / zoom
            camera = replace(
                world, centre=transform(to_fabric, world.centre), axes=axes, half_height=world.half_height * zoom
            )
            return _View(shot.pose, camera, points, rasterise(points, triangles, camera, through), level_through)

        return parallel_map(view, shot.cameras)

    def find_outer_shells(self, views: list[_View]) -> None:
        """Only these are pulled outward. Gums that were, to cover a tooth's root, would come through the lip."""
        shells, count = self.weave.tally.shells[self.source_faces], len(self.weave.tally.shell_masses)
        at_rest, posed = np.zeros((2, count))
        for view in views:
            most = posed if view.pose else at_rest
            np.maximum(most, np.bincount(shells[view.truth.triangle[view.truth.covered]], minlength=count), out=most)
        self.outer = (at_rest > 0.3 * posed)[self.weave.tally.shells]

    def pulls(self, view: _View) -> _Pulls:
        source, small, camera, truth = self.weave.fabric, self.level.fabric, view.camera, view.truth
        posed = sum((value * (self.beneath[n] + self.changes[n]) for n, value in view.pose.items()), small.points)
        shown = rasterise(posed, small.triangles[self.faces], camera, view.cutouts)
        pixels = np.nonzero(_surplus(truth.triangle, self.source_charts, shown.triangle, self.charts, self.opaque))
        if not len(pixels[0]):
            return []
        intruder = Places(self.faces[shown.triangle[pixels]], shown.weights[pixels])
        start = self.wedge_feet[small.corners[intruder.faces, intruder.weights.argmax(axis=1)]]
        home = Places.nearest(source, self.weave.topology, intruder.read(small.points, small.triangles), start)
        home_points = home.read(view.source_points, source.triangles)
        x, y, depth = camera.project(home_points).T
        x, y = np.clip(x, 0, camera.width - 1).astype(int), np.clip(y, 0, camera.height - 1).astype(int)
        hidden = (depth > truth.depth[y, x]) & (truth.triangle[y, x] >= 0)
        hidden &= self.source_charts[truth.triangle[y, x]] != self.charts[shown.triangle[pixels]]
        towards, margin = camera.axes[2].astype(np.float32), _MARGIN * camera.pixel_size
        # An intruder that is well behind its cover shows through a gap, and is not itself at fault.
        protrudes = hidden & (shown.depth[pixels] < (truth.depth[y, x] + depth) / 2)
        intruder = intruder.only(protrudes)
        back = home_points[protrudes] - intruder.read(posed, small.triangles)
        pulls = [(intruder, back - (np.maximum(back @ towards, 0) + margin)[:, None] * towards)]

        cover = Places(self.source_faces[truth.triangle[pixels]], truth.weights[pixels])
        owner = self.level.owners[source.corners[cover.faces, cover.weights.argmax(axis=1)]]
        covered = hidden & (truth.triangle[pixels] >= 0) & (owner >= 0) & self.outer[cover.faces]
        cover = cover.only(covered)
        start = self.wedge_faces[owner[covered]]
        lid = Places.nearest(small, self.level.topology, cover.read(source.points, source.triangles), start)
        short = cover.read(view.source_points, source.triangles) - lid.read(posed, small.triangles)
        short -= np.minimum(short @ towards, 0)[:, None] * towards  # a cover is never pulled inward
        pulls.append((lid, short + margin * unit(short)))
        return [pull for pull in pulls if len(pull[1])]

    def move(self, pulls: list[tuple[_View, _Pulls]]) -> None:
        """A pose's corrections go into the key that moves each point most; the rest pose takes the others."""
        small = self.level.fabric
        sums: dict[str | None, np.ndarray] = {}
        for view, found in pulls:
            total = np.zeros((len(small.points), 4))
            for places, wanted in found:
                shares = places.weights[..., None]
                votes = shares * np.concatenate([shares * wanted[:, None], np.ones_like(shares)], axis=-1)
                np.add.at(total, small.triangles[places.faces], votes)
            self.reach = np.maximum(self.reach, _REACH * view.camera.pixel_size * (total[:, 3:] > 0))
            names: list[str | None] = [None, *view.pose]
            reach = [
                np.full(len(total), view.camera.pixel_size),
                *(np.abs(self.beneath[n]).max(axis=1) for n in view.pose),
            ]
            mover = np.argmax(reach, axis=0)
            for number in np.unique(mover[total[:, 3] > 0]):
                sums[names[number]] = sums.get(names[number], 0) + total * (mover == number)[:, None]
        for name, total in sums.items():
            moved = self.moved.setdefault(name, np.zeros_like(small.points))
            goal = moved + 1.5 * total[:, :3] / (total[:, 3:] + 1e-9) * (small.kinds < PINNED)[:, None]
            goal *= np.minimum(1, self.reach / (np.linalg.norm(goal, axis=1, keepdims=True) + 1e-30))
            step = np.where(total[:, 3:] > 0, goal - moved, 0).astype(np.float32)
            if name is None:
                step = self._harmless(step)
            (small.points if name is None else self.changes[name])[:] += step
            moved += step

    def _harmless(self, step: np.ndarray) -> np.ndarray:
        """The step, the same on both sides of a mirror, and without the part that would turn a face over."""
        small, partners = self.level.fabric, self.level.partners
        if partners is not None:
            paired = np.flatnonzero(partners >= 0)
            step[paired] = (step[paired] + step[partners[paired]] * (-1, 1, 1)) / 2
        while True:
            facing = unit(area_vectors(small.points + step, small.triangles))
            turned = np.einsum("ij,ij->i", facing, self.facing) < 0.5
            guilty = np.unique(small.triangles[turned & step.any(axis=1)[small.triangles].any(axis=1)])
            if not len(guilty):
                return step
            step[guilty] = 0
            if partners is not None:
                step[partners[guilty][partners[guilty] >= 0]] = 0


@kernel
def _surplus(
    truth: np.ndarray, truth_charts: np.ndarray, shown: np.ndarray, charts: np.ndarray, opaque: np.ndarray
) -> np.ndarray:
    """Pixels that show another chart than they should, and clearly more of it than the source has nearby."""
    height, width = shown.shape
    surplus = np.zeros(shown.shape, np.bool_)
    for y in range(height):
        for x in range(width):
            if (
                shown[y, x] < 0
                or not opaque[shown[y, x]]
                or (truth[y, x] >= 0 and truth_charts[truth[y, x]] == charts[shown[y, x]])
            ):
                continue
            chart, found, due = charts[shown[y, x]], 0, 0
            for j in range(max(y - _WINDOW, 0), min(y + _WINDOW + 1, height)):
                for i in range(max(x - _WINDOW, 0), min(x + _WINDOW + 1, width)):
                    found += shown[j, i] >= 0 and charts[shown[j, i]] == chart
                    due += truth[j, i] >= 0 and truth_charts[truth[j, i]] == chart
            surplus[y, x] = found > 1.4 * due
    return surplus
