"""PredNet, from colour to chromophores, and ReconNet, from chromophores to spectrum and colour.

Chromophores are held as *levels* from 0 to 1, in the order of NAMES. A volume fraction is the cube of its level times
its largest value, which spaces the levels about evenly in colour. `training/chromophores/` makes the weights.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path

import numpy as np

from facemap_core.chromophores.tone import to_lab

NAMES = ("melanin", "eumelanin_share", "epidermal_haemoglobin", "dermal_haemoglobin", "oxygenation")
MELANIN, EUMELANIN, EPIDERMAL, DERMAL, OXYGEN = range(5)
LARGEST = np.array([1.0, 1.0, 0.1, 0.5, 1.0], np.float32)
POWERS = np.array([3, 1, 3, 3, 1], np.float32)
WAVELENGTHS = np.arange(380, 781, 10)
WEIGHTS = Path(__file__).with_name("weights.npz")
WEIGHTS_VERSION = 1
_BATCH = 4096  # rows whose activations stay in the cache


def fractions(levels: np.ndarray) -> np.ndarray:
    """Volume fractions, and shares for eumelanin and oxygenation."""
    return LARGEST * levels**POWERS


def colour_inputs(colours: np.ndarray) -> np.ndarray:
    return (to_lab(colours) - np.array([50, 14, 18], "f4")) / np.array([20, 10, 10], "f4")


def level_inputs(levels: np.ndarray) -> np.ndarray:
    return 4 * levels - 2


def predict(colours: np.ndarray) -> np.ndarray:
    """(..., 5) levels of the likeliest skin that has these linear colours, or that comes nearest to them."""
    return _sigmoid(_run("pred", colour_inputs(colours)))


def spectra(levels: np.ndarray) -> np.ndarray:
    """(..., 41) diffuse reflectance at WAVELENGTHS, without the reflection from the surface."""
    return _sigmoid(_run("recon", level_inputs(levels)))


def reconstruct(levels: np.ndarray) -> np.ndarray:
    """(..., 3) linear colours."""
    return spectra(levels) @ _weights()["to_rgb"]


@cache
def _weights() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS) as file:
        return dict(file)


def _run(network: str, inputs: np.ndarray) -> np.ndarray:
    """Each layer is a matrix whose last row is the bias."""
    *hidden, last = (layer for name, layer in sorted(_weights().items()) if name.startswith(network))
    rows = inputs.reshape(-1, inputs.shape[-1]).astype(np.float32)
    outputs = np.empty((len(rows), last.shape[1]), np.float32)
    for start in range(0, len(rows), _BATCH):
        values = rows[start : start + _BATCH]
        for layer in hidden:
            values = values @ layer[:-1] + layer[-1]
            values *= _sigmoid(values)
        outputs[start : start + _BATCH] = values @ last[:-1] + last[-1]
    return outputs.reshape(*inputs.shape[:-1], last.shape[1])


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(values, -80)))
