"""The figures of docs/stimuli.md and docs/study.md.

python benchmarks/study.py scaling FOLDER    the FaceMap release's trials and published tables
python benchmarks/study.py batch HEAD...     the paper's five distortions, with the fast renderer
python benchmarks/study.py cycles HEAD.glb   a Cycles batch against Blender's bare renders of the same head
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import facemap_core
from facemap_core.perception import studio
from facemap_core.perception.blender_renderer import studio_settings, view_matrix
from facemap_core.perception.tables import read_table


def timed(work: Callable[[], object]) -> np.ndarray:
    """Seconds on the clock, and of the processor in this process and its children."""
    start = time.perf_counter(), sum(os.times()[:4])
    work()
    return np.subtract((time.perf_counter(), sum(os.times()[:4])), start)


def command(*arguments: object) -> np.ndarray:
    line = [sys.executable, "-m", "facemap_core", *map(str, arguments)]
    return timed(partial(subprocess.run, line, check=True, stdout=subprocess.DEVNULL))


def scaling(args: argparse.Namespace, scratch: Path) -> None:
    folder, output = args.files[0], scratch / "jod.csv"
    for name, by in (("site", ["part"]), ("distortion", ["distortion", "part"])):
        trials = sorted(folder.glob("head?_trials.csv"))
        seconds = command("study", "scale", *trials, "--by", *by, "--bootstrap", 100, "-o", output)[0]
        tables = [read_table(path, ["condition"]) for path in (output, folder / f"published_by_{name}.csv")]
        ours, theirs = (
            np.array([table.numbers(c) for c in ("jod", "jod_low", "jod_high")])[
                :, np.argsort(table.column("condition"))
            ]
            for table in tables
        )
        r, width = np.corrcoef(ours[0], theirs[0])[0, 1], np.median((ours[2] - ours[1]) / (theirs[2] - theirs[1]))
        print(f"by {name}: r {r:.4f}, median interval {width:.2f} of the published one, {seconds:.2f} s")


def batch(args: argparse.Namespace, scratch: Path) -> None:
    clock, processor = command("stimuli", *args.files, "-o", scratch)
    views, patches = (len(list(scratch.glob(pattern))) for pattern in ("*/*_whole_*.png", "*/patches/*/*.png"))
    size = sum(path.stat().st_size for path in scratch.rglob("*.png")) / 1e6
    print(f"{views} views, {patches:,} patches, {size:.0f} MB: {clock:.0f} s, {processor:.0f} s of the processor")


def cycles(args: argparse.Namespace, scratch: Path) -> None:
    """Bare is only the render calls, in the same studio, of the head as Blender's own importer reads it."""
    head, kinds = args.files[0], ["smooth", "jpeg"]
    options = "--renderer", "cycles", "--samples", args.samples, "--levels", 3, "--distortions", *kinds
    ours = command("stimuli", head, "-o", scratch / "batch", *options)

    face = facemap_core.landmarks(head)
    import bpy
    from mathutils import Matrix

    from blender_addon.bridge.scene import Y_UP
    from blender_addon.studio import build_studio
    from facemap_core.options.stimuli import StimuliOptions

    cv2.imwrite(str(scratch / "sky.hdr"), studio.panorama())
    scene = build_studio(studio_settings(StimuliOptions(renderer="cycles", samples=args.samples), scratch / "sky.hdr"))
    bpy.ops.import_scene.gltf(filepath=str(head))
    placed = np.eye(4)
    placed[:3] = np.column_stack([face.axes * studio.EYE_DISTANCE / face.size, studio.to_studio(np.zeros(3), face)])
    for root in (obj for obj in bpy.context.selected_objects if not obj.parent):
        root.matrix_world = Matrix(np.linalg.inv(Y_UP) @ placed @ Y_UP) @ root.matrix_world
    bare = np.zeros(2)
    for camera in [*studio.cameras(512).values()] * (1 + len(kinds)):
        scene.camera.matrix_world = Matrix(view_matrix(camera.axes, camera.distance))
        bare += timed(bpy.ops.render.render)
    for name, batch_seconds, bare_seconds in zip(("clock", "processor"), ours, bare, strict=True):
        print(
            f"{name}: batch {batch_seconds:.1f} s, bare {bare_seconds:.1f} s, {batch_seconds / bare_seconds:.2f} times"
        )


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (scaling, batch, cycles)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--samples", type=int, default=64)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        measures[arguments.measure](arguments, Path(temporary))
