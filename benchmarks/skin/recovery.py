"""Compare the albedo that `correct` recovers from renders with the true one.

python -m benchmarks.skin.recovery RENDERS [--exposure metered|auto] [--contrast N] [--free two|five] [--seed N]

No picture is white-balanced. `metered` exposes for the light on the face and then errs by up to a stop either way.
`auto` brings the middle of the frame to one brightness, as a camera does, which makes dark faces lighter.
`--contrast` is the slope at middle grey of a camera's S-shaped tone curve; without it the pictures are plain sRGB.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import numpy as np

from facemap_core import InputError, skin
from facemap_core.chromophores.shading import SURFACE
from facemap_core.chromophores.tone import GROUPS, LUMINANCE, from_lab, group_of, ita
from facemap_core.image.colour import to_bytes, to_srgb
from facemap_core.image.exr import decode_exr


def exposed(path: Path, lab: np.ndarray, exposure: str, random: np.random.Generator) -> np.ndarray:
    light = decode_exr(path.read_bytes())[..., :3].astype(np.float32)
    luminance = light @ LUMINANCE
    if exposure == "auto":
        return light * 0.18 / np.minimum(luminance, np.percentile(luminance, 90))[60:260, 80:240].mean()
    incident = np.median(luminance[130:190, 120:200]) / (from_lab(lab) @ LUMINANCE + SURFACE)
    return light * 0.8 / incident * 2 ** random.uniform(-1, 1)


def developed(light: np.ndarray, contrast: float) -> np.ndarray:
    """Each channel's odds against white, relative to those of middle grey, are raised to the power `contrast`."""
    light = light.clip(0, 1)
    rise, rest = 0.18 * (light / 0.18) ** contrast, 0.82 * ((1 - light) / 0.82) ** contrast
    return to_bytes(to_srgb(rise / (rise + rest)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("renders", type=Path)
    parser.add_argument("--exposure", choices=("metered", "auto"), default="metered")
    parser.add_argument("--contrast", type=float, default=1.0)
    parser.add_argument("--free", choices=("two", "five"), default="two")
    parser.add_argument("--seed", type=int, default=0, help="for the errors of exposure")
    args = parser.parse_args()
    random, rows, changed, heads = np.random.default_rng(args.seed), [], [], []
    for path in sorted(args.renders.glob("*.json")):
        truth = np.array(json.loads(path.read_text())["lab"])
        picture = developed(exposed(path.with_suffix(".exr"), truth, args.exposure, random), args.contrast)
        try:
            result = skin.correct(picture, free=args.free)
        except InputError as error:
            print(f"{path.stem} was refused: {error}")
            continue
        rows.append((truth, result.before.lab, result.after.lab))
        changed.append(not result.reason)
        heads.append(path.stem.rsplit("_", 3)[0])
    labs = np.array(rows)
    angles = ita(labs)
    groups = np.array([group_of(angle) for angle in angles[:, 0]])
    print("| Group | Renders | Changed | ITA error before | after | Mean ΔL* before | after |\n" + "|---" * 7 + "|")
    for name in (*GROUPS, "all", *sorted(set(heads))):
        mine = (groups == name) | (np.array(heads) == name) | (name == "all")
        errors, biases = np.abs(angles[mine, 1:] - angles[mine, :1]), labs[mine, 1:, 0] - labs[mine, :1, 0]
        cells = [*(f"{error:.1f}°" for error in errors.mean(axis=0)), *(f"{b:+.1f}" for b in biases.mean(axis=0))]
        print(f"| {name} | {mine.sum()} | {np.sum(changed, where=mine)} | {' | '.join(cells)} |")
    for column, stage in ((1, "before"), (2, "after")):
        (slope, _), covariance = np.polyfit(labs[:, 0, 0], labs[:, column, 0], 1, cov=True)
        print(f"Slope of recovered on true L*, {stage}: {slope:.3f} ± {np.sqrt(covariance[0, 0]):.3f}")


if __name__ == "__main__":
    main()
