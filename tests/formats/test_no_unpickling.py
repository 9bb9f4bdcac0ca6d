"""Nothing that a stranger could have written is unpickled."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import facemap_core

ROOT = Path(facemap_core.__file__).parents[1]
SOURCES = [path for name in ("facemap_core", "blender_addon", "training") for path in (ROOT / name).rglob("*.py")]


def test_pickles_pass_only_between_our_own_processes():
    users = set()
    for path in SOURCES:
        for call in (node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Call)):
            name, settings = ast.unparse(call.func), {one.arg: ast.unparse(one.value) for one in call.keywords}
            assert settings.get("allow_pickle", "False") == "False", path
            assert name != "torch.load" or settings.get("weights_only") == "True", path
            if name in ("pickle.load", "pickle.loads", "pickle.Unpickler", "shelve.open", "joblib.load"):
                users.add(path.relative_to(ROOT).as_posix())
    assert users == {"facemap_core/formats/portable.py", "blender_addon/jobs.py", "blender_addon/worker.py"}


def cache_folder(folder, named=None):
    script = "from facemap_core.mesh.weld import _group_rows; print(_group_rows.stats.cache_path)"
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"PYTHONPATH": str(ROOT)} | ({"NUMBA_CACHE_DIR": str(named)} if named else {})
    return Path(subprocess.check_output([sys.executable, "-c", script], cwd=folder, env=environment, text=True).strip())


def test_a_folder_of_inputs_cannot_point_numba_at_a_cache(tmp_path):
    pytest.importorskip("yaml")
    (tmp_path / ".numba_config.yaml").write_text(json.dumps({"cache_dir": str(tmp_path)}))
    assert not cache_folder(tmp_path).is_relative_to(tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
@pytest.mark.parametrize(("mode", "depth"), [(0o755, 1), (0o1777, 2), (0o777, 0)])
def test_a_cache_that_anyone_can_write_to_is_not_used(tmp_path, mode, depth):
    (named := tmp_path / "cache").mkdir()
    named.chmod(mode)
    used = cache_folder(tmp_path, named)
    assert (len(used.relative_to(named).parts) if used.is_relative_to(named) else 0) == depth
    assert depth < 2 or used.parent.stat().st_mode & 0o777 == 0o700
