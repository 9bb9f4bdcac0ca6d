"""Damage files at random, and run tasks on them. Each must work or raise InputError: no other error, crash or hang.

python tests/formats/fuzz_files.py --cases 5000 --seed 1 --all-tasks
"""

import argparse
import faulthandler
import gzip
import json
import logging
import random
import re
import shutil
import struct
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import trimesh
from format_files import DATA, glb, noise_picture, split_glb, with_ktx2

import facemap_core
from facemap_core.formats.files import companions
from facemap_core.formats.splats import holds_splats, load_splats, save_splats
from facemap_core.image.exr import encode_exr
from facemap_core.mesh.gaussians import Gaussians
from facemap_core.portrait.photo import Photo
from facemap_core.texturing.quadtree import build_quadtree
from facemap_core.texturing.quadtree_file import encode_quadtree

LONGEST_CASE = 240  # seconds, compiling included
NUMBERS = [0, 1, -1, 2, 3, 4, 7, 255, 65535, 5121, 5123, 5126, 2**31 - 1, 2**31, 2**32, 10**18, 0.5, 1e-30, 1e14, 1e38]
VALUES = [
    *NUMBERS,
    float("nan"),
    float("inf"),
    None,
    True,
    "",
    "VEC2",
    "VEC4",
    "MAT4",
    "é\ud800",
    "a\0b",
    [],
    {},
    [0],
    [[]],
]
WORDS = [*(str(number).encode() for number in NUMBERS), b"nan", b"-inf", b"", b"/", b"//", b"#", b"\\", b"\xff", b"\n"]
MTL = "newmtl skin\nKd 1 0.5 0.2\nNs 40\nd 0.9\nmap_Kd -s 2 2 1 -o 0.5 0 0 a.png\n"
MTL += "map_d b.png\nmap_Pr b.png\nbump -bm 2 a.png\n"
CORNERS = {"eye_left": (0.4, 0.3), "eye_right": (-0.4, 0.3), "mouth_left": (0.2, -0.3), "mouth_right": (-0.2, -0.3)}
PICTURES = (".ktx2", ".heic", ".exr", ".png")


def write_seeds(folder):
    """Sound files of every kind."""
    for path in DATA.glob("*.*"):
        if path.suffix != ".md":
            shutil.copy(path, folder)
    with_ktx2(folder / "ktx2.glb")
    for seed, name in enumerate("ab"):
        noise_picture(folder / f"{name}.png", seed)
    rng, ball = np.random.default_rng(0), trimesh.creation.icosphere(1)
    (folder / "a.exr").write_bytes(encode_exr(rng.random((40, 9, 3), "f4")))
    rows = [
        f"v {x:.3f} {y:.3f} {z:.3f} 1 0.5 0\nvt {x / 2 + 0.5:.3f} {y / 2 + 0.5:.3f}\nvn {x:.2f} {y:.2f} {z:.2f}"
        for x, y, z in ball.vertices
    ]
    faces = ["f " + " ".join(f"{i}/{i}/{i}" for i in face) for face in ball.faces + 1]
    lines = ["mtllib ball.mtl", *rows, "o ball", "usemtl skin", *faces, "o lid", "f -1 -9 -5 -20 -3"]
    (folder / "ball.obj").write_text("\n".join(lines))
    (folder / "ball.mtl").write_text(MTL)
    model = facemap_core.load(folder / "ball.obj")
    for name in ("small.glb", "binary.ply", "binary.stl"):
        facemap_core.save(model, folder / name)
    ball.export(folder / "text.ply", encoding="ascii")
    ball.export(folder / "text.stl", "stl_ascii")
    header, body = (folder / "text.ply").read_text().split("end_header\n")
    (folder / "strips.ply").write_text(f"{header.replace('face', 'tristrips')}end_header\n{body}")
    parts = rng.normal(0, 0.5, (300, 3)), rng.uniform(-4, -2, (300, 3)), rng.normal(size=(300, 4)), rng.normal(size=300)
    for name in ("splats.ply", "splats.compressed.ply", "splats.spz"):
        save_splats(Gaussians.of(*parts, rng.normal(size=(300, 4, 3))), folder / name)
    header, body = (folder / "splats.ply").read_bytes().split(b"end_header\n")
    rows = "\n".join(" ".join(f"{value:.2f}" for value in row) for row in np.frombuffer(body, "<f4").reshape(300, -1))
    (folder / "splats_text.ply").write_bytes(
        header.replace(b"binary_little_endian", b"ascii") + b"end_header\n" + rows.encode()
    )
    texels, uvs = rng.integers(0, 256, (24, 40, 3), np.uint8), np.array([[[0.0, 0], [1, 0], [0, 1]]])
    (folder / "tree.fmqt").write_bytes(encode_quadtree(build_quadtree(texels, uvs, np.ones(1), 100, False)))
    return sorted(folder.iterdir())


