"""`texture` against its plain counterparts, as an outside judge sees them.

    python benchmarks/texture.py MODEL.glb... --judge PATH/judge.py [--only size quadtree jpeg webp]

The judge is a script with the classes Model and Judge and the function read_parts: it renders glTF files and scores
them with NVIDIA FLIP, over the face and over the whole model. SSIM needs scikit-image.
"""

from __future__ import annotations

import argparse
import importlib
import io
import json
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import facemap_core
from facemap_core.formats.retexture import with_images
from facemap_core.image.codec import encode_picture
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.types import Model

Row = dict[str, Any]


class Trial:
    """One model with only its colour map, which is all that the judge looks at."""

    def __init__(self, path: Path, judge: Any, folder: Path, seed: int) -> None:
        self.judge, self.folder, self.source = judge, folder, facemap_core.load(path)
        self.face = facemap_core.landmarks(self.source)
        self.image = next(m.colour_texture.image for m in self.source.meshes[0].materials if m.colour_texture)
        self.picture = Image.open(io.BytesIO(self.image.data)).convert("RGB")
        sphere = np.append(self.face.centre, self.face.radius)
        self.bench = judge.Judge(judge.Model(judge.read_parts(path)), sphere, seed)

    def ours(self, **options: Any) -> Any:
        return facemap_core.texture(self.source, anchors=self.face, **options)

    def wearing(self, data: bytes) -> Model:
        return with_images(self.source, {self.image: EncodedImage("other", data)})

    def staged(self, model: Model) -> Any:
        facemap_core.save(model, self.folder / "trial.glb")
        sys.modules["glb"]._decode.cache_clear()
        return self.judge.Model(self.judge.read_parts(self.folder / "trial.glb"))

    def errors(self, model: Model) -> tuple[float, float]:
        scores = self.bench.score(self.staged(model))
        return scores["face"], scores["whole"]

    def face_ssim(self, model: Model) -> float:
        from skimage.metrics import structural_similarity

        staged, scores = self.staged(model), []
        for view, (truth, points) in zip(self.bench.views["face"], self.bench.truth["face"], strict=True):
            similarity = structural_similarity(truth, staged.render(view)[0], channel_axis=2, data_range=1, full=True)
            scores.append(similarity[1][self.bench.shown("face", points)].mean())
        return float(np.mean(scores))


def equivalent(costs: Sequence[float], errors: list[float], error: float) -> float:
    """The cost at which a falling curve of errors reaches `error`, between its points on logarithmic axes."""
    return float(np.exp(np.interp(-np.log(error), -np.log(errors), np.log(costs))))


def size(trial: Trial) -> Iterator[Row]:
    sides = [round(trial.picture.width / 2 ** (step / 2)) for step in range(6, 0, -1)]
    resized = (trial.picture.resize((side, side), Image.Resampling.LANCZOS) for side in sides)
    faces, wholes = zip(*(trial.errors(trial.wearing(encode_picture(np.array(one)))) for one in resized), strict=True)
    for index in (0, 2):
        face, whole = trial.errors(trial.ours(size=sides[index]).model)
        worth = (equivalent(sides, list(faces), face) / sides[index]) ** 2
        yield {"size": sides[index], "face": face, "texels_matched": worth, "whole_ratio": whole / wholes[index]}


def quadtree(trial: Trial) -> Iterator[Row]:
    counts = [1000 * 2**step for step in range(1, 10)]
    baselines = (trial.ours(quadtree=True, leaves=count, split="histogram").model for count in counts)
    losses = [1 - trial.face_ssim(model) for model in baselines]
    for leaves in (4000, 16000):
        ssim = trial.face_ssim(trial.ours(quadtree=True, leaves=leaves).model)
        yield {"leaves": leaves, "ssim": ssim, "leaves_saved": 1 - leaves / equivalent(counts, losses, 1 - ssim)}


def within_bytes(trial: Trial, kind: str) -> Iterator[Row]:
    def plain(quality: int) -> bytes:
        stream = io.BytesIO()
        trial.picture.save(stream, kind, quality=quality, optimize=True)
        return stream.getvalue()

    def colour_only(mesh: facemap_core.Mesh) -> facemap_core.Mesh:
        materials = (m.with_textures(lambda t: t if t.image is trial.image else None) for m in mesh.materials)
        return replace(mesh, materials=tuple(materials))

    model = replace(trial.source, meshes=tuple(map(colour_only, trial.source.meshes)))
    for quality in (20, 50, 80):
        rival = plain(quality)
        result = facemap_core.texture(model, anchors=trial.face, max_bytes=int(0.7 * len(rival)), format=kind)
        ours, theirs = trial.errors(result.model), trial.errors(trial.wearing(rival))
        yield {
            "quality": quality,
            "plain_bytes": len(rival),
            "bytes_saved": 1 - len(result.images[0].image.data) / len(rival),
            "face_ratio": ours[0] / theirs[0],
            "whole_ratio": ours[1] / theirs[1],
        }


TESTS: dict[str, Callable[[Trial], Iterator[Row]]] = {
    "size": size,
    "quadtree": quadtree,
    "jpeg": lambda trial: within_bytes(trial, "jpeg"),
    "webp": lambda trial: within_bytes(trial, "webp"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--judge", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=TESTS, default=list(TESTS))
    parser.add_argument("--seed", type=int, default=0, help="picks the judge's cameras and lights")
    args = parser.parse_args()
    sys.path.insert(0, str(args.judge.parent))
    judge = importlib.import_module(args.judge.stem)
    with tempfile.TemporaryDirectory() as folder:
        for path in args.models:
            trial = Trial(path, judge, Path(folder), args.seed)
            for name in args.only:
                for row in TESTS[name](trial):
                    rounded = {key: round(value, 4) for key, value in row.items()}
                    print(json.dumps({"model": path.stem, "test": name, **rounded}), flush=True)


if __name__ == "__main__":
    main()
