"""MTL material libraries. Every statement is written back as it was read; only texture paths change."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.formats.assets import Assets, file_name, place_image
from facemap_core.formats.text import decoded
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.material import CLAMP, FIRST_TILE, Material, Purpose, Role, Texture
from facemap_core.mesh.types import FARTHEST

_MAP = re.compile(
    r"""(?ix) (map_\w+|bump|norm|disp|decal|refl)
    ((?: \s+ -(?:[ost](?:\s+[-+.\d][-+.\de]*(?=\s)){1,3} | mm\s+\S+\s+\S+ | [a-z]+\s+\S+(?=\s)) )*)
    \s+ (.+)"""
)
_NORMAL_MAPS = ("norm", "map_kn")
_BUMP_MAPS = ("map_bump", "bump")
_COLOUR_MAPS = ("map_kd", "map_ka", "map_ke", "map_ks")
_PURPOSES: dict[str, Purpose] = {"map_d": "opacity", "map_ke": "emission", "map_pr": "roughness", "map_pm": "metalness"}
_UDIM = "<UDIM>"
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_TILE_NUMBER = re.compile(r"[._]1\d{3}(?!\d)")


@dataclass
class MtlEntry:
    """A material's statements. Each is a line, or the start of a line and the texture that it names."""

    statements: list[tuple[str, Texture | None]] = field(default_factory=list)

    @classmethod
    def describing(cls, material: Material) -> MtlEntry:
        entry = cls([("Kd {:.6g} {:.6g} {:.6g}".format(*material.colour), None)])
        if material.alpha != "OPAQUE":
            entry.statements.append((f"d {material.colour[3]:.6g}", None))
        if material.colour_texture:
            entry.statements.append(("map_Kd", material.colour_texture))
        return entry.with_normal_map(material.normal_texture) if material.normal_texture else entry

    def material(self, name: str) -> Material:
        numbers = {text.split()[0].lower(): _numbers(text.partition("#")[0].split()) for text, _ in self.statements}
        maps = {text.split()[0].lower(): texture for text, texture in self.statements if texture}

        def number(keyword: str, default: float) -> float:
            return (numbers.get(keyword) or [default])[0]

        def colour(keyword: str, default: float) -> list[float]:
            return ((numbers.get(keyword) or [default]) * 3)[:3]

        opacity = number("d", 1 - number("tr", 0) % 1)  # MeshLab writes "Tr 1" for opaque
        # Ns runs from 0 to 1000, and this is how Blender maps it.
        roughness = 1 - (min(max(number("ns", 0), 0), 1000) / 1000) ** 0.5 if "ns" in numbers else Material.roughness
        emission = colour("ke", 0)
        main = maps.get("map_kd"), next((texture for texture in maps.values() if texture.role == "normal"), None)
        return Material(
            name,
            (*colour("kd", 1), opacity),
            *main,
            "BLEND" if opacity < 1 or "map_d" in maps else "OPAQUE",
            other_textures=tuple(texture for key, texture in maps.items() if texture not in main and key != "refl"),
            missing=tuple(found[3] for text, got in self.statements if not got and (found := _MAP.fullmatch(text))),
            roughness=1 if "map_pr" in maps else number("pr", roughness),
            metalness=1 if "map_pm" in maps else number("pm", 0),
            emission=(1, 1, 1) if "map_ke" in maps and not any(emission) else tuple(emission),
        )

    def with_textures(self, change: Callable[[Texture], Texture]) -> MtlEntry:
        return MtlEntry([(text, texture and change(texture)) for text, texture in self.statements])

    def with_normal_map(self, new: Texture) -> MtlEntry:
        kept = [(text, texture) for text, texture in self.statements if not (texture and texture.role == "normal")]
        has_heights = any(text.split()[0].lower() in _BUMP_MAPS for text, _ in kept)
        # Blender reads only map_Bump as a normal map; others prefer norm.
        return MtlEntry([*kept, ("norm", new), *([] if has_heights else [("map_Bump", new)])])

    def lines(self, folder: Path, outputs: dict[Path, bytes]) -> list[str]:
        return [f"{text} {_place(folder, texture, outputs)}" if texture else text for text, texture in self.statements]


def find_maps(path: Path, assets: Assets) -> None:
    for line in decoded(assets.read(path)).splitlines():
        if mapped := _MAP.fullmatch(line.strip()):
            _map_files(mapped[3], path.parent, assets)


