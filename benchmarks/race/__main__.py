"""Race facemap3d against meshoptimizer, gltfpack, Blender and MeshLab. The method is in benchmarks/README.md."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.race import quality, speed
from benchmarks.race.curves import curves
from benchmarks.race.entrants import COLLAPSE, ENTRANTS
from facemap_core import InputError, save
from facemap_core.base.files import check_output, write_files
from facemap_core.sample.head import sample_head


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.race", description=__doc__)
    parser.add_argument("heads", nargs="*", type=Path, metavar="HEAD.glb", help="Default: the sample head")
    parser.add_argument("--only", nargs="+", choices=ENTRANTS, metavar="NAME", help=f"Of: {', '.join(ENTRANTS)}")
    parser.add_argument("--budgets", nargs="+", type=int, default=[1000, 2000, 4000, 8000, 16000], metavar="N")
    parser.add_argument("--picture", type=Path, default=Path("race.png"), help="The curves (default: race.png)")
    parser.add_argument("--results", type=Path, help="Write every run to this JSON file")
    parser.add_argument("--speed", action="store_true", help="Race for time and memory instead")
    parser.add_argument("--sizes", nargs="+", type=int, default=[700_000, 7_000_000], metavar="N", help="For --speed")
    parser.add_argument("--repeats", type=int, default=3, choices=range(1, 100), metavar="N", help="For --speed")
    args = parser.parse_args(arguments)
    check_output(args.picture, suffixes=(".png", ".svg", ".pdf"))
    if args.results:
        check_output(args.results, args.heads)
    names, results = [name for name in args.only or ENTRANTS if args.speed or COLLAPSE not in name], []
    with tempfile.TemporaryDirectory() as folder:
        if not args.heads:
            args.heads = [Path(folder, "Sample head.glb")]
            save(sample_head(), args.heads[0])
        for head in args.heads:
            result = (
                speed.race(head, args.sizes, names, args.repeats)
                if args.speed
                else quality.race(head, args.budgets, names)
            )
            notes = [f"{name} was skipped: {reason}" for name, reason in result["skipped"].items()]
            print((speed if args.speed else quality).table(result), "", *notes, sep="\n", flush=True)
            results.append(result)
    files = {} if args.speed else {args.picture: curves(results, args.picture.suffix)}
    if args.results:
        files[args.results] = json.dumps({"version": 1, "heads": results}, indent=1).encode()
    write_files(files)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
