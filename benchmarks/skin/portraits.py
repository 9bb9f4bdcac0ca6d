"""Compare the skin that `correct` recovers from the London Set with spectrophotometer readings of other people.

python -m benchmarks.skin.portraits PORTRAITS INFO.csv

INFO.csv comes with the set (DeBruine and Jones 2017), and lists each person's ethnicity (`face_id`, `face_eth`).
Nobody in the set was measured, so only the means of groups can be compared. Each portrait also runs under other light.
"""

from __future__ import annotations

import argparse
import csv
from pathlib import Path

import numpy as np
from PIL import Image

from facemap_core import InputError, skin
from facemap_core.chromophores.shading import SURFACE
from facemap_core.chromophores.tone import from_lab, to_lab
from facemap_core.image.colour import to_bytes, to_linear, to_srgb

# L* of African, South Asian, Chinese and Caucasian skin, with the surface's reflection: Lu, Xiao, Li and Pointer,
# Skin Research and Technology 32 (2026), table 2.
MEASURED = {"black": 39.6, "west_asian": 52.7, "east_asian": 59.8, "white": 61.2}
LIGHTS = {"As taken": 1.0, "A stop darker": 0.5, "Half a stop brighter": 2**0.5, "Warm and dim": (0.8, 0.6, 0.45)}


def lightnesses(picture: np.ndarray) -> np.ndarray:
    """L* before and after, as a spectrophotometer would read it."""
    result = skin.correct(picture)
    return to_lab(from_lab(np.array([result.before.lab, result.after.lab])) + SURFACE)[:, 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("portraits", type=Path)
    parser.add_argument("info", type=Path)
    args = parser.parse_args()
    people = csv.DictReader(args.info.read_text().splitlines())
    paths = [(row["face_eth"], args.portraits / f"{int(row['face_id']):03}_03.jpg") for row in people]
    groups = {group: [path for own, path in paths if own == group and path.exists()] for group in MEASURED}
    print(f"| | {' | '.join(f'{group} ({len(paths)})' for group, paths in groups.items())} |\n{'|---' * 5}|")
    print(f"| Published | {' | '.join(map(str, MEASURED.values()))} |")
    for name, light in LIGHTS.items():
        cells = []
        for members in groups.values():
            found = []
            for path in members:
                try:
                    found.append(lightnesses(to_bytes(to_srgb(to_linear(np.asarray(Image.open(path)) / 255) * light))))
                except InputError as error:
                    print(f"{path.name} was refused: {error}")
            cells.append("{:.1f} to {:.1f}".format(*np.mean(found, axis=0)))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
