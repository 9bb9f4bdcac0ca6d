"""The comparison as one HTML file that needs nothing else."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

from facemap_core.face.regions import REGIONS
from facemap_core.report.comparison import HEAT, REGION_COLOURS, Scene, means
from facemap_core.report.differences import MEASURES


def compare_page(document: dict[str, Any], scenes: Sequence[Scene], tops: dict[str, float]) -> str:
    """`document` is what `compare --json` prints. Users' names reach the page only as JSON, and are shown as text."""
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
    page, style, script = (
        files(__package__).joinpath(f"compare_page.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
    )
    return Template(page).substitute(style=style, script=script, data=json.dumps(data).replace("<", "\\u003c"))
