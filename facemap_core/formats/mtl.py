"""MTL material libraries. Every statement is written back as it was read; only texture paths change."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

from facemap_core.formats.assets import place_image, read_image
from facemap_core.image.codec import EncodedImage
from facemap_core.mesh.material import Material, Texture

_MAP = re.compile(
    r"""(?ix) (map_\w+|bump|norm|disp|decal|refl)
    ((?: \s+ -(?:[ost](?:\s+[-+.\d][-+.\de]*(?=\s)){1,3} | mm\s+\S+\s+\S+ | [a-z]+\s+\S+(?=\s)) )*)
    \s+ (.+)"""
)
_NORMAL_MAPS = ("norm", "map_kn", "map_bump", "bump")


@dataclass
class MtlEntry:
    """A material's statements. Each is a line, or the start of a line and the image that it names."""

    statements: list[tuple[str, EncodedImage | None]] = field(default_factory=list)

    @classmethod
    def describing(cls, material: Material) -> MtlEntry:
        entry = cls([("Kd {:.6g} {:.6g} {:.6g}".format(*material.colour), None)])
        if material.alpha != "OPAQUE":
            entry.statements.append((f"d {material.colour[3]:.6g}", None))
        for keyword, texture in (("map_Kd", material.colour_texture), ("norm", material.normal_texture)):
            if texture:
                entry.statements.append((keyword, texture.image))
        return entry

    def material(self, name: str) -> Material:
        words = {text.split()[0].lower(): text.split()[1:] for text, _ in self.statements}
        maps = {text.split()[0].lower(): Texture(image) for text, image in self.statements if image}
        colour = (_numbers(words.get("kd", [])) * 3 or [1.0, 1.0, 1.0])[:3]
        opacity = (_numbers(words.get("d", [])) or [1.0])[0]
        return Material(
            name,
            (*colour, opacity),
            maps.get("map_kd"),
            next((maps[keyword] for keyword in _NORMAL_MAPS if keyword in maps and _is_bluish(maps[keyword])), None),
            "BLEND" if opacity < 1 or "map_d" in maps else "OPAQUE",
        )

    def lines(self, folder: Path, outputs: dict[Path, bytes]) -> list[str]:
        return [f"{text} {place_image(folder, image, outputs)}" if image else text for text, image in self.statements]


def read_library(path: Path, files: list[Path]) -> dict[str, MtlEntry]:
    files.append(path)
    entries: dict[str, MtlEntry] = {}
    images: dict[str, EncodedImage | None] = {}
    entry = MtlEntry()
    for line in map(str.strip, path.read_text("utf-8-sig", "surrogateescape").splitlines()):
        if line.lower().startswith("newmtl"):
            entry = entries[line[6:].strip()] = MtlEntry()
        elif mapped := _MAP.fullmatch(line):
            if mapped[3] not in images:
                images[mapped[3]] = read_image(path.parent, mapped[3], files)
            entry.statements.append((mapped[1] + mapped[2], image) if (image := images[mapped[3]]) else (line, None))
        elif line and not line.startswith("#"):
            entry.statements.append((line, None))
    return entries


def _numbers(words: list[str]) -> list[float]:
    return [float(word) for word in words if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", word)]


def _is_bluish(texture: Texture) -> bool:
    """Exporters use the bump keywords for both normal maps and grey height maps."""
    pixels = texture.image.preview
    return pixels is not None and pixels[..., 2].mean() > pixels[..., 0].mean() + 30
