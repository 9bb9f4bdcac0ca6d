"""Time every task through the command, Python and Blender, on a head and a portrait and at ten times their size.

python -m benchmarks.interfaces HEAD.glb PORTRAIT.jpg [--only decimate] [--scales 1 10]
"""

from __future__ import annotations

import argparse
import importlib.util
import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from math import prod
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

import facemap_core
from benchmarks.race.heads import refined
from benchmarks.race.runs import apart, peak_megabytes
from facemap_core.formats.retexture import with_images
from facemap_core.image.encoded import EncodedImage


class Case(NamedTuple):
    task: str
    output: str | None
    options: dict[str, Any] = {}  # noqa: RUF012 - never changed
    reads: tuple[str, ...] = ("head",)
    in_blender: dict[str, Any] | None = None  # the operator's properties, where they are not `options`


_STIMULI = {"distortions": ["smooth"], "levels": [3]}
_BYTES = 60_000  # times the scale
CASES = {
    "landmarks": Case("landmarks", None),
    "saliency": Case("saliency", "map.glb"),
    "saliency, learned": Case("saliency", "map.glb", {"saliency_map": "learned"}),
    "decimate": Case("decimate", "lod.glb", {"triangles": 3000}),
    "decimate, baked normals": Case("decimate", "lod.glb", {"triangles": 3000, "bake_normals": True}),
    "compare": Case("compare", "report.html", reads=("head", "lod"), in_blender={"filepath": "report.html"}),
    "texture, size": Case("texture", "small.glb", {"size": 512}),
    "texture, quadtree": Case("texture", "small.glb", {"quadtree": True}, in_blender={"mode": "quadtree"}),
    "texture, bytes": Case("texture", "small.glb", {"max_bytes": _BYTES}, in_blender={"mode": "max_bytes"}),
    "splats": Case("splats", "head.ply"),
    "stimuli, one level": Case(
        "stimuli", "stimuli", _STIMULI, in_blender={"directory": "stimuli", "distortions": {"smooth"}, "levels": "3"}
    ),
    "skin maps": Case("skin maps", "maps"),
    "skin edit": Case("skin edit", "tanned.glb", {"tan": 1}),
    "skin match": Case("skin match", "matched.glb", reads=("head", "photo"), in_blender={"photo": "photo"}),
    "skin correct": Case("skin correct", "face", reads=("photo",), in_blender={"photo": "photo"}),
    "contrast": Case("contrast", None, reads=("photo",), in_blender={"source": "IMAGE", "image": "photo"}),
}
_PATHS = ("photo", "filepath", "directory")  # an input's name, or else an output
_LONG_SECONDS = 5  # a run this long is not repeated


def best_of_two(run: Callable[[Path], object], before: Callable[[], object] = lambda: None) -> float:
    """Each run writes into a new folder."""
    seconds: list[float] = []
    while len(seconds) < 2 and sum(seconds) < _LONG_SECONDS:
        before()
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            run(Path(folder))
            seconds.append(time.perf_counter() - start)
    return min(seconds)


def by_command(case: Case, files: dict[str, Path]) -> tuple[float, int]:
    flags = [
        word
        for name, value in case.options.items()
        for word in (
            "--" + name.replace("saliency_", "").replace("_", "-"),
            *(value if isinstance(value, list) else [value]),
        )
        if word is not True
    ]

    def run(folder: Path) -> None:
        output = ["-o", folder / case.output] if case.output else []
        words = [sys.executable, "-m", "facemap_core", *case.task.split(), *map(files.get, case.reads), *output, *flags]
        subprocess.run(list(map(str, words)), check=True, stdout=subprocess.DEVNULL)

    return best_of_two(run), peak_megabytes()


def in_python(case: Case, files: dict[str, Path]) -> float:
    task = attrgetter(case.task.replace(" ", "."))(facemap_core)
    sources = [files[name] for name in case.reads]
    return best_of_two(lambda folder: task(*sources, *([folder / case.output] if case.output else []), **case.options))


