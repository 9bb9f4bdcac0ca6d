"""The anchor check: the map from 8 random points of the face, against the map from the 8 semantic anchors."""

from __future__ import annotations

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from benchmarks.saliency.study import Head
from facemap_core.face.anchors import NAMES, TYPICAL, Face
from facemap_core.face.regions import ELSEWHERE, region_of
from facemap_core.importance.learned import SaliencyModel
from facemap_core.importance.sites import published_scores
from facemap_core.importance.spread import spread_scores, to_typical
from facemap_core.pipelines.inputs import Subject


def check(heads: list[Head], model: SaliencyModel, draws: int) -> None:
    """Correlations are over the face alone: the cold back of the head would flatter them."""
    random, scores = np.random.default_rng(0), published_scores("overall")
    results: dict[str, list[float]] = {}
    for number, head in enumerate(heads):
        points, face = head.subject.surface.points, head.subject.face
        on_face = np.flatnonzero(region_of(points, face) != ELSEWHERE)
        typical = _typical_places(head, heads[number - 1])
        semantic = _maps(head, face, model)
        for _ in range(draws):
            rows = random.choice(on_face, len(NAMES), replace=False)
            maps = _maps(head, _registered(typical[rows], points[rows]), model)
            pairs = {f"{name}, placed by 8 random points": (maps[name], semantic[name]) for name in maps}
            few = spread_scores(points, face, {name: scores[name] for name in random.choice(list(scores), 8, False)})
            pairs["Interpolated, from the values of 8 random sites"] = few, semantic["Interpolated"]
            for name, (changed, original) in pairs.items():
                results.setdefault(name, []).append(np.corrcoef(changed[on_face], original[on_face])[0, 1])
    print(f"\n| r over {draws * len(heads)} draws | Mean | Lowest |\n|---|---|---|")
    for name, values in results.items():
        print(f"| {name} | {np.mean(values):.3f} | {min(values):.3f} |")


def _maps(head: Head, face: Face, model: SaliencyModel) -> dict[str, np.ndarray]:
    return {"UNet": head.saliency(anchors=face, saliency_model=model), "Interpolated": head.saliency(anchors=face)}


def _typical_places(head: Head, template: Head) -> np.ndarray:
    """Each point's place on the typical face, from another head: the release's heads share one UV layout."""

    def point_uvs(subject: Subject) -> np.ndarray:
        uvs = np.zeros((len(subject.surface.points), 2))
        uvs[subject.surface.triangles] = subject.surface.uvs[subject.surface.corners]
        return uvs

    twins = KDTree(point_uvs(template.subject)).query(point_uvs(head.subject))[1]
    return to_typical(template.subject.surface.points[twins], template.subject.face)


def _registered(typical: np.ndarray, actual: np.ndarray) -> Face:
    """The face that these pairs of points imply: a similarity, then a biharmonic warp for what is left."""
    a, b = typical - typical.mean(axis=0), actual - actual.mean(axis=0)
    linear = Rotation.align_vectors(b, a)[0].as_matrix().T * np.linalg.norm(b) / np.linalg.norm(a)
    anchors = np.array([TYPICAL[name] for name in NAMES])
    rest = RBFInterpolator(typical, actual - typical @ linear, kernel="linear")(anchors)
    return Face(dict(zip(NAMES, anchors @ linear + rest, strict=True)))
