"""A labelled picture of LODs beside their source."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from facemap_core.base.kernels import parallel_map
from facemap_core.face.anchors import Face
from facemap_core.mesh.expressions import telling_poses
from facemap_core.mesh.types import Model
from facemap_core.report.differences import halved
from facemap_core.report.looks import MeshLook

_CELL, _WIDTH, _HEADER = 360, 288, 62  # pixels: a cell's height and width, and the labels' height
_PAPER, _INK, _FAINT, _ACCENT = (27, 29, 33), (232, 234, 237), (170, 175, 185), (255, 176, 92)


class Column(NamedTuple):
    title: str
    model: Model
    highlighted: bool = False
    starts_group: bool = False


def sheet(columns: Sequence[Column], face: Face) -> bytes:
    """A JPEG of each column's face at rest, blinking with a smile, and as a wireframe. The source comes first."""
    looks = [MeshLook(column.model, line_width=1.2) for column in columns]
    poses = telling_poses(looks[0].keys)
    happy = {**poses.get("Blink", {}), **dict.fromkeys(poses.get("Smile", {}), 0.7)}
    front, turned = (face.camera(2 * _CELL, yaw, 0, 1.16) for yaw in (0, 16))

    def cells(look: MeshLook) -> np.ndarray:
        rest, posed = look.posed({})(front), look.posed(happy)(turned)
        margin = (_CELL - _WIDTH) // 2
        return np.vstack(
            [halved(picture)[:, margin:-margin] for picture in (rest.shaded, posed.shaded, rest.structure)]
        )

    lefts = np.cumsum([_WIDTH + (14 if column.starts_group else 2) for column in columns])
    lefts -= lefts[0]
    image = Image.new("RGB", (int(lefts[-1]) + _WIDTH, _HEADER + 3 * _CELL), _PAPER)
    pen = ImageDraw.Draw(image)
    for column, left, pixels in zip(columns, lefts.tolist(), parallel_map(cells, looks), strict=True):
        image.paste(Image.fromarray(pixels), (left, _HEADER))
        middle, count = left + _WIDTH // 2, f"{column.model.triangle_count:,} triangles"
        pen.text((middle, 19), column.title, _ACCENT if column.highlighted else _INK, ImageFont.load_default(25), "mm")
        pen.text((middle, 46), count, _FAINT, ImageFont.load_default(19), "mm")
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=80, optimize=True)
    return stream.getvalue()
