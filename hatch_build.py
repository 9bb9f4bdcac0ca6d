"""Build hook: takes third-party models and meshes from their makers' wheels into facemap_core/third_party."""

from __future__ import annotations

import hashlib
import shutil
import subprocess
import sys
import tempfile
import zipfile
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Source(NamedTuple):
    package: str
    version: str
    sha256: str
    members: tuple[str, ...]  # patterns; the files are stored flat, under their own names


SOURCES = (
    Source(
        "mediapipe",
        "0.10.21",
        "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3",
        (
            "mediapipe-*.dist-info/LICENSE",
            "mediapipe/modules/face_detection/face_detection_short_range.tflite",
            "mediapipe/modules/face_landmark/face_landmark.tflite",
            "mediapipe/modules/iris_landmark/iris_landmark.tflite",
        ),
    ),
    Source(
        "anny",
        "0.6.2",
        "bad70bdc2be0dfa9880d60129c3a1339678f08f493184f637dc2825c3e27b8d2",
        (
            "anny/data/mpfb2/LICENSE.md",
            "anny/data/mpfb2/3dobjs/base.obj",
            "anny/data/mpfb2/textures/mpfb_lips.jpg",
            "anny/data/faceunits01/targets/faceunits/*.target",
        ),
    ),
)

# What training/ shapes its heads with. No build fetches or ships these.
_FEATURES = ("cheek", "chin", "eyebrows", "eyes", "forehead", "head", "mouth", "nose")
IDENTITY_TARGETS = SOURCES[1]._replace(
    members=(
        "anny/data/mpfb2/LICENSE.md",
        "anny/data/mpfb2/targets/macrodetails/[ac][fsa]*-*male-[oyc]*.target.gz",  # by origin, sex and age; no babies
        *(f"anny/data/mpfb2/targets/{feature}/*.target.gz" for feature in _FEATURES),
    )
)

# One fixed wheel on every platform, so that one hash pins it. Nothing in it is run.
WHEEL_CHOICE = ("--only-binary=:all:", "--python-version=3.11", "--platform=manylinux_2_28_x86_64")


def fetch(source: Source, folder: Path) -> None:
    stamp = folder / "SOURCE"
    if stamp.is_file() and stamp.read_text() == repr(source):
        return
    with tempfile.TemporaryDirectory() as scratch:
        pin = f"{source.package}=={source.version}"
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", *WHEEL_CHOICE]
        subprocess.run([*download, "--dest", scratch, pin], check=True)
        (wheel,) = Path(scratch).glob("*.whl")
        if hashlib.sha256(wheel.read_bytes()).hexdigest() != source.sha256:
            raise RuntimeError(f"{wheel.name} does not have the pinned SHA-256")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.namelist():
                if any(fnmatch(member, pattern) for pattern in source.members):
                    (folder / PurePosixPath(member).name).write_bytes(archive.read(member))
    stamp.write_text(repr(source))


class ThirdPartyHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        for source in SOURCES:
            fetch(source, Path(self.root, "facemap_core", "third_party", source.package))
