"""Build the Blender extension: one zip for each platform and Python, with the core and its wheels inside."""

from __future__ import annotations

import argparse
import json
import platform
import re
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ADDON = ROOT / "blender_addon"
LARGEST_BYTES = 200_000_000  # what extensions.blender.org takes

# Blender's name for a platform -> pip's, as old as the systems that Blender runs on and the wheels allow.
PLATFORMS = {
    "linux-x64": ("manylinux_2_28_x86_64", "manylinux_2_27_x86_64", "manylinux_2_24_x86_64", "manylinux2014_x86_64"),
    "windows-x64": ("win_amd64",),
    "macos-arm64": ("macosx_13_0_arm64",),
    "macos-x64": ("macosx_13_0_x86_64",),
}
# Python -> the oldest numpy in a Blender with it. Blender brings its own numpy, so every wheel must accept that one.
NUMPY = {"3.11": "1.24.3", "3.13": "2.2.4"}
# tqdm draws the command line's progress bar, and the rest decode files that in Blender its own importers read.
_NOT_BUNDLED = ("numpy", "tqdm", "DracoPy", "meshopt", "pi-heif", "opengl-basisu")


def build(target: str, python: str, core: Path, folder: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        wheels = [core, *download_wheels(target, python, Path(scratch))]
        version = core.name.split("-")[1]
        added = {"version": version, "platforms": [target], "wheels": [f"./wheels/{wheel.name}" for wheel in wheels]}
        template = (ADDON / "blender_manifest.toml").read_text("utf-8").partition("\n")[2]
        draft = folder / f"facemap3d-{version}-{target}-py{python}.part"
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            lines = [f"{name} = {json.dumps(value)}\n" for name, value in added.items()]
            archive.writestr("blender_manifest.toml", "".join([*lines, template]))
            for path in [*sorted(ADDON.rglob("*.py")), ADDON / "LICENSE"]:
                archive.write(path, path.relative_to(ADDON))
            archive.write(ROOT / "THIRD_PARTY.md", "THIRD_PARTY.md")
            for wheel in wheels:
                archive.write(wheel, f"wheels/{wheel.name}", zipfile.ZIP_STORED)
    if (size := draft.stat().st_size) >= LARGEST_BYTES:
        draft.unlink()
        sys.exit(f"build_addon.py: the zip for {target} would be {size / 1e6:.0f} MB, past the limit of 200 MB")
    return draft.replace(draft.with_suffix(".zip"))


def requirements() -> list[str]:
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    return [line for line in listed if re.split(r"[^\w.-]", line)[0] not in _NOT_BUNDLED]


def download_wheels(target: str, python: str, folder: Path) -> list[Path]:
    tags = [f"--platform={tag}" for tag in PLATFORMS[target]]
    wanted = [*requirements(), f"numpy=={NUMPY[python]}"]
    if target == "macos-x64":
        wanted = [line for line in wanted if not line.startswith("gsply")]  # it has no wheel for Intel Macs
    pip("download", "--only-binary=:all:", f"--python-version={python}", *tags, f"--dest={folder}", *wanted)
    return sorted(wheel for wheel in folder.glob("*.whl") if wheel.name.split("-")[0] not in _NOT_BUNDLED)


def core_wheel(folder: Path) -> Path:
    pip("wheel", "--no-deps", f"--wheel-dir={folder}", str(ROOT))
    return next(folder.glob("facemap3d-*.whl"))


def pip(*arguments: str) -> None:
    if subprocess.run([sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments]).returncode:
        sys.exit(f"build_addon.py: pip {arguments[0]} failed; its message is above")


def this_platform() -> str:
    system = {"Darwin": "macos"}.get(platform.system(), platform.system().lower())
    return f"{system}-{'arm64' if platform.machine().lower() in ('arm64', 'aarch64') else 'x64'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", nargs="+", choices=PLATFORMS, help="default: this machine's")
    parser.add_argument(
        "--python",
        nargs="+",
        choices=NUMPY,
        help="3.11 for Blender 4.2 to 5.0, 3.13 for 5.1 and later (default: 3.13 under Python 3.13, otherwise 3.11)",
    )
    parser.add_argument("--all", action="store_true", help="Build for every platform and Python")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", metavar="DIR", help="default: dist")
    args = parser.parse_args()
    targets = args.platform or (list(PLATFORMS) if args.all else [this_platform()])
    pythons = args.python or (list(NUMPY) if args.all else ["3.13" if sys.version_info >= (3, 13) else "3.11"])
    if targets[0] not in PLATFORMS:
        parser.error(f"Blender has no release for {targets[0]} that the wheels support; choose one with --platform")
    args.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        core = core_wheel(Path(scratch))
        for target in targets:
            for python in pythons:
                if (target, python) == ("macos-x64", "3.13"):
                    print("build_addon.py: skipped macos-x64 with 3.13: Blender 5 needs Apple silicon", file=sys.stderr)
                else:
                    print(build(target, python, core, args.output))


if __name__ == "__main__":
    main()
