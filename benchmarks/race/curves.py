"""The picture of the quality race."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from benchmarks.race.entrants import OURS
from benchmarks.race.quality import best

_COLOURS = {
    OURS: "#d55e00",
    "meshoptimizer": "#0072b2",
    "gltfpack": "#56b4e9",
    "Blender": "#009e73",
    "MeshLab": "#888888",
}
_PANELS = {"face": "Error on the face (FLIP)", "whole": "Error on the whole model (FLIP)", "seconds": "Seconds"}


def curves(results: Sequence[dict[str, Any]], suffix: str) -> bytes:
    figure = Figure((12, 0.3 + 3.7 * len(results)), dpi=110, layout="constrained")
    for result, row in zip(results, figure.subfigures(len(results), squeeze=False)[:, 0], strict=True):
        poses = ", ".join(["rest", *result["poses"]]).lower()
        title = f"{result['head']}, {result['triangles']:,} triangles ({poses}). Lower is better."
        row.suptitle(title, parse_math=False)
        budgets = sorted({run["budget"] for runs in result["runs"].values() for run in runs})
        for axes, (measure, label) in zip(row.subplots(1, 3), _PANELS.items(), strict=True):
            for (name, runs), marker in zip(result["runs"].items(), "osD^v", strict=False):
                chosen = best(runs, "whole" if measure == "whole" else "face").values()
                style = {"color": _COLOURS[name], "linewidth": 2.6 if name == OURS else 1.3, "markersize": 4}
                x, y = ([run[key] for run in chosen] for key in ("triangles", measure))
                axes.loglog(x, y, marker=marker, label=name, zorder=3 if name == OURS else 2, **style)
            axes.set_xticks(budgets, [f"{budget:,}" for budget in budgets])
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 3) if measure == "seconds" else (1, 1.5, 2, 3, 5, 7)))
            axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_minor_locator(NullLocator())
            axes.set(title=label, xlabel="Triangles")
            axes.grid(alpha=0.25)
            axes.spines[["top", "right"]].set_visible(False)
        row.axes[0].legend(frameon=False)
    stream = io.BytesIO()
    figure.savefig(stream, format=suffix[1:])
    return stream.getvalue()
