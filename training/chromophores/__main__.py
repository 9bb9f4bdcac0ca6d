"""Trace the table and train both networks on it: `python -m training.chromophores`.

Neither network ever sees the other. No measured spectrum or picture is used.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import torch

from facemap_core.base.kernels import parallel_map
from facemap_core.chromophores import networks
from facemap_core.chromophores.tone import from_lab, to_lab
from facemap_core.image.colour import to_linear
from training.chromophores.fitting import fit
from training.chromophores.optics import TO_RGB
from training.chromophores.table import Table, drawn_levels

_CHUNK = 2000


def train_recon(table: Table, rows: int, steps: int, random: np.random.Generator) -> list[np.ndarray]:
    levels = np.r_[drawn_levels(rows, random), random.beta(0.6, 0.6, (rows, 5))]
    spectra = table.spectra(levels)
    colours = spectra @ TO_RGB
    to_difference = np.stack([to_lab(colours + 1e-5 * axis) - to_lab(colours) for axis in np.eye(3)], axis=1) / 1e-5
    wanted, metric, to_rgb = map(_tensor, (spectra, to_difference, TO_RGB))

    def loss(found: torch.Tensor, batch: torch.Tensor) -> torch.Tensor:
        miss = found - wanted[batch]
        colour = ((miss @ to_rgb)[..., None] * metric[batch]).sum(1).norm(dim=1)
        return (colour + 5 * (miss / (wanted[batch] + 0.02).sqrt()).norm(dim=1)).mean()

    return fit(networks.level_inputs(levels), [64, 64, 64, len(TO_RGB)], loss, steps)


def train_pred(table: Table, rows: int, steps: int, random: np.random.Generator) -> list[np.ndarray]:
    """Each colour has one row, the prior's choice: trained on all of them, it would give a mean of another colour."""
    lab = table.lab(drawn_levels(rows, random))
    lightness, hue, saturation = random.uniform((10, 0.3, 0.08), (90, 1.35, 0.55), (rows // 2, 3)).T
    lab[: rows // 2] = np.c_[lightness, ((lightness + 16) * saturation * [np.cos(hue), np.sin(hue)]).T]  # around skin
    lab[-rows // 10 :] = to_lab(to_linear(random.random(lab[-rows // 10 :].shape)))
    levels = np.concatenate(parallel_map(table.likeliest, np.split(lab, range(_CHUNK, rows, _CHUNK))))
    reached, slopes = table.slopes(levels)
    wanted, metric, weight = map(_tensor, (levels, slopes, 0.02 + 1 / (1 + 2 * ((reached - lab) ** 2).sum(axis=1))))

    def loss(found: torch.Tensor, batch: torch.Tensor) -> torch.Tensor:
        # An error counts by the change of colour that the table shows for it.
        miss = found - wanted[batch]
        return (weight[batch] * ((metric[batch] * miss[:, None]).sum(2).norm(dim=1) + 2.5 * miss.norm(dim=1))).mean()

    return fit(networks.colour_inputs(from_lab(lab)), [80, 80, 80, 80, len(networks.NAMES)], loss, steps)


def _tensor(values: np.ndarray) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=networks.WEIGHTS)
    parser.add_argument("--photons", type=int, default=400_000, help="For each of six runs")
    parser.add_argument("--rows", type=int, default=60_000)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--only", choices=("recon", "pred"), help="Keep the other network as it is shipped")
    args = parser.parse_args()
    torch.set_num_threads(1)
    table = Table.traced(args.photons)
    weights = dict(np.load(networks.WEIGHTS)) if args.only else {}
    for name, train in (("recon", train_recon), ("pred", train_pred)):
        if args.only in (None, name):
            layers = train(table, args.rows, args.steps, np.random.default_rng(0))
            weights |= {f"{name}{number}": layer for number, layer in enumerate(layers)}
    np.savez(args.output, **weights | {"version": networks.WEIGHTS_VERSION, "to_rgb": TO_RGB.astype(np.float32)})


if __name__ == "__main__":
    main()
