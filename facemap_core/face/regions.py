"""Named regions of a face, placed by its anchors."""

from __future__ import annotations

import numpy as np

from facemap_core.face.anchors import Face

REGIONS = ("eyes", "brows", "nose", "mouth", "forehead", "cheeks", "chin")
ELSEWHERE = len(REGIONS)


def region_of(points: np.ndarray, face: Face) -> np.ndarray:
    """For each world point of the resting head, an index into REGIONS, or ELSEWHERE. Teeth belong to the mouth."""
    x, y, z = face.to_local(points).T
    x = np.abs(x)
    at = {name: face.to_local(point) for name, point in face.anchors.items()}
    mouth_y, mouth_x = (
        (at["mouth_left"][1] + at["mouth_right"][1]) / 2,
        (at["mouth_left"][0] - at["mouth_right"][0]) / 2,
    )
    nose_y, chin_y, top_y = at["nose_tip"][1], at["chin"][1], at["forehead"][1] + 0.3

    def oval(centre_x: float, centre_y: float, half_width: float, half_height: float) -> np.ndarray:
        return ((x - centre_x) / half_width) ** 2 + ((y - centre_y) / half_height) ** 2 < 1

    nose_width = np.interp(y, (nose_y, 0), (0.23, 0.1))
    masks = [
        oval(0.35, 0, 0.23, 0.125),
        oval(0.37, 0.2, 0.3, 0.1),
        (x < nose_width) & (y < 0.1) & (y > nose_y + 0.35 * (mouth_y - nose_y)),
        oval(0, mouth_y, mouth_x + 0.08, 0.19),
        y > 0.1,
        (y > mouth_y) | (x > mouth_x + 0.12),
        np.ones(len(points), bool),
    ]
    # The face ends in front of the ears, and in front of the throat.
    back = np.interp(y, (chin_y, mouth_y), (at["chin"][2] - 0.3, -0.45))
    on_face = oval(0, (top_y + chin_y) / 2 - 0.04, 0.85, (top_y - chin_y) / 2 + 0.04) & (z > back) & (z < 1)
    return np.where(on_face, np.argmax(masks, axis=0), ELSEWHERE)
