"""Make identities, label them, train the UNet and write the model that facemap3d ships."""

from __future__ import annotations

import argparse
import itertools
import json
import multiprocessing
import os
from collections.abc import Iterable
from pathlib import Path

os.environ.update(dict.fromkeys(("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"))

import numpy as np
import torch

from facemap_core.base.files import write_files
from facemap_core.cli.progress_bar import progress_bar
from facemap_core.importance import fitting
from facemap_core.importance.agreement import mean_agreements
from facemap_core.importance.learned import CHANNELS, SHIPPED, SaliencyModel
from facemap_core.importance.sites import published_scores
from facemap_core.importance.unet import UNet, to_onnx
from training.identities import Identities
from training.labels import Measured, labelled, measure

_identities: Identities  # the workers inherit it


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=SHIPPED)
    parser.add_argument("--identities", type=int, default=320, help="Heads to train on")
    parser.add_argument("--held-out", type=int, default=32, help="Further heads, which are only scored")
    parser.add_argument("--crop-epochs", type=int, default=30, help="Passes over crops, which come first")
    parser.add_argument("--epochs", type=int, default=16, help="Passes over whole charts")
    parser.add_argument("--learning-rate", type=float, default=fitting.LEARNING_RATE)
    parser.add_argument("--targets", type=Path, default=Path("build/identity_targets"), help="Fetched if missing")
    return parser.parse_args()


def measured(seed: int) -> Measured:
    return measure(*_identities.head(seed), seed)


def make_heads(count: int, targets: Path) -> list[Measured]:
    global _identities
    if not targets.is_dir():
        from hatch_build import IDENTITY_TARGETS, fetch

        fetch(IDENTITY_TARGETS, targets)
    _identities = Identities(targets)
    heads = [measured(0)]  # compiles the kernels once, for all workers
    with multiprocessing.get_context("fork").Pool() as pool, progress_bar() as progress:
        for head in pool.imap(measured, range(1, count)):
            heads.append(head)
            progress("Making heads", len(heads) / count)
    return heads


def without_texture(example: fitting.Example) -> fitting.Example:
    return example._replace(features=example.features * np.array([1, 0, 1], np.float16)[:, None, None])


def validation(network: UNet, examples: Iterable[fitting.Example]) -> dict[str, dict[str, float]]:
    return mean_agreements([fitting.validate(network, example) for example in examples])


def trained(
    seen: list[fitting.Example], unseen: list[fitting.Example], args: argparse.Namespace
) -> tuple[UNet, dict[int, float]]:
    """The network, and its RMSE on the unseen heads after some of the epochs. That curve steers nothing."""
    curve, epochs = {}, itertools.count(1)

    def note(network: UNet) -> None:
        epoch = next(epochs)
        if epoch % (10 if epoch <= args.crop_epochs else 2) == 0:
            curve[epoch] = validation(network, unseen)["learned"]["rmse"]

    network = fitting.fresh(0)
    for seed, (count, on_crops) in enumerate([(args.crop_epochs, True), (args.epochs, False)]):
        with progress_bar() as progress:
            network = fitting.fit(
                network, seen, count, args.learning_rate, seed, progress, on_crops=on_crops, after_epoch=note
            )
    return network, curve


def main() -> None:
    args = arguments()
    heads = make_heads(args.identities + args.held_out, args.targets)
    typical = np.median(np.array([head.visibility for head in heads[: args.identities]], np.float32), axis=0)
    examples = [fitting.Example(head.features, head.prior, labelled(head, typical)) for head in heads]
    seen, unseen = examples[: args.identities], examples[args.identities :]
    network, curve = trained(seen, unseen, args)
    groups = {"trained_on": seen[: len(unseen)], "held_out": unseen, "held_out_bare": map(without_texture, unseen)}
    record = {
        "labels": "model-labelled: published site values, modulated by SSIM",
        **{name: getattr(args, name) for name in ("identities", "held_out", "crop_epochs", "epochs", "learning_rate")},
        "device": torch.cuda.get_device_name() if fitting.best_device() == "cuda" else "cpu",
        "torch": torch.__version__,
        "held_out_rmse_by_epoch": curve,
        "validation": {name: validation(network, group) for name, group in groups.items()},
    }
    scores = {kind: published_scores(kind) for kind in CHANNELS}
    write_files({args.output: SaliencyModel(to_onnx(network), scores, record).encode()})
    print(json.dumps(record, indent=1))


if __name__ == "__main__":
    main()
