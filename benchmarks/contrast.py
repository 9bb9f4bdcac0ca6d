"""Face contrast: eye masks against outlines, the same picture saved in other ways, edits, and speed.

    python benchmarks/contrast.py eyes|sameness|edits|speed FOLDER

FOLDER holds portraits as JPEG. For `eyes`, each has a WebMorph .tem file of 189 points, as in the London set.
"""

from __future__ import annotations

import argparse
import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageCms, ImageDraw

from facemap_core import contrast
from facemap_core.face.masks import face_masks
from facemap_core.face.picture import find_faces
from facemap_core.portrait.measures import COMPONENTS, components
from facemap_core.portrait.photo import Photo, lightness
from facemap_core.portrait.placement import place

EYE_POINTS = ([18, 19, 20, 21, 22, 30, 29, 28], [23, 24, 25, 26, 27, 33, 32, 31])
DARKER = 0.5  # the median L* / 100 of the skin under which a face counts as darker


def eye_overlap(path: Path) -> tuple[float, float]:
    """The IoU of the eye mask with the outlines, and the skin's lightness."""
    pixels = Photo.decode(path.read_bytes()).preview
    masks = face_masks(pixels, find_faces(pixels)[0])
    points, drawn = (
        np.loadtxt(path.with_suffix(".tem"), skiprows=1, max_rows=189),
        Image.new("1", list(pixels.shape[1::-1])),
    )
    for numbers in EYE_POINTS:
        ImageDraw.Draw(drawn).polygon(points[numbers].ravel().tolist(), fill=1)
    truth = np.array(drawn)
    return (masks.eyes & truth).sum() / (masks.eyes | truth).sum(), float(np.median(lightness(pixels)[masks.skin]))


def eyes(paths: list[Path]) -> None:
    overlap, skin = np.array([eye_overlap(path) for path in paths if path.with_suffix(".tem").exists()]).T
    for name, chosen in (("all", skin > 0), ("lighter", skin >= DARKER), ("darker", skin < DARKER)):
        print(
            f"{name:8} {chosen.sum():3} faces, mean IoU {overlap[chosen].mean():.3f}, least {overlap[chosen].min():.3f}"
        )


def resaved(image: Image.Image, profile: Path | None) -> dict[str, bytes | np.ndarray]:
    def saved(picture: Image.Image, kind: str, **settings: object) -> bytes:
        picture.save(stream := io.BytesIO(), kind, **settings)
        return stream.getvalue()

    exif, deep = Image.Exif(), np.array(image)[..., ::-1].astype(np.uint16) * 257
    exif[274] = 6
    twice = (2 * image.width, 2 * image.height)
    versions: dict[str, bytes | np.ndarray] = {
        "twice, Lanczos": np.array(image.resize(twice, Image.Resampling.LANCZOS)),
        "twice, bicubic": np.array(image.resize(twice, Image.Resampling.BICUBIC)),
        "twice, bilinear": np.array(image.resize(twice, Image.Resampling.BILINEAR)),
        "EXIF": saved(image.rotate(90, expand=True), "PNG", exif=exif, compress_level=0),
        "16-bit PNG": cv2.imencode(".png", deep)[1].tobytes(),
        "16-bit TIFF": cv2.imencode(".tif", deep)[1].tobytes(),
        "tilted 30°": np.array(image.rotate(30, Image.Resampling.BICUBIC, expand=True)),
    }
    if profile:
        converted = ImageCms.profileToProfile(image, ImageCms.createProfile("sRGB"), str(profile))
        assert converted
        versions[profile.name] = saved(converted, "TIFF", icc_profile=profile.read_bytes())
    return versions


def sameness(paths: list[Path], profile: Path | None) -> None:
    changes = []
    for path in paths:
        image = Image.open(path).convert("RGB")
        versions = resaved(image, profile)
        readings = [one for one in contrast({"": np.array(image)} | versions) if one.face in (1, None)]
        values = np.array([[getattr(one, name) for name in COMPONENTS] for one in readings], float)
        changes.append(np.abs(values[1:] / values[0] - 1))
    print(f"Largest change over {len(paths)} portraits:", *COMPONENTS)
    for name, worst in zip(versions, np.nanmax(changes, axis=0), strict=True):
        print(f"{name:24}", *(f"{change:7.1%}" for change in worst))


def edits(paths: list[Path]) -> None:
    """Five strengths of each component's own edit, with the face found anew in each."""
    steady = dict.fromkeys(COMPONENTS, 0)
    for path in paths:
        pixels = Photo.decode(path.read_bytes()).preview
        values, mask = pixels / np.float32(255), face_masks(pixels, find_faces(pixels)[0]).eyes
        changes = {
            "overall": values * (values - 1),
            "eye": cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1)[..., None] * (values - values[mask].mean()),
            "micro": values - cv2.GaussianBlur(values, (0, 0), 1.5),
        }
        for name, change in changes.items():
            readings = contrast(np.clip(values + amount * change, 0, 1) for amount in (-0.4, -0.2, 0, 0.2, 0.4))
            steady[name] += all(np.diff(np.array([getattr(one, name) for one in readings], float)) > 0)
    print(*(f"{name} rises at every step in {count} of {len(paths)}" for name, count in steady.items()), sep="\n")


def speed(paths: list[Path]) -> None:
    photo = Photo.decode(paths[0].read_bytes())
    placement, times = place(photo, None, {})[0], []
    values = placement.crop.lightness(photo)
    for _ in range(50):
        start = time.perf_counter()
        components(values, placement.masks)
        times.append(time.perf_counter() - start)
    print(f"three measures: {1000 * np.median(times):.1f} ms")
    grain = np.random.default_rng(0).normal(0, 3, (4000, 3000, 1)).astype(np.int16)  # or the files would be too small
    with tempfile.TemporaryDirectory() as folder:
        for number, path in enumerate(paths):
            image = Image.open(path).convert("RGB")
            margin = max(image.width - 0.75 * image.height, 0) / 2
            large = image.resize((3000, 4000), box=(margin, 0, image.width - margin, image.height))
            noisy = Image.fromarray(np.clip(np.array(large) + grain, 0, 255).astype(np.uint8))
            exif = Image.Exif()
            exif[274] = 6
            noisy.save(Path(folder, f"{number}.jpg"), quality=92)
            noisy.rotate(90, expand=True).save(Path(folder, f"{number}_phone.jpg"), quality=92, exif=exif)
        megabytes = np.mean([path.stat().st_size for path in Path(folder).iterdir()]) / 1e6
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "facemap_core", "contrast", folder], check=True, capture_output=True)
        rate = 2 * len(paths) / (time.perf_counter() - start)
    print(f"{2 * len(paths)} JPEGs of 12 megapixels and {megabytes:.1f} MB: {rate:.1f} a second")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("eyes", "sameness", "edits", "speed"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--profile", type=Path, help="An ICC profile for `sameness` to convert to")
    args = parser.parse_args()
    portraits = sorted(args.folder.glob("*.jpg"))
    if args.what == "sameness":
        sameness(portraits, args.profile)
    else:
        {"eyes": eyes, "edits": edits, "speed": speed}[args.what](portraits)
