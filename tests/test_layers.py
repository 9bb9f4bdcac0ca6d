import ast
import subprocess
import sys
from pathlib import Path

import pytest

import facemap_core

ROOT = Path(facemap_core.__file__).parent

# A package may import those in earlier rows. Those in one row are strangers to each other.
LAYERS = [
    {"base"},
    {"options", "image"},
    {"mesh"},
    {"formats", "render"},
    {"face"},
    {"importance"},
    {"remesh", "texturing", "gaussians", "portrait", "chromophores", "perception", "sample"},
    {"report"},
    {"pipelines"},
    {"batching"},
    {"cli"},
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}
MODULES = sorted(path for path in ROOT.rglob("*.py") if path.parent != ROOT)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: relative imports would escape this test"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_each_package_imports_only_earlier_layers():
    upward = [
        f"{path.relative_to(ROOT)} imports {name[1]}"
        for path in MODULES
        for own in [path.relative_to(ROOT).parts[0]]
        for name in imports(path)
        if name[0] == "facemap_core" and name[1:2] != [own] and len(name) > 1 and DEPTH.get(name[1], -1) >= DEPTH[own]
    ]
    assert upward == []


def test_the_core_never_imports_blender():
    assert [path for path in MODULES for name in imports(path) if name[0] in ("bpy", "bmesh", "mathutils")] == []


def test_help_loads_nothing_heavy():
    script = "import sys; from facemap_core.cli.main import build_parser; build_parser(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"numpy", "numba", "cv2", "scipy", "PIL", "trimesh", "torch"}


@pytest.mark.parametrize("name", facemap_core.__all__)
def test_public_names_load_and_no_package_shadows_them(name):
    assert name not in DEPTH
    assert getattr(facemap_core, name) is not None
