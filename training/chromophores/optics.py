"""The two-layer skin model. Coefficients are per centimetre, and wavelengths in nanometres.

The curves are those of Jacques (1998) and of Donner and Jensen (2006, 2008), with the changes that docs/skin.md lists.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np

from facemap_core.chromophores.networks import WAVELENGTHS, fractions
from facemap_core.chromophores.tone import TO_XYZ

_TABLES = np.loadtxt(Path(__file__).with_name("spectra.csv"), delimiter=",")
_NM = WAVELENGTHS.astype(float)

INDEX = 1.4
EPIDERMIS = 0.016  # thick; the dermis has no end
SCATTERING = 2e12 * _NM**-4 + 2e5 * _NM**-1.5  # reduced, so it is traced as isotropic
EUMELANIN = 6.6e11 * _NM**-3.33
PHEOMELANIN = 2.9e15 * _NM**-4.75
BASELINE = 0.07 * (0.244 + 85.3 * np.exp(-(_NM - 154) / 66.2))
OXYGENATED, DEOXYGENATED = 2.303 * 150 / 64500 * _TABLES[:, 1:3].T  # 150 g a litre, at 64,500 g a mole

_SEEN = (_TABLES[:, 3:6] * _TABLES[:, 6:]) @ np.linalg.inv(TO_XYZ).T
TO_RGB = _SEEN / _SEEN.sum(axis=0)


def absorptions(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the epidermis and of the dermis, each (N, wavelengths)."""
    melanin, eumelanin, epidermal, dermal, oxygen = fractions(levels).T[..., None]
    blood = DEOXYGENATED + oxygen * (OXYGENATED - DEOXYGENATED) - BASELINE
    pigment = PHEOMELANIN + eumelanin * (EUMELANIN - PHEOMELANIN)
    return melanin * pigment + (1 - melanin) * (BASELINE + epidermal * blood), BASELINE + dermal * blood