def read_library(path: Path, assets: Assets) -> dict[str, MtlEntry]:
    entries: dict[str, MtlEntry] = {}
    textures: dict[str, Texture | None] = {}
    entry = MtlEntry()
    for line in map(str.strip, decoded(assets.read(path)).splitlines()):
        if line.lower().startswith("newmtl"):
            entry = entries[line[6:].strip()] = MtlEntry()
        elif mapped := _MAP.fullmatch(line):
            if mapped[3] not in textures:
                textures[mapped[3]] = _read_texture(_map_files(mapped[3], path.parent, assets), assets)
            texture = textures[mapped[3]]
            start = mapped[1] + mapped[2]
            entry.statements.append((start, _configured(texture, start.lower())) if texture else (line, None))
        elif line and not line.startswith("#"):
            entry.statements.append((line, None))
    return entries


def _map_files(reference: str, folder: Path, assets: Assets) -> dict[int, Path | None]:
    """By UDIM number, or under 0 for a plain texture."""
    if _UDIM not in reference.upper():
        return {0: assets.find(reference, folder)}
    names = {n: re.sub(_UDIM, str(n), reference, flags=re.IGNORECASE) for n in range(FIRST_TILE, FIRST_TILE + 100)}
    return {number: assets.find(name, folder) for number, name in names.items()}


def _read_texture(files: dict[int, Path | None], assets: Assets) -> Texture | None:
    tiles = {number: image for number, path in files.items() if (image := assets.image(path))}
    return Texture(tiles[min(tiles)], tiles={} if 0 in tiles else tiles) if tiles else None


def _configured(texture: Texture, statement: str) -> Texture:
    keyword = statement.split()[0]

    def setting(flag: str, *defaults: float) -> list[float]:
        given = _numbers("".join(re.findall(rf"\s-{flag}((?:\s+[-+]?[.\d]\S*)+)", statement)).split())
        return [*given, *defaults[len(given) :]][: len(defaults)]

    is_normal = keyword in _NORMAL_MAPS or (keyword in _BUMP_MAPS and _is_bluish(texture.image))
    role: Role = "normal" if is_normal else "colour" if keyword in _COLOUR_MAPS else "data"
    (su, sv), (ou, ov) = setting("s", 1, 1), setting("o", 0, 0)
    moved = None if (su, sv, ou, ov) == (1, 1, 0, 0) else np.array([[su, 0, ou], [0, sv, 1 - sv - ov]])
    wrap = (CLAMP, CLAMP) if re.search(r"-clamp\s+on", statement) else texture.wrap
    return replace(
        texture, role=role, purpose=_PURPOSES.get(keyword), transform=moved, wrap=wrap, strength=setting("bm", 1)[0]
    )


def _place(folder: Path, texture: Texture, outputs: dict[Path, bytes]) -> str:
    """Add a texture's files to `outputs`, and give the name by which a statement refers to them."""
    if texture.role == "normal" and texture.uv != "uv0":
        raise InputError("its normal map needs a second set of UVs, which OBJ cannot hold; write a .glb")
    if not texture.tiles:
        return place_image(folder, texture.image, outputs)
    name = file_name(texture.image)
    stem = _TILE_NUMBER.sub("", name.stem).strip("._") or "texture"
    digest = hashlib.sha256(b"".join(image.data for image in texture.tiles.values())).hexdigest()[:8]
    # The tiles must share one name, so if any name is taken by another picture, all of them change.
    for pattern in (f"{stem}.{_UDIM}{name.suffix}", f"{stem}_{digest}.{_UDIM}{name.suffix}"):
        trial = dict(outputs)
        tiles = [EncodedImage(pattern.replace(_UDIM, str(n)), image.data) for n, image in texture.tiles.items()]
        if all(place_image(folder, tile, trial) == tile.name for tile in tiles):
            outputs |= trial
            return pattern
    raise InputError(f"other files have the names of the tiles of {texture.image.name}; write to an empty folder")


def _numbers(words: list[str]) -> list[float]:
    """Those of the words that are numbers. An exporter may have followed its locale, and written decimal commas."""
    found = [float(word.replace(",", ".")) for word in words if _NUMBER.fullmatch(word)]
    return [number for number in found if abs(number) < FARTHEST]


def _is_bluish(image: EncodedImage) -> bool:
    """Exporters use the bump keywords for both normal maps and grey height maps."""
    pixels = image.preview
    return pixels is not None and pixels[..., 2].mean() > pixels[..., 0].mean() + 30
