"""What rendering and analysis need to know of a material. The rest stays in the file that it came from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from facemap_core.image.codec import EncodedImage


@dataclass(frozen=True, eq=False)
class Texture:
    image: EncodedImage
    uv: str = "uv0"  # the corner attribute that addresses it
    transform: np.ndarray | None = None  # (2, 3), applied to the UVs first

    def address(self, uv: np.ndarray) -> np.ndarray:
        return uv if self.transform is None else uv @ self.transform[:, :2].T + self.transform[:, 2]


@dataclass(frozen=True, eq=False)
class Material:
    name: str = ""
    colour: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)  # linear RGBA
    colour_texture: Texture | None = None
    normal_texture: Texture | None = None
    alpha: Literal["OPAQUE", "MASK", "BLEND"] = "OPAQUE"
    alpha_cutoff: float = 0.5
