"""How visible a distortion is at 19 places on the face, and where those places are on a typical one."""

from __future__ import annotations

from typing import NamedTuple


class Site(NamedTuple):
    place: tuple[float, float, float]  # in the frame of face.anchors.TYPICAL, on the subject's left
    smooth: float
    noise: float
    simplify: float
    jpeg: float
    blur: float
    overall: float


# Visibility in JOD: Jiang et al., FaceMap, SIGGRAPH Asia 2024, Figure 6. The places are ours, from the sites' names.
SITES = {
    "lip_bottom": Site((0.0, -0.82, 0.27), 1.07, 0.82, 1.29, 0.81, 1.06, 0.84),
    "lip_top": Site((0.0, -0.66, 0.31), 0.50, 0.89, 1.32, 0.96, 1.32, 0.81),
    "nose_tip": Site((0.0, -0.37, 0.44), 1.20, 1.05, 1.35, 0.71, 0.97, 0.86),
    "nose_bridge": Site((0.0, 0.03, 0.21), 0.51, 0.94, 0.87, 1.19, 0.70, 0.66),
    "glabella": Site((0.0, 0.19, 0.22), 0.04, 0.62, 0.87, 1.01, 0.86, 0.55),
    "forehead": Site((0.0, 0.46, 0.19), 0.01, 0.86, 0.23, 0.93, 0.51, 0.42),
    "eyebrow_start": Site((0.17, 0.2, 0.2), 0.10, 0.72, 0.78, 1.02, 0.96, 0.59),
    "inner_eye": Site((0.18, 0.0, 0.08), 0.38, 0.87, 1.02, 1.10, 1.44, 0.77),
    "nose_side": Site((0.21, -0.41, 0.2), 0.01, 0.48, 0.90, 0.78, 0.48, 0.45),
    "mouth_corner": Site((0.27, -0.74, 0.15), 0.21, 0.98, 0.76, 1.12, 0.86, 0.63),
    "eye": Site((0.35, 0.01, 0.09), 0.41, 0.74, 0.85, 1.10, 2.52, 0.82),
    "eyebrow_center": Site((0.41, 0.23, 0.14), 0.35, 0.43, 0.45, 0.83, 1.27, 0.53),
    "lower_jaw": Site((0.42, -1.0, 0.0), 0.16, 0.53, 0.43, 0.79, 0.54, 0.43),
    "outer_eye": Site((0.53, 0.0, -0.03), 0.34, 1.23, 0.99, 0.96, 0.82, 0.74),
    "lower_cheek": Site((0.56, -0.62, 0.0), -0.02, 0.74, 0.70, 0.70, 0.67, 0.47),
    "upper_cheek": Site((0.58, -0.3, 0.02), 0.13, 0.62, 0.65, 0.83, 0.83, 0.52),
    "eyebrow_end": Site((0.62, 0.14, -0.06), 0.02, 0.75, 0.57, 0.91, 0.66, 0.49),
    "upper_jaw": Site((0.68, -0.72, -0.35), 0.15, 0.22, 0.10, 0.80, 0.45, 0.29),
    "jaw_joint": Site((0.8, -0.3, -0.8), 0.17, 0.18, 0.23, 0.53, 0.04, 0.24),
}

_COLUMNS = {"geometry": ("smooth", "noise", "simplify"), "texture": ("jpeg", "blur"), "overall": ("overall",)}


def published_scores(kind: str) -> dict[str, float]:
    """Each site's mean visibility over the distortions of one kind: geometry, texture or overall."""
    columns = _COLUMNS[kind]
    return {name: sum(getattr(site, column) for column in columns) / len(columns) for name, site in SITES.items()}
