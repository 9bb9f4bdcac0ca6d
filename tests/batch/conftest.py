from dataclasses import replace

import pytest

import facemap_core
from facemap_core.sample.head import sample_head


@pytest.fixture(scope="session")
def small_head():
    return sample_head(0, texture_size=256, rigged=False)


@pytest.fixture
def write_heads(small_head, tmp_path):
    """Heads in tmp_path/heads, each of its own size, so that no two have the same outputs."""

    def write(*names):
        for number, name in enumerate(names):
            meshes = tuple(replace(mesh, points=mesh.points * (1 + number / 16)) for mesh in small_head.meshes)
            facemap_core.save(replace(small_head, meshes=meshes), tmp_path / "heads" / name)

    return write


@pytest.fixture
def write_job(tmp_path):
    def write(steps, top='inputs = "heads"\noutput = "out"\n'):
        (tmp_path / "job.toml").write_text(top + "".join(f"[[steps]]\n{step}\n" for step in steps), "utf-8")
        return tmp_path / "job.toml"

    return write