def in_blender(case: Case, files: dict[str, Path]) -> float:
    import bpy

    import blender_addon
    from blender_addon.bridge.importing import open_scene

    def scene() -> None:
        open_scene(files["head"])
        meshes = [obj for obj in bpy.data.objects if obj.type == "MESH"]
        for obj in bpy.data.objects:
            obj.select_set(obj in meshes)
        bpy.context.view_layer.objects.active = meshes[0]
        bpy.data.images.load(str(files["photo"])).name = "photo"
        if "lod" in case.reads:
            bpy.ops.facemap.decimate(triangles=3000)

    def run(folder: Path) -> None:
        given = case.options if case.in_blender is None else case.options | case.in_blender
        paths = {key: str(files.get(value, folder / value)) for key, value in given.items() if key in _PATHS}
        getattr(bpy.ops.facemap, case.task.replace(" ", "_"))(**given | paths)

    if not hasattr(bpy.types.Scene, "facemap"):
        blender_addon.register()
    return best_of_two(run, scene)


def enlarged(data: bytes, scale: float) -> bytes:
    picture, stream = Image.open(io.BytesIO(data)), io.BytesIO()
    size = [round(side * scale**0.5) for side in picture.size]
    picture.resize((size[0], size[1]), Image.Resampling.LANCZOS).save(stream, picture.format, quality=90)
    return stream.getvalue()


def inputs(head: Path, photo: Path, scale: int, folder: Path) -> dict[str, Path]:
    """At a scale above 1 the head has that many times the triangles and texels, and no rig."""
    files = {"head": head, "photo": photo, "lod": folder / "lod.glb"}
    if scale > 1:
        files |= {"head": folder / "head.glb", "photo": folder / photo.name}
        model = facemap_core.load(head)
        model = refined(model, scale * model.triangle_count)
        images = {t.image for mesh in model.meshes for material in mesh.materials for t in material.textures}
        larger = {image: EncodedImage(image.name, enlarged(image.data, scale)) for image in images}
        facemap_core.save(with_images(model, larger), files["head"])
        files["photo"].write_bytes(enlarged(photo.read_bytes(), scale))
    facemap_core.decimate(files["head"], files["lod"], triangles=3000)
    return files


def warmed(measure: Callable[[Case, dict[str, Path]], float], case: Case, small: Any, files: Any) -> float:
    """In a process that has done this task before."""
    if small != files:
        measure(case, small)
    return measure(case, files)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("head", type=Path, help="A textured GLB")
    parser.add_argument("portrait", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="The cases whose names start with one of these")
    parser.add_argument("--scales", nargs="+", type=int, default=[1, 10])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        make = partial(inputs, args.head.absolute(), args.portrait.absolute())
        small = make(1, Path(scratch))
        for scale in args.scales:
            files = make(scale, Path(scratch, str(scale))) if scale > 1 else small
            triangles, pixels = facemap_core.load(files["head"]).triangle_count, prod(Image.open(files["photo"]).size)
            print(f"\n| {triangles:,} triangles, {pixels / 1e6:.1f} megapixels | Command | MB | Python | Blender |")
            print("|---" * 5 + "|")
            for name, case in CASES.items():
                if name.startswith(tuple(args.only)):
                    if "max_bytes" in case.options:
                        case = case._replace(options={"max_bytes": _BYTES * scale})
                    python = apart(warmed, in_python, case, small, files)
                    seconds, megabytes = apart(by_command, case, files)
                    blender = (
                        f"{apart(warmed, in_blender, case, small, files):.1f}"
                        if importlib.util.find_spec("bpy")
                        else ""
                    )
                    print(f"| {name} | {seconds:.1f} | {megabytes:,} | {python:.2f} | {blender} |", flush=True)


if __name__ == "__main__":
    main()
