"""A figure of a skin audit."""

from __future__ import annotations

import io

import numpy as np

from facemap_core.base.optional import library
from facemap_core.chromophores.audit import STAGES, Audit

_BARS = {"delta_l": "Median ΔL* (above 0: too light)", "delta_e": "Median ΔE", "too_light": "Share rendered too light"}


def plot_audit(audit: Audit) -> bytes:
    """PNG."""
    figure = library("matplotlib.figure").Figure((11, 7.5), layout="constrained")
    tones, *others = figure.subplots(2, 2).ravel()
    groups, photo = audit.groups, [face.photo_lightness for face in audit.faces]
    tones.axline((np.mean(photo),) * 2, slope=1, color="0.6", linewidth=1)
    for number, stage in enumerate(STAGES):
        slope = groups["all"][stage]["slope"]
        label = stage if slope is None else f"{stage}: slope {slope:.2f}"
        tones.plot(photo, [getattr(face, stage).lightness for face in audit.faces], "o", alpha=0.7, label=label)
        for axes, name in zip(others, _BARS, strict=True):
            axes.bar(np.arange(len(groups)) + 0.4 * number - 0.2, [g[stage][name] for g in groups.values()], 0.4)
    tones.set(xlabel="L* of the photograph", ylabel="L* of the rendering", title="Tone, before and after correction")
    tones.legend()
    for axes, title in zip(others, _BARS.values(), strict=True):
        axes.set_xticks(range(len(groups)), [f"{name}\nn = {g['faces']}" for name, g in groups.items()], fontsize=8)
        axes.axhline(0, color="0.3", linewidth=0.8)
        axes.set_title(title)
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=100)
    return stream.getvalue()
