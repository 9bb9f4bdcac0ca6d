"""Which question an observer gets next.

A third of the pairs hold a distorted picture and an undistorted one. Their right answers are known, and move a QUEST
estimate of the observer's threshold for that distortion. The other pairs hold two distorted pictures, each at its
distortion's threshold. The level never depends on the site, so that sites can be compared without regard to it.
"""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from facemap_core.base.errors import InputError
from facemap_core.options.study import ServeOptions
from facemap_core.perception.manifest import WHOLE, Manifest
from facemap_core.perception.quest import threshold
from facemap_core.perception.trials import REFERENCE

_DETECTION_EVERY = 3


@dataclass(frozen=True)
class Item:
    """One picture to judge, with the one that it is judged against."""

    scene: str
    view: str
    part: str
    distortion: str
    level: int
    image: str
    reference: str
    x: int | None = None  # the corner of a patch; None for the whole view
    y: int | None = None

    @property
    def undistorted(self) -> Item:
        return replace(self, part=REFERENCE, distortion=REFERENCE, level=0, image=self.reference)


class Answered(NamedTuple):
    items: tuple[Item, ...]  # left and right, or the one to rate
    answer: float  # 0 for left and 1 for right, or the rating


class Design:
    def __init__(self, manifest: Manifest, options: ServeOptions) -> None:
        self.options = options
        self.stages: dict[tuple[str, str], list[Item]] = defaultdict(list)  # by head and view
        for item in _items(manifest, options.show):
            self.stages[item.scene, item.view].append(item)
        if not self.stages:
            raise InputError(f"{manifest.folder}: holds no finished {options.show} to show; run `stimuli` first")
        for name in {name for items in self.stages.values() for item in items for name in (item.image, item.reference)}:
            manifest.picture(name)

    def next(self, observer: str, history: Sequence[Answered]) -> tuple[Item, ...] | None:
        """A pair, then one item to rate, then nothing. The same seed, name and answers give the same question."""
        chance = random.Random(f"{self.options.seed} {observer} {len(history)}")
        pairs = sum(len(trial.items) == 2 for trial in history)
        stage = chance.choice(list(self.stages.values()))
        if pairs >= self.options.trials:
            return (chance.choice(stage),) if len(history) - pairs < self.options.ratings else None
        if self.options.method == "quest":
            stage = _at_thresholds(stage, history, chance)
        detecting = pairs % _DETECTION_EVERY == 0
        seen = [item for trial in history if _is_detection(trial.items) == detecting for item in trial.items]
        first = _least_seen(stage, seen, chance)
        # Two sites under one distortion give the cleanest comparison; other pairs tie the distortions together.
        others = [item for item in stage if _condition(item) != _condition(first)]
        if self.options.show == "views":  # there is room for one reference only
            others = [item for item in others if item.reference == first.reference]
        alike = [item for item in others if item.distortion == first.distortion]
        others = alike if alike and chance.random() < 0.5 else others
        pair = [first, _least_seen(others, [*seen, first], chance) if others and not detecting else first.undistorted]
        chance.shuffle(pair)
        return tuple(pair)


def _is_detection(items: Sequence[Item]) -> bool:
    return any(item.distortion == REFERENCE for item in items)


def _at_thresholds(items: list[Item], history: Sequence[Answered], chance: random.Random) -> list[Item]:
    """The items at the level nearest each threshold, rounded at random so that both neighbours get trials."""
    detections, levels, chosen = defaultdict(list), defaultdict(set), {}
    for shown, answer in history:
        if _is_detection(shown):
            distorted = max(shown, key=lambda item: item.level)
            detections[distorted.distortion].append((distorted.level, shown[int(answer)] is not distorted))
    for item in items:
        levels[item.distortion].add(item.level)
    for name, found in levels.items():
        aim = threshold(detections[name], min(found), max(found)) + chance.uniform(-0.5, 0.5)
        chosen[name] = min((abs(level - aim), level) for level in found)[1]
    return [item for item in items if item.level == chosen[item.distortion]]


def _least_seen(items: Sequence[Item], seen: Sequence[Item], chance: random.Random) -> Item:
    """A random item, from one of the sites that have been shown least, so that a short session covers them all."""
    counts = Counter(item.part for item in seen)
    part = min(dict.fromkeys(item.part for item in items), key=lambda part: counts[part] + 2 * chance.random())
    return chance.choice([item for item in items if item.part == part])


def _condition(item: Item) -> tuple[str, str, int]:
    return item.part, item.distortion, item.level


def _items(manifest: Manifest, show: str) -> list[Item]:
    items = []
    for name, head in manifest.heads.items():
        for s in head.stimuli:
            whole = Item(name, s.view, s.site, s.distortion, s.level, s.image, s.reference)
            patches = [head.patches[s.view][number] for number in s.patches]
            if show == "views":
                items.append(whole)
            elif s.site == WHOLE:
                items += [replace(whole, part=p.site, x=p.x, y=p.y) for p in patches if p.site]
            else:
                items += [replace(whole, x=p.x, y=p.y) for p in patches[:1]]
    return items
