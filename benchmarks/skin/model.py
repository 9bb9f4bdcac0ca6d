"""Check the transport, the skin model and the networks against things that they were not made from.

python -m benchmarks.skin.model ALBEDO MASK NIST.csv
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.optimize import least_squares

from facemap_core.chromophores import networks
from facemap_core.chromophores.tone import GROUPS, delta_e, group_of, ita, to_lab
from facemap_core.image.colour import to_linear
from training.chromophores import optics
from training.chromophores.table import Table
from training.chromophores.transport import specular, trace

_RUNS, _PHOTONS = 10, 40_000


def transport() -> None:
    import iadpython

    def show(name: str, expected: float, side: int, absorptions: np.ndarray, *medium: Any) -> None:
        scattering, thickness, g, index = medium
        runs = (
            trace(_PHOTONS, scattering, thickness, g, index, absorptions.min(), seed)[side] for seed in range(_RUNS)
        )
        found = [paths.escaping(*absorptions[:, None]).item() + specular(index) * (side == 0) for paths in runs]
        print(f"{name}: {np.mean(found):.4f} ± {np.std(found, ddof=1) / _RUNS**0.5:.4f}, against {expected:.4f}")

    for side, (name, expected) in enumerate({"Slab, reflected": 0.09739, "Slab, transmitted": 0.66096}.items()):
        show(name, expected, side, np.array([0.2, 0.2]), (1.8, 1.8), (0.5, 0.5), 0.75, 1.0)
    show("Half-space", 0.2600, 0, np.array([0.1, 0.1]), (0.9, 0.9), (1, np.inf), 0, 1.5)
    for melanin, band in ((0.2, 7), (0.2, 27), (0.5, 17)):
        absorptions = np.array(optics.absorptions(np.array([[melanin, 0.7, 0.15, 0.25, 0.7]])))[:, 0, band]
        scattering = optics.SCATTERING[band]
        total = (absorptions + scattering)[::-1]  # iadpython lists the layers from the bottom
        layers = {"a": scattering / total, "b": total * (30, optics.EPIDERMIS), "g": np.zeros(2)}
        sample = iadpython.Sample(**layers, n=optics.INDEX, quad_pts=24)
        expected = sample.UX1_and_UXU(*sample.rt_matrices()[::2])[0]
        name = f"Skin with {melanin**3:.1%} melanin at {networks.WAVELENGTHS[band]} nm, against iadpython"
        show(name, expected, 0, absorptions, (scattering,) * 2, (optics.EPIDERMIS, np.inf), 0, optics.INDEX)


def spectrum_errors(path: Path, spectra: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The RMSE over 400 to 700 nm of the best fit to each of NIST's mean spectra, which include the surface's."""
    rows = np.genfromtxt(path, delimiter=",", skip_header=8, encoding="latin1")
    rows, visible = rows[np.isfinite(rows[:, 0])], (networks.WAVELENGTHS >= 400) & (networks.WAVELENGTHS <= 700)

    def error(column: np.ndarray) -> float:
        measured = np.interp(networks.WAVELENGTHS, rows[:, 0], column) - specular(optics.INDEX)
        start, limits = [0.3, 0.6, 0.2, 0.25, 0.7], {"bounds": (0, 1), "diff_step": 1e-2, "max_nfev": 20}
        fit = least_squares(lambda levels: (spectra(levels[None])[0] - measured)[visible], start, **limits)
        return float(np.sqrt(np.mean(fit.fun**2)))

    return np.array([error(column) for column in rows[:, 4:401:4].T])


def round_trip(albedo: Path, mask: Path, step: int) -> dict[str, float]:
    """Over every `step`th texel of every `step`th row inside the mask, by the two networks alone."""
    pixels, inside = (np.array(Image.open(path).convert("RGB"))[::step, ::step] for path in (albedo, mask))
    colours = to_linear(pixels[inside[..., 0] > 127] / 255)
    lab, back = to_lab(colours), to_lab(networks.reconstruct(networks.predict(colours)))
    groups, (median, p95) = np.array(list(map(group_of, ita(lab)))), np.percentile(delta_e(lab, back), (50, 95))
    biases = {f"mean ΔL*, {group}": (back - lab)[groups == group, 0].mean() for group in GROUPS}
    return {"median": median, "p95": p95} | biases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("albedo", "mask", "nist"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    for name, value in round_trip(args.albedo, args.mask, step=5).items():
        print(f"Round trip, {name}: {value:.3f}")
    for name, spectra in (("table", Table.traced(50_000).spectra), ("ReconNet", networks.spectra)):
        errors = spectrum_errors(args.nist, spectra)
        print(f"NIST, {name}: median RMSE {np.median(errors):.4f}, worst {errors.max():.4f}")
    transport()


if __name__ == "__main__":
    main()
