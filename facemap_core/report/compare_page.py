"""The comparison as one HTML file that needs nothing else."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from typing import Any

from facemap_core.face.regions import REGIONS
from facemap_core.report.comparison import HEAT, REGION_COLOURS, Scene, means
from facemap_core.report.differences import MEASURES
from facemap_core.report.page import web_page


def compare_page(document: dict[str, Any], scenes: Sequence[Scene], tops: dict[str, float]) -> str:
    """`document` is what `compare --json` prints."""
    data = document | {
        "measures": {name: measure._asdict() | {"top": tops.get(name)} for name, measure in MEASURES.items()},
        "heat": HEAT[::17].tolist(),
        "regionColours": dict(zip(REGIONS, REGION_COLOURS.tolist(), strict=True)),
        "scenes": [
            {
                "view": scene.view.name,
                "pose": scene.pose,
                "errors": [means(totals.sum(axis=1)) for totals in scene.totals],
                "pictures": [{kind: b64encode(jpeg).decode() for kind, jpeg in own.items()} for own in scene.pictures],
            }
            for scene in scenes
        ],
    }
    return web_page("compare", data)
