"""Score the saliency maps against the FaceMap study, and time the learned one."""

from __future__ import annotations

import argparse
import timeit
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.saliency import anchors, observers
from benchmarks.saliency.study import HEADS, Head
from facemap_core.importance.learned import SHIPPED, SaliencyModel

PARTS = ("observers", "anchors", "speed")


def speed(head: Head, path: Path) -> None:
    def predict() -> None:
        head.saliency(anchors=head.subject.face, saliency_model=path)

    first, *later = timeit.repeat(predict, number=1, repeat=8)
    print(f"\nPrediction, from reading the weights to a value per point: {first:.2f} s, then {np.median(later):.2f} s")
    if find_spec("torch") and find_spec("onnx"):
        from facemap_core.importance import fitting, unet

        model, chart = SaliencyModel.read(path), head.subject.chart
        gap = np.exp(model.log_gains(chart)) - np.exp(fitting.predict(unet.from_onnx(model.network), chart.features))
        print(f"Largest difference from torch in a gain: {np.abs(gap).max():.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.saliency", description=__doc__)
    parser.add_argument("study", type=Path, help="A folder with head1.obj, head1_trials.csv... and sites.csv")
    parser.add_argument("--model", type=Path, default=SHIPPED, help="Its network is scored; its site values are not")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--draws", type=int, default=5, help="Sets of random anchors for each head")
    args = parser.parse_args()
    heads, model = [Head(args.study, name) for name in HEADS], SaliencyModel.read(args.model)
    if "speed" in args.only:
        speed(heads[1], args.model)
    if "observers" in args.only:
        observers.compare(args.study, heads, model)
    if "anchors" in args.only:
        anchors.check(heads, model, args.draws)


if __name__ == "__main__":
    main()
