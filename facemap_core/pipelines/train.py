"""The `train` task."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from facemap_core.base.errors import InputError, naming
from facemap_core.base.files import PathLike, check_output, write_files
from facemap_core.base.progress import Progress, span
from facemap_core.importance.agreement import Agreement
from facemap_core.importance.chart import Chart
from facemap_core.importance.learned import CHANNELS, SHIPPED, SaliencyModel, SiteScores, spread_on_chart
from facemap_core.options.face import LandmarkOptions
from facemap_core.options.train import TrainOptions
from facemap_core.perception.site_scores import study_scores
from facemap_core.perception.tables import label_key, read_table
from facemap_core.pipelines.inputs import Source, Subject, given_model, task

MOST_HEADS = 2000
_GROUP = "scene"
_EPOCHS = {"scratch": 200, "tuning": 40}


@dataclass(frozen=True, eq=False)
class Training:
    saliency_model: SaliencyModel  # the option of that name takes it
    validation: list[dict[str, Agreement]]  # for the first heads, each left out: the "learned" and "interpolated" map
    heads: list[str]
    file: Path | None


def train(
    sources: Sequence[Source], output: PathLike | None = None, *, progress: Progress | None = None, **options: Any
) -> Training:
    """Fit the saliency network to a study of two or more heads.

    The model holds the study's mean score for each site, and a network that has learned how each head departs from
    that. `options` are the fields of TrainOptions; each of `scores` may also be a {condition: JOD} mapping.

        train(["ann.glb", "bo.glb", "cy.glb"], "mine.zip", scores=["ann.csv", "bo.csv", "cy.csv"]).validation
    """
    settings = TrainOptions(**options)
    sources = list(sources) if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources]
    names = [Path(s).stem if isinstance(s, str | os.PathLike) else f"head{i + 1}" for i, s in enumerate(sources)]
    _check_counts(len(sources), settings)
    scores = _head_scores(names, settings.scores)
    start = None if settings.from_scratch else given_model(settings.start or SHIPPED)
    files = [path for path in (*settings.scores, settings.start, SHIPPED) if isinstance(path, Path)]
    path = None if output is None else Path(output)
    if not (find_spec("torch") and find_spec("onnx")):
        raise InputError("training needs torch and onnx; install facemap3d with its `train` extra")
    with task(progress) as report:
        charts = []
        for number, source in enumerate(sources):
            given = LandmarkOptions(anchors=settings.anchors[number] if settings.anchors else None)
            subject = Subject(source, given, span(report, 0.1 * number / len(names), 0.1 * (number + 1) / len(names)))
            files += subject.files
            if path:
                check_output(path, files, (".zip",))
            with subject.named_in_errors():
                charts.append(subject.chart)
        model, validation = _fitted(charts, scores, start, settings, span(report, 0.1, 1))
        if path:
            write_files({path: model.encode()}, files)
        return Training(model, validation, names, path)


def _fitted(
    charts: list[Chart], scores: list[SiteScores], start: SaliencyModel | None, settings: TrainOptions, report: Progress
) -> tuple[SaliencyModel, list[dict[str, Agreement]]]:
    from facemap_core.importance import fitting, unet

    with naming(settings.start) if isinstance(settings.start, Path) else nullcontext():
        first = unet.from_onnx(start.network) if start else fitting.fresh(settings.seed)
    epochs = settings.epochs or _EPOCHS["tuning" if start else "scratch"]
    rate = settings.learning_rate or fitting.LEARNING_RATE
    folds, validation = min(settings.folds, len(charts)), []
    for fold in range(folds + 1):
        kept = [head for head in range(len(charts)) if head != fold or fold == folds]  # the last round keeps all
        shared = _pooled([scores[head] for head in kept])
        examples = [
            fitting.Example(chart.features.astype("f2"), _maps(chart, shared), _maps(chart, _levelled(own, shared)))
            for chart, own in zip(charts, scores, strict=True)
        ]
        part = span(report, fold / (folds + 1), (fold + 1) / (folds + 1))
        network = fitting.fit(first, [examples[head] for head in kept], epochs, rate, settings.seed, part)
        if not all(weights.isfinite().all() for weights in network.parameters()):
            raise InputError("the training diverged; give a lower --learning-rate")
        if fold < folds:
            validation.append(fitting.validate(network, examples[fold]))
    record = {"heads": len(charts), "epochs": epochs, "learning_rate": rate, "fine_tuned": start is not None}
    return SaliencyModel(unet.to_onnx(network), shared, record), validation


def _check_counts(heads: int, settings: TrainOptions) -> None:
    if heads < 2:
        raise InputError("training learns how heads differ, so give two or more; for one, use `saliency --scores`")
    if heads > MOST_HEADS:
        raise InputError(f"{heads:,} heads are past the limit of {MOST_HEADS:,}; give fewer")
    if len(settings.scores) not in (1, heads):
        raise InputError(f"there are {heads} heads and {len(settings.scores)} --scores; give one for each, in order")
    if len(settings.anchors) not in (0, heads):
        raise InputError(f"there are {heads} heads and {len(settings.anchors)} --anchors; give one for each, in order")


def _head_scores(names: list[str], given: Sequence[Any]) -> list[SiteScores]:
    if not all(isinstance(scores, Path | Mapping) for scores in given) or (
        len(given) == 1 and isinstance(given[0], Mapping)
    ):
        raise InputError("these are no scores; give a list with a CSV file or a {condition: JOD} mapping for each head")
    if len(given) > 1:
        return [{kind: study_scores(scores, kind) for kind in CHANNELS} for scores in given]
    table = read_table(given[0], ("condition", "jod", _GROUP))
    with naming(given[0]):
        if _GROUP not in table.columns:
            raise InputError(f"it has no column {_GROUP}; scale with --group {_GROUP}, or give one file for each head")
        scenes: dict[str, dict[str, float]] = {}
        for scene, condition, jod in zip(*map(table.column, (_GROUP, "condition")), table.numbers("jod"), strict=True):
            scenes.setdefault(label_key(scene), {})[condition] = jod
        keys = list(map(label_key, names))
        if lost := [name for name, key in zip(names, keys, strict=True) if key not in scenes or keys.count(key) > 1]:
            raise InputError(
                f"{lost[0]} has no {_GROUP} of its own; name each head after one of {', '.join(scenes):.200}"
            )
        return [{kind: study_scores(scenes[key], kind) for kind in CHANNELS} for key in keys]


def _pooled(heads: list[SiteScores]) -> SiteScores:
    """Each site's mean over the heads on which it was studied."""

    def means(kind: str) -> dict[str, float]:
        sites = dict.fromkeys(site for head in heads for site in head[kind])
        return {site: float(np.mean([head[kind][site] for head in heads if site in head[kind]])) for site in sites}

    return {kind: means(kind) for kind in CHANNELS}


def _levelled(own: SiteScores, shared: SiteScores) -> SiteScores:
    """A head's scores moved to the shared level, since each JOD scale has its own zero. Unstudied sites are typical."""

    def moved(kind: str) -> dict[str, float]:
        gaps = [shared[kind][site] - value for site, value in own[kind].items() if site in shared[kind]]
        shift = sum(gaps) / max(len(gaps), 1)
        return {**shared[kind], **{site: value + shift for site, value in own[kind].items()}}

    return {kind: moved(kind) for kind in CHANNELS}


def _maps(chart: Chart, scores: SiteScores) -> np.ndarray:
    """One for each of the network's outputs."""
    maps = np.empty((CHANNELS["overall"].stop, *chart.points.shape[:2]), np.float16)
    for kind in ("geometry", "texture"):
        maps[CHANNELS[kind]] = spread_on_chart(chart, scores[kind])
    return maps
