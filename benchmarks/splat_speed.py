"""Wall-clock seconds of the `splats` command, from starting Python to the written file, with kernels compiled.

    splat_speed.py HEAD.glb [--cases mesh reduce refine cuda] [--peer path/to/splat-transform]

The capture for `reduce` is made up: 62,500 splats of the head, each broken into 16, with colours of degree 3.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import facemap_core
from facemap_core.formats.splats import save_splats
from facemap_core.gaussians.cards import to_cards
from facemap_core.mesh.gaussians import Gaussians

CASES = {
    "mesh": "--count 65536",
    "reduce": "--count 100000",
    "refine": "--count 4096 --refine --device cpu",
    "cuda": "--count 65536 --refine --device cuda",
}


def large_capture(head: Path) -> Gaussians:
    random = np.random.default_rng(0)
    parents = Gaussians(facemap_core.splats(head, count=62_500).splats.table.repeat(16, axis=0))
    positions = parents.positions + (random.normal(0, 0.7, (len(parents), 1, 2)) @ to_cards(parents)[0])[:, 0]
    harmonics = random.normal(0, 0.02, (len(parents), 16, 3)).astype(np.float32)
    harmonics[:, :1] += parents.harmonics
    pieces = Gaussians.of(positions, parents.log_scales - 0.9, parents.rotations, parents.logits - 2, harmonics)
    return Gaussians(random.permutation(pieces.table))


def seconds(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return round(time.perf_counter() - start, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("head", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["mesh", "reduce", "refine"])
    parser.add_argument("--peer", type=Path, help="the splat-transform command, to time it on `reduce`")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        output, capture = Path(folder, "out.ply"), Path(folder, "capture.ply")
        command = sys.executable, "-m", "facemap_core", "splats", "-o", output
        seconds(*command, args.head, "--count", 2000)
        seconds(*command[:-1], Path(folder, "warm.ply"), output, "--count", 500)
        for case in args.cases:
            if case == "reduce":
                save_splats(large_capture(args.head), capture)
            row = {
                "case": case,
                "seconds": seconds(*command, capture if case == "reduce" else args.head, *CASES[case].split()),
            }
            if case == "reduce" and args.peer:
                row["peer"] = seconds(args.peer, "-q", "-w", "-g", "cpu", capture, "-F", 100_000, output)
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
