import pytest

import facemap_core
from facemap_core.sample.head import sample_head


@pytest.fixture(scope="session")
def head():
    return sample_head(0, texture_size=512)


@pytest.fixture(scope="session")
def head_face(head):
    return facemap_core.landmarks(head)


@pytest.fixture(scope="session")
def head_file(head, tmp_path_factory):
    path = tmp_path_factory.mktemp("head") / "head.glb"
    facemap_core.save(head, path)
    return path