def damaged_bytes(data, rng):
    at = rng.randrange(min(len(data), rng.choice([32, 400, len(data), len(data)])) or 1)
    match rng.randrange(6):
        case 0:
            return data[:at]
        case 1:
            return data[:at] + rng.randbytes(rng.randrange(4)) + data[at + rng.randrange(9) :]
        case 2:
            new = struct.pack("<I", rng.choice([0, 1, 255, 2**16, 2**31 - 1, 2**32 - 1]))
        case 3:
            new = struct.pack("<f", rng.choice([np.nan, np.inf, 1e38, -1e14, 1e6, 1e-40, 80]))
        case _:
            new = rng.randbytes(rng.choice([1, 1, 2, 16]))
    at -= (at - len(data)) % len(new) if at >= len(new) else 0
    return data[:at] + new + data[at + len(new) :]


def damaged_text(data, rng):
    pattern = rng.choice([rb"[^\s/]+", rb"[^\s/]+", rb".*\n"])
    pieces = list(re.finditer(pattern, data[: rng.choice([600, 20_000])]))
    if not pieces:
        return data
    old, other = rng.choice(pieces), rng.choice(pieces)
    new = rng.choice([rng.choice(WORDS), rng.choice(WORDS), other[0], old[0] * 2])
    return data.replace(old[0], new) if rng.random() < 0.1 else data[: old.start()] + new + data[old.end() :]


def damage_tree(tree, rng):
    holder, key = tree, rng.choice(list(tree))
    while isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.9:
        holder = holder[key]
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    if rng.random() < 0.2:
        del holder[key]
    elif type(holder[key]) in (int, float) and rng.random() < 0.6:
        holder[key] = rng.choice([holder[key] + 1, holder[key] - 1, holder[key] * 2, rng.randrange(12), *NUMBERS[-4:]])
    else:
        holder[key] = json.loads(json.dumps(rng.choice(VALUES)))


def damaged(path, rng):
    data = path.read_bytes()
    if path.suffix == ".glb" and rng.random() < 0.95:
        tree, blob = split_glb(path)
        for _ in range(rng.choice([1, 1, 2, 4])):
            if rng.random() < 0.7:
                damage_tree(tree, rng)
            else:
                blob = damaged_bytes(blob, rng)
        return glb(tree, blob)
    unpacked = path.suffix == ".spz" and rng.random() < 0.8
    data = gzip.decompress(data) if unpacked else data
    for _ in range(rng.choice([1, 1, 2, 4])):
        has_text = path.suffix in (".obj", ".mtl", ".ply", ".stl")
        data = (damaged_text if has_text and rng.random() < 0.6 else damaged_bytes)(data, rng)
    return gzip.compress(data) if unpacked else data


def anchors_on(points):
    """A face on the front of anything, which spares the search for one."""
    centre, radius = np.median(points, axis=0), np.quantile(np.abs(points - np.median(points, axis=0)), 0.9)
    return {"anchors": {name: (centre + radius * np.array([*place, 0.9])).tolist() for name, place in CORNERS.items()}}


