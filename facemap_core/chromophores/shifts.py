"""Changes of chromophores, and the search for the one that reaches a skin tone.

A shift adds the same amount to the levels of every texel, so a freckle stays as much darker than its surroundings.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from facemap_core.chromophores.networks import DERMAL, EPIDERMAL, MELANIN, predict, reconstruct
from facemap_core.chromophores.tone import to_lab

FREE = {"two": (MELANIN, DERMAL), "five": tuple(range(5))}
_OWN_SHARE = 0.4
_LEAST_TYPICAL = {MELANIN: 0.24, EPIDERMAL: 0.15, DERMAL: 0.18}  # the palest skin can still tan and flush
_SAMPLES = 200
# Weights against lightness and hue. Paint is often more vivid than any skin, and must not pay for that in those two.
_SATURATION, _PAINT_SATURATION = 0.5, 0.3
_RESTRAINT = np.array([1.0, 1.5, 4.0, 2.0, 1.5])  # the CIELAB error that a shift of one whole level must save


def gains(colours: np.ndarray, levels: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """What the shift multiplies linear `colours` of these `levels` by. What the model cannot express stays in them.

    Where skin gets lighter, that remainder keeps its contrast in CIELAB, not its ratio: a faint sheen painted on dark
    skin would turn white.
    """
    before, after = (np.maximum(reconstruct(some), 2e-3) for some in (levels, np.clip(levels + shift, 0, 1)))
    faded = np.minimum(np.cbrt(before / after), 1) - 1
    return after / before * np.maximum(colours / before, 0.3) ** faded


def steadied(colours: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """The levels at which to work out these colours' gains: mostly those of the `typical` skin around them.

    A pore or a painted shadow reads as other pigment. Taken at its word, it would grow harsher with every edit.
    """
    return typical + _OWN_SHARE * (predict(colours) - typical)


def typical_levels(colours: np.ndarray) -> np.ndarray:
    return predict(np.median(colours, axis=0))


def shift_for(typical: np.ndarray, melanin: float, blood: float, eumelanin: float = 0, oxygen: float = 0) -> np.ndarray:
    """The shift that doubles melanin and blood so many times in skin of `typical` levels, and adds to the shares."""
    shift = np.array([0, eumelanin, 0, 0, oxygen], np.float32)
    for index, doublings in ((MELANIN, melanin), (EPIDERMAL, blood), (DERMAL, blood)):
        shift[index] = max(typical[index], _LEAST_TYPICAL[index]) * (2 ** (doublings / 3) - 1)
    return shift


def tone_of(colours: np.ndarray) -> np.ndarray:
    """The CIELAB of the middle half of (N, 3) colours by lightness, which leaves out stubble and glints."""
    return to_lab(_middle_half(colours).mean(axis=0))


def search(colours: np.ndarray, tone: np.ndarray, free: Sequence[int], is_paint: bool) -> np.ndarray:
    """The shift of the `free` chromophores that brings (N, 3) colours of skin nearest to the CIELAB `tone`."""
    from scipy.optimize import approx_fprime, least_squares

    typical, colours = typical_levels(colours), _middle_half(colours)
    colours = colours[:: 1 + len(colours) // _SAMPLES]
    levels, axes, restraint = steadied(colours, typical), np.eye(5)[list(free)], _RESTRAINT[list(free)]
    # Three quarters of the texels must stay within the levels, or detail would be flattened against their ends.
    low, high = -np.percentile(levels @ axes.T, 25, axis=0), 1 - np.percentile(levels @ axes.T, 75, axis=0)
    wanted, saturation = complex(*tone[1:]) or 1j, _PAINT_SATURATION if is_paint else _SATURATION

    def misses(amounts: np.ndarray) -> np.ndarray:
        lightness, a, b = to_lab((colours * gains(colours, levels, amounts @ axes)).mean(axis=0))
        chroma = complex(a, b) / wanted * abs(wanted)
        return np.r_[lightness - tone[0], saturation * (chroma.real - abs(wanted)), chroma.imag, restraint * amounts]

    # Pigment goes with the cube of its level, so skin without any has no slope to follow: start from a scan.
    scan = np.linspace(low, high, 21)[1:-1] * axes[:, MELANIN]
    start = min(scan, key=lambda amounts: abs(misses(amounts)[0]))
    found = least_squares(
        misses, start, lambda at: approx_fprime(at, misses, 2e-3), (low, high), xtol=1e-3, max_nfev=40
    )
    return (found.x @ axes).astype(np.float32)


def _middle_half(colours: np.ndarray) -> np.ndarray:
    low, high = np.percentile(colours[:, 1], (25, 75), method="nearest")
    return colours[(colours[:, 1] >= low) & (colours[:, 1] <= high)]
