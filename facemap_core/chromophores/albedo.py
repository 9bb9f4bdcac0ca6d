"""A whole albedo map: its chromophore maps, and edits of it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import cv2
import numpy as np

from facemap_core.base.kernels import parallel_map
from facemap_core.chromophores.lattice import Lattice
from facemap_core.chromophores.networks import predict, reconstruct
from facemap_core.chromophores.shifts import gains, shift_for, steadied
from facemap_core.image.colour import to_bytes, to_srgb
from facemap_core.image.texels import from_floats, resized, to_floats, with_depth

PREVIEW_SIDE = 1024
SLIDER_REACH = 3.0  # doublings
SLIDER_SPAN = 16.0  # a slider map holds its coefficient divided by this, plus one half
_REPAINTED = 1.5 / 255  # a map that was saved again with 8 bits has not changed


@dataclass(frozen=True, eq=False)
class Albedo:
    texels: np.ndarray  # (H, W, 3 or 4): sRGB of 8 or 16 bits, or linear floats

    @cached_property
    def _srgb(self) -> np.ndarray:
        return with_depth(self.texels, True, np.uint16) if self.texels.dtype.kind == "f" else self.texels

    @cached_property
    def small(self) -> np.ndarray:
        """sRGB of at most PREVIEW_SIDE a side."""
        height, width = self.texels.shape[:2]
        scale = min(PREVIEW_SIDE / max(height, width), 1)
        return resized(self._srgb, max(round(width * scale), 1), max(round(height * scale), 1))

    @cached_property
    def preview(self) -> np.ndarray:
        """The same as linear RGB."""
        return to_floats(np.ascontiguousarray(self.small[..., :3]), True)

    def maps(self) -> tuple[np.ndarray, np.ndarray]:
        """(5, H, W) 16-bit levels, and the (H, W, 3) sRGB that ReconNet makes of them, with nothing added back."""
        lattice = Lattice(self._srgb)
        levels = lattice.at_nodes(predict)
        colours = lattice.spread(to_srgb(reconstruct(levels)), self._srgb.dtype)
        return lattice.spread(levels, np.uint16), cv2.merge(list(colours))

    def shifted(self, shift: np.ndarray, typical: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The texels, in their own format, with their `shares` (0 to 1, of any size) of a shift of the levels."""
        if not shift.any():
            return self.texels.copy()
        lattice = Lattice(self._srgb)
        changes = lattice.at_nodes(lambda rgb: to_srgb(rgb * gains(rgb, steadied(rgb, typical), shift)) - to_srgb(rgb))
        return self._like_source(lattice.moved(changes, self.at_full_size(shares)))

    def repainted(self, levels: np.ndarray, shares: np.ndarray) -> Albedo:
        """The albedo changed as far as (5, H, W) 16-bit `levels` differ from its own maps."""
        own, full = self.maps()[0], self.at_full_size(shares)
        out = self._srgb.copy()

        def band(top: int) -> None:
            rows = slice(top, top + 64)
            old, new = (np.moveaxis(some[:, rows], 0, -1) / np.float32(65535) for some in (own, levels))
            shift = np.where(np.abs(new - old) > _REPAINTED, new - old, 0)
            mapped = new.any(axis=2)  # outside their mask, all five maps are black
            if (at := shift.any(axis=2) & mapped & (full[rows] > 0)).any():
                colours = to_floats(np.ascontiguousarray(out[rows, :, :3]), True)[at]
                colours *= gains(colours, old[at], shift[at]) ** (full[rows][at, None] / np.float32(255))
                out[rows, :, :3][at] = from_floats(colours, True, out.dtype)

        parallel_map(band, range(0, len(out), 64))
        return Albedo(self._like_source(out))

    def slider_maps(self, typical: np.ndarray, shares: np.ndarray) -> list[np.ndarray]:
        """Five small 16-bit RGB maps, with which a shader can make the edit of melanin and blood by itself.

        The log of the gain is their sum, weighted by m, b, m², b² and mb, where m and b are 2^(doublings / 3) - 1.
        """
        settings = np.array(list(product(np.linspace(-SLIDER_REACH, SLIDER_REACH, 5), repeat=2)))
        m, b = 2 ** (settings.T / 3) - 1
        weights = 1 / (1 + (settings**2).sum(axis=1))  # small edits are the common ones
        fit = np.linalg.pinv(np.c_[m, b, m * m, b * b, m * b] * weights[:, None]) * weights

        def coefficients(colours: np.ndarray) -> np.ndarray:
            levels = steadied(colours, typical)
            logs = np.log([gains(colours, levels, shift_for(typical, *setting)) for setting in settings])
            return np.einsum("ts,snc->ntc", fit, logs).reshape(len(colours), -1) / SLIDER_SPAN + 0.5

        shares = cv2.resize(shares, self.small.shape[1::-1])
        lattice = Lattice(self.small * (shares[..., None] > 0))
        planes = lattice.spread(lattice.at_nodes(coefficients), np.uint16)
        planes = ((planes - np.float32(32768)) * shares + 32768.5).astype(np.uint16)
        return [cv2.merge(list(planes[start : start + 3])) for start in range(0, len(planes), 3)]

    def at_full_size(self, shares: np.ndarray) -> np.ndarray:
        """(H, W) bytes."""
        return cv2.resize(to_bytes(shares), self.texels.shape[1::-1])

    def _like_source(self, srgb: np.ndarray) -> np.ndarray:
        if self.texels is self._srgb:
            return srgb
        return (self.texels + (to_floats(srgb, True) - to_floats(self._srgb, True))).astype(self.texels.dtype)
