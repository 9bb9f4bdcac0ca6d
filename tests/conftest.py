import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from facemap_core.cli.main import main


@pytest.fixture(scope="session")
def shared():
    """The folder of real test data, which is not part of the project."""
    if not (folder := os.environ.get("FACEMAP3D_SHARED")):
        pytest.skip("set FACEMAP3D_SHARED to run the real-data tests")
    return Path(folder).resolve()


class Finished(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    def refused(self, *words):
        """Exit code 2, and one line that holds all of `words`."""
        assert (self.code, self.out, len(self.err.splitlines())) == (2, "", 1), self
        return all(word in self.err for word in words)


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return Finished(code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def gltf_errors():
    """The codes of the errors that Khronos's validator finds in a file."""
    script = Path(__file__).with_name("validate_gltf.cjs")
    if not (shutil.which("node") and os.environ.get("NODE_PATH")):
        pytest.skip("set NODE_PATH to a folder with the npm package gltf-validator")
    return lambda path: set(json.loads(subprocess.check_output(["node", script, path])))
