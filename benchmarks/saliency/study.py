"""The FaceMap release: its heads, its sites, and JOD scores from its trials."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from facemap_core.importance.sites import SITES
from facemap_core.options.face import LandmarkOptions, MapOptions
from facemap_core.perception.tables import coded, read_table
from facemap_core.perception.thurstone import Comparisons
from facemap_core.perception.trials import REFERENCE, Trials
from facemap_core.pipelines.inputs import Subject

HEADS = ("head1", "head2", "head3")
PARTS = [f"{'m' if site.place[0] == 0 else 'r'}{number}" for number, site in enumerate(SITES.values())]
DISTORTIONS = ("smooth", "noise", "simp", "jpg", "resample")  # the release's names, in the network's order
LEVELS = ("1", "2")
COLUMNS = ("part", "distortion", "level")
GRAINS = {"site": 1, "site and distortion": 2, "site, distortion and level": 3}  # how many of the COLUMNS are scaled
_SITE_RADIUS = 0.05  # of the head's diagonal


@dataclass(frozen=True, eq=False)
class Answers:
    """One head's trials. Scores are (19, 1) by site, and (19, 5) at the finer grains, where levels are averaged."""

    comparisons: Comparisons  # the last condition is the reference
    observers: np.ndarray

    @classmethod
    def read(cls, folder: Path, head: str, grain: str) -> Answers:
        trials, by = Trials.read([folder / f"{head}_trials.csv"]), COLUMNS[: GRAINS[grain]]
        names = map("_".join, product(*(PARTS, DISTORTIONS, LEVELS)[: len(by)]))
        number = {name: i for i, name in enumerate([*names, "_".join([REFERENCE] * len(by))])}
        a, b = np.array([number[name] for name in trials.conditions(by)]).reshape(2, -1)
        chose_a = trials.chose_a()
        comparisons = Comparisons(np.where(chose_a, a, b), np.where(chose_a, b, a), len(number))
        return cls(comparisons, coded(trials.column("observer"))[1])

    @cached_property
    def visibility(self) -> np.ndarray:
        """JOD below the reference."""
        return _losses(self.comparisons.fit())

    def resampled(self, samples: int) -> list[np.ndarray]:
        return [_losses(jod) for jod in self.comparisons.bootstrap(self.observers, samples, seed=0)]


class Head:
    def __init__(self, folder: Path, name: str) -> None:
        self.name, self.subject = name, Subject(folder / f"{name}.obj", LandmarkOptions())
        table = read_table(folder / "sites.csv", ("head", "part"))
        places = np.column_stack([table.numbers(axis) for axis in "xyz"])
        rows = list(zip(table.column("head"), table.column("part"), strict=True))
        self.sites = places[[rows.index((name, part)) for part in PARTS]]

    def saliency(self, **options: Any) -> np.ndarray:
        """Worked out afresh, as a task would."""
        return Subject(self.subject.model, MapOptions(**options)).saliency("overall")

    def around_sites(self, values: np.ndarray) -> np.ndarray:
        """(19, 1) means of per-point values over the area that each site's distortion covered."""
        points = self.subject.surface.points
        radius = _SITE_RADIUS * np.linalg.norm(np.ptp(points, axis=0))
        return np.array([[values[np.linalg.norm(points - site, axis=1) < radius].mean()] for site in self.sites])


def _losses(jod: np.ndarray) -> np.ndarray:
    distortions = 1 if len(jod) == len(PARTS) + 1 else len(DISTORTIONS)
    return (jod[-1] - jod[:-1]).reshape(len(PARTS), distortions, -1).mean(axis=2)
