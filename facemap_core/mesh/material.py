"""What rendering, analysis and baking need to know of a material. The rest stays in the file that it came from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from facemap_core.image.encoded import EncodedImage

Role = Literal["colour", "normal", "data"]
Purpose = Literal["opacity", "emission", "roughness", "metalness", "roughness and metalness"]
REPEAT, CLAMP, MIRROR = range(3)
FIRST_TILE = 1001


@dataclass(frozen=True, eq=False)
class Texture:
    image: EncodedImage
    uv: str = "uv0"  # the corner attribute that addresses it
    transform: np.ndarray | None = None  # (2, 3), applied to the UVs first
    role: Role = "colour"  # colour is sRGB unless the image holds floats; normals are in tangent space, green up
    wrap: tuple[int, int] = (REPEAT, REPEAT)  # along u and v
    strength: float = 1.0  # of a normal map: scales its x and y
    movable: bool = True  # false when the material relies on the UVs as they are, as when it scrolls them
    tiles: dict[int, EncodedImage] = field(default_factory=dict)  # by UDIM number; `image` is the first of them
    purpose: Purpose | None = None  # of one of the other textures, where a writer of another format can use it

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
    other_textures: tuple[Texture, ...] = ()  # roughness, occlusion, emission and the like
    missing: tuple[str, ...] = ()  # the images that it names but that could not be had
    roughness: float = 0.6  # these three scale their maps; they are known only for a material from an MTL
    metalness: float = 0.0
    emission: tuple[float, ...] = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        if self.normal_texture and self.normal_texture.role != "normal":
            object.__setattr__(self, "normal_texture", replace(self.normal_texture, role="normal"))

    @property
    def textures(self) -> list[Texture]:
        return [texture for texture in (self.colour_texture, self.normal_texture, *self.other_textures) if texture]

    def map_for(self, purpose: Purpose) -> Texture | None:
        return next((texture for texture in self.other_textures if texture.purpose == purpose), None)

    def with_textures(self, change: Callable[[Texture], Texture | None]) -> Material:
        """The material with every texture put through `change`, which drops one by giving None."""
        return replace(
            self,
            colour_texture=self.colour_texture and change(self.colour_texture),
            normal_texture=self.normal_texture and change(self.normal_texture),
            other_textures=tuple(filter(None, map(change, self.other_textures))),
        )
