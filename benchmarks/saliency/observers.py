"""Each map against one head's observers, with site values from the other two heads."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from benchmarks.saliency.pooling import denoised
from benchmarks.saliency.study import Answers, Head
from facemap_core.gaussians.spectral import NODES, spectral_saliency
from facemap_core.importance.agreement import agreement
from facemap_core.importance.chart import halved
from facemap_core.importance.learned import SaliencyModel
from facemap_core.importance.sites import SITES
from facemap_core.importance.spread import spread_scores

_RESAMPLINGS = 300


def compare(folder: Path, heads: list[Head], model: SaliencyModel, grain: str) -> None:
    answers = {head: Answers.read(folder, [head.name], grain) for head in heads}
    baselines = {"Curvature alone": _curvature, "Spectral saliency": _spectral}
    unscaled = {name: {head: head.around_sites(make(head)) for head in heads} for name, make in baselines.items()}
    maps: dict[str, list[np.ndarray]] = {}
    for head in heads:
        others = [other for other in heads if other is not head]
        plain = Answers.read(folder, [other.name for other in others], grain).visibility
        gains = np.exp(head.subject.chart.read(model.log_gains(head.subject.chart), head.sites))
        gains = gains if plain.shape[1] > 1 else gains.mean(axis=1, keepdims=True)
        for label, values in {"": plain, ", denoised values": denoised([answers[other] for other in others])}.items():
            spread = np.column_stack([_interpolated(head, column) for column in values.T])
            for name, prediction in {"UNet": spread * gains, "Interpolated": spread, "Look-up": values}.items():
                maps.setdefault(name + label, []).append(prediction)
        for name, at_sites in unscaled.items():
            # Only the scale comes from the other heads, so a baseline's correlation keeps its own sign.
            scale = np.mean([answers[other].visibility.mean(axis=1).std() / at_sites[other].std() for other in others])
            maps.setdefault(name, []).append(np.broadcast_to(scale * at_sites[head], plain.shape))

    print(f"\n| By {grain} | SROCC | PLCC | RMSE, JOD | SROCC of each head |\n|---|---|---|---|---|")
    for name, predictions in maps.items():
        figures = _figures(predictions, [answers[head].visibility for head in heads])
        means, each = (" | ".join(f"{v:.3f}" for v in row) for row in (figures.mean(axis=0), figures[:, 0]))
        print(f"| {name} | {means} | {each.replace(' |', ',')} |")
    resampled = zip(*(answers[head].resampled(_RESAMPLINGS) for head in heads), strict=True)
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
