"""The look-up table of reflectance, and its rows for each network."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit

from facemap_core.base.kernels import kernel, parallel_map
from facemap_core.chromophores.tone import to_lab
from training.chromophores import optics
from training.chromophores.transport import trace

# The prior that chooses among skins of one colour: independent normal distributions of the levels' logits.
PRIOR_MEAN = logit([0.35, 0.6, 0.15, 0.22, 0.7])
PRIOR_DEVIATION = np.array([2.0, 1.5, 0.8, 1.5, 1.0])

_LOW, _HIGH = np.log(5e-4), np.log(100)  # of absorption over scattering
_TRACED, _STORED = 48, 384  # steps along each absorption
_THICKNESSES = 6
_STRICTNESS = np.array([4.0, 1, 1])  # a colour that no skin has gives up its tint before its lightness


@dataclass(frozen=True)
class Table:
    logs: np.ndarray  # (wavelengths, epidermis, dermis): the log of the reflectance, by the log of each absorption

    @classmethod
    def traced(cls, photons: int) -> Table:
        """In scattering lengths, wavelengths differ only in the epidermis's thickness, so a few runs serve them all."""
        depths = np.log(optics.SCATTERING * optics.EPIDERMIS)
        runs, steps = np.linspace(depths.min(), depths.max(), _THICKNESSES), np.linspace(_LOW, _HIGH, _TRACED)

        def run(depth: float) -> np.ndarray:
            paths, _ = trace(photons, (1, 1), (np.exp(depth), np.inf), 0, optics.INDEX, np.exp(_LOW))
            return np.log(paths.escaping(np.exp(steps), np.exp(steps)))

        logs = CubicSpline(runs, parallel_map(run, runs))(depths)
        for axis in (1, 2):
            logs = CubicSpline(steps, logs, axis)(np.linspace(_LOW, _HIGH, _STORED))
        return cls(np.ascontiguousarray(logs, np.float32))

    def spectra(self, levels: np.ndarray) -> np.ndarray:
        scale = (_STORED - 1) / (_HIGH - _LOW)
        places = ((np.log(layer / optics.SCATTERING) - _LOW) * scale for layer in optics.absorptions(levels))
        return np.exp(_bilinear(self.logs, *places))

    def lab(self, levels: np.ndarray) -> np.ndarray:
        return to_lab(self.spectra(levels) @ optics.TO_RGB)

    def slopes(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """CIELAB (N, 3), and its derivative by the levels (N, 3, 5)."""
        lab, steps = self.lab(levels), np.where(levels < 0.5, 2e-3, -2e-3)
        return lab, np.stack([self.lab(levels + steps * axis) - lab for axis in np.eye(5)], axis=-1) / steps[:, None]

    def likeliest(self, lab: np.ndarray) -> np.ndarray:
        """The levels that the prior likes best among those of each colour, by Levenberg and Marquardt's method.

        The colour is demanded ever more strictly. One that no skin has pulls with a bounded force.
        """

        def cost(logits: np.ndarray, found: np.ndarray) -> np.ndarray:
            unusual = (((logits - PRIOR_MEAN) / PRIOR_DEVIATION) ** 2).sum(axis=1)
            return np.sqrt(tolerance**2 + (found - lab) ** 2 @ _STRICTNESS) / tolerance + unusual / 2

        logits, damping = np.tile(PRIOR_MEAN, (len(lab), 1)), np.full((len(lab), 1, 1), 3.0)
        for tolerance in np.geomspace(2, 1e-3, 22).clip(0.03):
            levels = expit(logits)
            found, slopes = self.slopes(levels)
            slopes, before = slopes * (levels * (1 - levels))[:, None], cost(logits, found)
            weight = 1 / (tolerance * np.sqrt(tolerance**2 + (found - lab) ** 2 @ _STRICTNESS))[:, None]
            curve = weight[..., None] * np.einsum("nci,ncj->nij", slopes * _STRICTNESS[:, None], slopes) + np.diag(
                PRIOR_DEVIATION**-2
            )
            inverse, tried = np.linalg.inv(curve + damping * np.eye(5)), logits
            # The skins of one colour lie on a curved sheet, so a second step, back onto it, follows the first.
            for prior in ((logits - PRIOR_MEAN) / PRIOR_DEVIATION**2, 0):
                pull = weight * np.einsum("nci,nc->ni", slopes, (found - lab) * _STRICTNESS) + prior
                tried = tried - np.einsum("nij,nj->ni", inverse, pull).clip(-2, 2)
                found = self.lab(expit(tried))
                after = cost(tried, found)
                logits, before = np.where((after < before)[:, None], tried, logits), np.minimum(after, before)
            damping *= np.where((expit(logits) != levels).any(axis=1), 0.4, 8)[:, None, None]
        return expit(logits)


def drawn_levels(count: int, random: np.random.Generator) -> np.ndarray:
    """From the lightest skin to the darkest, and well past what is usual in every other chromophore."""
    levels = expit(random.normal(PRIOR_MEAN, (1, 2.2, 1.5, 0.8, 1.8), (count, 5)))
    levels[:, 0] = random.beta(1.2, 2, count)
    return levels


@kernel
def _bilinear(table: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    out = np.empty_like(rows)
    for band in range(len(table)):
        for n in range(len(rows)):
            i, j = min(int(rows[n, band]), _STORED - 2), min(int(columns[n, band]), _STORED - 2)
            s, t = rows[n, band] - i, columns[n, band] - j
            near = table[band, i, j] * (1 - t) + table[band, i, j + 1] * t
            out[n, band] = near * (1 - s) + (table[band, i + 1, j] * (1 - t) + table[band, i + 1, j + 1] * t) * s
    return out
