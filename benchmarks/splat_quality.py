"""FLIP between splats and their source, in views that the fit never saw. Needs flip-evaluator.

    splat_quality.py allocation HEAD.glb... [--counts 1024 4096] [--no-refine] [--sheet OUT.png]
    splat_quality.py reduction CAPTURE.ply --peer path/to/splat-transform [--counts 2000 5000]

Prints one JSON line per result. `face` is the mean over the face's pixels in five frontal views, and `whole` the mean
over all covered pixels in six views from all around.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import flip_evaluator
import numpy as np
from PIL import Image

import facemap_core
from facemap_core.formats.splats import load_splats
from facemap_core.gaussians.appearance import Appearance
from facemap_core.image.colour import to_bytes
from facemap_core.mesh.gaussians import Gaussians
from facemap_core.options.face import LandmarkOptions
from facemap_core.pipelines.captures import Capture, subject_of
from facemap_core.render.camera import Camera
from facemap_core.render.splats import SplatView, over_background

SIZE = 448  # a size that no fit in these benchmarks uses
FACE_VIEWS = ((-61, 7), (-27, -9), (3, 2), (34, 11), (64, -5))
WHOLE_VIEWS = ((14, 6), (77, -11), (133, 17), (196, -4), (251, 9), (311, -15))


class Examiner:
    def __init__(self, source: Path, light: str = "auto", anchors: Path | None = None) -> None:
        subject: Any = subject_of(source, LandmarkOptions(anchors=anchors))
        self.face = face = subject.face
        is_capture = isinstance(subject, Capture)
        centre, radius = subject.splats.sphere if is_capture else subject.surface.sphere
        look = None if is_capture else Appearance(subject.surface, light)
        self.views: dict[str, list[tuple[Camera, np.ndarray, np.ndarray]]] = {"face": [], "whole": []}
        for name, middle, half, angles in (
            ("face", face.centre, 1.2 * face.radius, FACE_VIEWS),
            ("whole", centre, radius, WHOLE_VIEWS),
        ):
            for yaw, pitch in angles:
                camera = Camera.orbiting(middle, half, SIZE, yaw, pitch, face.axes, 3.73 * half)
                if look is None:
                    view = SplatView(subject.splats.table, camera)
                    truth, depth = view.image, view.depth
                else:
                    truth, depth = look.image(camera, 3), look.renderer.fragments(camera).depth
                region = np.isfinite(depth)
                if name == "face":
                    y, x = np.nonzero(region)
                    points = camera.unproject(np.c_[x + 0.5, y + 0.5, depth[y, x]])
                    region[y, x] = np.linalg.norm(points - face.centre, axis=1) < face.radius
                self.views[name].append((camera, over_background(truth), region))

    def score(self, splats: Gaussians) -> dict[str, float]:
        scores = {}
        for name, views in self.views.items():
            errors = []
            for camera, truth, region in views:
                image = SplatView(splats.table, camera).image
                error = flip_evaluator.evaluate(truth, over_background(image), "LDR", applyMagma=False)[0][..., 0]
                shown = region | (image[3] > 0.5) if name == "whole" else region
                errors.append(error[cv2.dilate(shown.astype(np.uint8), np.ones((5, 5))) > 0].mean())
            scores[name] = round(float(np.mean(errors)), 5)
        return scores

    def strip(self, splats: Gaussians | None = None) -> np.ndarray:
        """Three views, of the source if no splats are given."""
        views = [*self.views["face"][2:4], self.views["whole"][1]]
        return np.hstack(
            [t if splats is None else over_background(SplatView(splats.table, c).image) for c, t, _ in views]
        )


def ours(source: Path, examiner: Examiner, **options: Any) -> tuple[dict[str, Any], Gaussians]:
    start = time.perf_counter()
    result = facemap_core.splats(source, anchors=examiner.face, flip=source.suffix not in (".ply", ".spz"), **options)
    facts = {"on_face": result.on_face, "device": result.refined_on, "seconds": round(time.perf_counter() - start, 1)}
    return options | facts, result.splats


def allocation(source: Path, examiner: Examiner, args: argparse.Namespace) -> Iterator[tuple[dict, Gaussians]]:
    shared = {"refine": not args.no_refine, "light": args.light}
    for count in args.counts or (1024, 4096, 16384, 65536):
        for name, factor in (("saliency", 1), ("uniform", 1), ("uniform", 2), ("spectral", 1)):
            yield ours(source, examiner, count=count * factor, allocation=name, **shared)


def reduction(source: Path, examiner: Examiner, args: argparse.Namespace) -> Iterator[tuple[dict, Gaussians]]:
    for count in args.counts or (2000, 5000):
        for refine in (False,) if args.no_refine else (False, True):
            yield ours(source, examiner, count=count, refine=refine)
        for peer_count in (count, 2 * count) if args.peer else ():
            with tempfile.TemporaryDirectory() as folder:
                output = Path(folder, "peer.ply")
                subprocess.run([args.peer, "-q", "-g", "cpu", source, "-F", str(peer_count), output], check=True)
                yield {"count": peer_count, "peer": "splat-transform"}, load_splats(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("test", choices=("allocation", "reduction"))
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--counts", type=int, nargs="+")
    parser.add_argument("--no-refine", action="store_true")
    parser.add_argument("--light", default="auto")
    parser.add_argument("--peer", type=Path, help="the splat-transform command")
    parser.add_argument("--sheet", type=Path, help="also write the renders, a row for each result")
    args = parser.parse_args()
    rows = []
    for source in args.sources:
        examiner = Examiner(source, args.light)
        rows.append(examiner.strip())
        for facts, splats in {"allocation": allocation, "reduction": reduction}[args.test](source, examiner, args):
            print(json.dumps({"source": source.name, **facts, **examiner.score(splats)}), flush=True)
            rows.append(examiner.strip(splats))
    if args.sheet:
        Image.fromarray(to_bytes(np.vstack(rows))).save(args.sheet)


if __name__ == "__main__":
    main()
