"""Make identities, label them, train the UNet and write the model that facemap3d ships."""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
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
from facemap_core.importance.unet import to_onnx
from training.identities import Identities
from training.labels import Measured, labelled, measure

_identities: Identities  # the workers inherit it


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=SHIPPED)
    parser.add_argument("--identities", type=int, default=40, help="Heads to train on")
    parser.add_argument("--held-out", type=int, default=8, help="Further heads, which are only scored")
    parser.add_argument("--epochs", type=int, default=14)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--learning-rate", type=float, default=3e-4, help="The paper's is 0.001")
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


def main() -> None:
    args = arguments()
    heads = make_heads(args.identities + args.held_out, args.targets)
    typical = np.median(np.array([head.visibility for head in heads[: args.identities]], np.float32), axis=0)
    examples = [fitting.Example(head.features, head.prior, labelled(head, typical)) for head in heads]
    seen, unseen = examples[: args.identities], examples[args.identities :]
    with progress_bar() as progress:
        network = fitting.fit(fitting.fresh(0), seen, args.epochs, args.batch, args.learning_rate, progress=progress)
    groups = {"trained_on": seen[: len(unseen)], "held_out": unseen, "held_out_bare": map(without_texture, unseen)}
    record = {
        "labels": "model-labelled: published site values, modulated by SSIM",
        **{name: getattr(args, name) for name in ("identities", "held_out", "epochs", "batch", "learning_rate")},
        "device": torch.cuda.get_device_name() if fitting.best_device() == "cuda" else "cpu",
        "torch": torch.__version__,
        "validation": {
            name: mean_agreements([fitting.validate(network, example) for example in group])
            for name, group in groups.items()
        },
    }
    scores = {kind: published_scores(kind) for kind in CHANNELS}
    write_files({args.output: SaliencyModel(to_onnx(network), scores, record).encode()})
    print(json.dumps(record, indent=1))


if __name__ == "__main__":
    main()
