"""The built extension, installed into a Blender that has nothing else."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import distributions
from pathlib import Path

import pytest

import facemap_core

ROOT = Path(__file__).parents[2]
IN_BLENDER = {"bpy", "numpy", "requests", "urllib3", "idna", "certifi", "charset-normalizer"}
IN_BLENDER |= {"cattrs", "attrs", "typing-extensions"}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    command = [sys.executable, ROOT / "build_addon.py", "-o", tmp_path_factory.mktemp("dist")]
    return Path(subprocess.check_output(command, text=True).strip())


def test_the_zip_is_a_valid_extension_under_200_mb(bpy, archive):
    tool = Path(bpy.utils.system_resource("SCRIPTS"), "addons_core/bl_pkg/cli/blender_ext.py")
    subprocess.run([sys.executable, tool, "validate", archive], check=True)
    with zipfile.ZipFile(archive) as files:
        manifest = tomllib.loads(files.read("blender_manifest.toml").decode())
        assert b"GNU GENERAL PUBLIC LICENSE" in files.read("LICENSE")
    wheels = {Path(wheel).name.split("-")[0] for wheel in manifest["wheels"]}
    assert {"facemap3d", "numba"} <= wheels and not wheels & {"numpy", "torch", "tqdm"}
    assert manifest["version"] == facemap_core.__version__ and archive.stat().st_size < 200e6


def test_every_operator_runs_from_the_installed_zip(archive, photo, tmp_path):
    shutil.copy(photo, tmp_path / "photo.png")
    bare = tmp_path / "bare"
    bare.mkdir()
    for package in (package for package in distributions() if package.name.replace("_", "-") in IN_BLENDER):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            (bare / top).symlink_to(package.locate_file(top))
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "NUMBA"))}
    environment["BLENDER_USER_RESOURCES"] = str(tmp_path / "user")
    command = [sys.executable, "-I", "-S", Path(__file__).with_name("installed.py"), archive, tmp_path / "result", bare]
    child = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert child.returncode == 0, child.stderr[-3000:]
    result = json.loads((tmp_path / "result").read_text())
    assert Path(result["core"]).is_relative_to(tmp_path / "user")
    assert result["same"] == [True] * 5 and 5700 <= result["triangles"] <= 6000
    assert (result["undriven"], result["left"]) == ([], [])
    assert result["version"] == facemap_core.__version__
    assert list((tmp_path / "user").rglob("compiled/*/*.nbi"))
