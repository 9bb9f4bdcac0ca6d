"""Each map against one head's observers, with site values from the other two heads."""

from __future__ import annotations

from collections import defaultdict
from itertools import permutations
from pathlib import Path

import cv2
import numpy as np

from benchmarks.saliency.study import GRAINS, Answers, Head
from facemap_core.gaussians.spectral import NODES, spectral_saliency
from facemap_core.importance.agreement import agreement
from facemap_core.importance.chart import halved
from facemap_core.importance.learned import SaliencyModel
from facemap_core.importance.sites import SITES
from facemap_core.importance.spread import spread_scores

_RESAMPLINGS = 300


def compare(folder: Path, heads: list[Head], model: SaliencyModel) -> None:
    answers = {grain: {head: Answers.read(folder, head.name, grain) for head in heads} for grain in GRAINS}
    baselines = {"Curvature alone": _curvature, "Spectral saliency": _spectral}
    unscaled = {name: {head: head.around_sites(make(head)) for head in heads} for name, make in baselines.items()}
    gains = {head: np.exp(head.subject.chart.read(model.log_gains(head.subject.chart), head.sites)) for head in heads}
    by_site = {head: answers["site"][head].visibility for head in heads}
    for scored in ("site", "site and distortion"):
        truth, maps = {head: answers[scored][head].visibility for head in heads}, defaultdict(list)
        print()
        for head in heads:
            others = [other for other in heads if other is not head]
            grain = _best_grain(answers, truth, others)
            print(f"For {head.name}, the other two predict each other best when scaled by {grain}")
            # As in the product, a map for several distortions is spread from their mean, and takes their mean gain.
            fine = {other: _like(truth[head], answers[grain][other].visibility) for other in others}
            values = np.mean(list(fine.values()), axis=0) * _units(fine, truth, others)
            gain = _like(truth[head], gains[head])
            spread = np.column_stack([_interpolated(head, column) for column in values.T])
            predictions = {"UNet": spread * gain, "Interpolated": spread, "Look-up": values}
            predictions[f"Look-up, scaled by {scored} only"] = np.mean([truth[other] for other in others], axis=0)
            for name, at_sites in unscaled.items():
                predictions[name] = _like(truth[head], at_sites[head] * _units(at_sites, by_site, others))
            for name, prediction in predictions.items():
                maps[name].append(prediction)
        _report(scored, maps, list(answers[scored].values()))


def _best_grain(answers: dict[str, dict[Head, Answers]], truth: dict[Head, np.ndarray], heads: list[Head]) -> str:
    """The inner cross-validation, which never sees the scored head."""

    def fit(grain: str) -> float:
        pairs = permutations(heads, 2)
        return sum(agreement(_like(truth[b], answers[grain][a].visibility), truth[b]).srocc for a, b in pairs)

    return max(GRAINS, key=fit)


def _units(values: dict[Head, np.ndarray], truth: dict[Head, np.ndarray], heads: list[Head]) -> float:
    """What turns `values` into the JOD of `truth`. It is positive, so only the RMSE depends on it."""
    return float(np.mean([truth[head].std() / values[head].std() for head in heads]))


def _like(truth: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`values` for each site, and for each distortion only if the `truth` tells them apart."""
    return np.broadcast_to(values if truth.shape[1] > 1 else values.mean(axis=1, keepdims=True), truth.shape)


def _report(grain: str, maps: dict[str, list[np.ndarray]], answers: list[Answers]) -> None:
    print(f"\n| By {grain} | SROCC | PLCC | RMSE, JOD | SROCC of each head |\n|---|---|---|---|---|")
    for name, predictions in maps.items():
        figures = _figures(predictions, [head.visibility for head in answers])
        means, each = (" | ".join(f"{v:.3f}" for v in row) for row in (figures.mean(axis=0), figures[:, 0]))
        print(f"| {name} | {means} | {each.replace(' |', ',')} |")
    resampled = zip(*(head.resampled(_RESAMPLINGS) for head in answers), strict=True)
    leads = [
        (_figures(maps["UNet"], truth) - _figures(maps["Interpolated"], truth))[:, 0].mean() for truth in resampled
    ]
    print(
        "\nUNet minus interpolated, SROCC, 95% over observers: {:+.3f} to {:+.3f}".format(
            *np.quantile(leads, (0.025, 0.975))
        )
    )


def _figures(predictions: list[np.ndarray], truths: list[np.ndarray]) -> np.ndarray:
    """A JOD scale has no fixed zero, so both are centred."""
    return np.array([agreement(p - p.mean(), t - t.mean()) for p, t in zip(predictions, truths, strict=True)])


def _interpolated(head: Head, values: np.ndarray) -> np.ndarray:
    return spread_scores(head.sites, head.subject.face, dict(zip(SITES, values, strict=True))) * values.max()


def _curvature(head: Head) -> np.ndarray:
    chart = head.subject.chart
    bend = cv2.GaussianBlur(halved(np.abs(chart.features[0])), (0, 0), 1)
    return chart.read(bend[None], head.subject.surface.points)[:, 0]


def _spectral(head: Head) -> np.ndarray:
    points = head.subject.surface.points
    nodes, distances = [0], np.full(len(points), np.inf)
    while len(nodes) < NODES:
        distances = np.minimum(distances, np.linalg.norm(points - points[nodes[-1]], axis=1))
        nodes.append(int(distances.argmax()))
    return spectral_saliency(points[nodes], points)