def model_tasks(model, out, rng, all_tasks):
    from facemap_core.mesh.world import world_points

    face = {"anchors": anchors_on(world_points(model).astype(float))}
    suffix = rng.choice([".glb", ".glb", ".gltf", ".obj", ".ply", ".stl"])
    yield lambda: facemap_core.decimate(model, out / f"lod{suffix}", ratio=0.6, **face)
    yield lambda: facemap_core.save(model, out / f"copy{suffix}")
    if all_tasks:
        yield lambda: facemap_core.decimate(model, out / "a.glb", ratio=0.5, symmetry=True, max_bones=2, no_face=True)
        yield lambda: facemap_core.decimate(model, out / "a.glb", ratio=0.5, bake_normals=True, bake_size=64, **face)
        yield lambda: facemap_core.saliency(model, out / "a.ply", picture=out / "a.png", **face)
        yield lambda: facemap_core.texture(model, out / "a.glb", size=64, **face)
        yield lambda: facemap_core.texture(model, out / "a.obj", quadtree=True, leaves=40, **face)
        yield lambda: facemap_core.texture(model, out / "a.glb", max_bytes=6000, **face)
        yield lambda: facemap_core.splats(model, out / "a.ply", count=100, **face)
        yield lambda: facemap_core.compare(model, [model], out / "a.html", size=64, **face)
        yield lambda: facemap_core.skin.maps(model, out / "skin", **face)
        yield lambda: facemap_core.stimuli(model, out / "stimuli", levels=6, size=128, patch_files=False, **face)


def run_case(path, out, rng, all_tasks):
    if path.suffix in PICTURES:
        Photo.decode(path.read_bytes())
    elif path.suffix == ".fmqt":
        facemap_core.texture(path, out / "a.png", picture=out / "b.png")
    elif holds_splats(path):
        splats = load_splats(path)
        save_splats(splats, out / rng.choice(["a.ply", "a.spz", "a.compressed.ply"]))
        if all_tasks and len(splats):
            face = anchors_on(splats.positions.astype(float))
            facemap_core.splats(path, out / "b.ply", count=20, anchors=face)
    else:
        companions(path)
        model = facemap_core.load(path)
        rng.choice(list(model_tasks(model, out, rng, all_tasks)))()


def fuzz(folder, seed, cases, all_tasks=False, only=""):
    """The outcomes by kind of file. A case depends on the seed and its number alone."""
    (folder / "seeds").mkdir()
    seeds, outcomes = [path for path in write_seeds(folder / "seeds") if re.search(only, path.name)], Counter()
    for number in cases:
        rng = random.Random(f"{seed} {number}")
        path = rng.choice(seeds)
        sound = path.read_bytes()
        path.write_bytes(damaged(path, rng))
        (folder / "case").write_text(f"{number} {path.name}")  # for after a crash
        faulthandler.dump_traceback_later(LONGEST_CASE, exit=True)
        try:
            run_case(path.with_suffix(".obj") if path.suffix == ".mtl" else path, folder / "out", rng, all_tasks)
            outcome = "worked"
        except facemap_core.InputError:
            outcome = "refused"
        except Exception:
            outcome = "failed"
            print(f"case {number}, {path.name}: {traceback.format_exc(limit=-3)}", file=sys.stderr)
        outcomes[f"{path.suffix} {outcome}"] += 1
        path.write_bytes(sound)
        shutil.rmtree(folder / "out", ignore_errors=True)
    faulthandler.cancel_dump_traceback_later()
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="The first case's number, to repeat one")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="A pattern for the names of the files to damage")
    parser.add_argument("--all-tasks", action="store_true", help="Not only decimating and converting")
    args = parser.parse_args()
    faulthandler.enable()
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)  # numpy's, which would be lines on a user's terminal
    with tempfile.TemporaryDirectory(prefix="fuzz-") as scratch:
        found = fuzz(Path(scratch), args.seed, range(args.first, args.first + args.cases), args.all_tasks, args.only)
    print(json.dumps(dict(sorted(found.items())), indent=1))
    sys.exit(any(name.endswith("failed") for name in found))
