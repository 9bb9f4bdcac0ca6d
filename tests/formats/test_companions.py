import pytest

import facemap_core
from facemap_core.formats.files import companions
from facemap_core.sample.head import sample_head


@pytest.mark.parametrize(("suffix", "fewest"), [(".gltf", 2), (".obj", 2), (".ply", 0), (".glb", 0), (".stl", 0)])
def test_companions_are_the_files_that_loading_reads(tmp_path, suffix, fewest):
    facemap_core.save(sample_head(), tmp_path / "first.obj")
    facemap_core.save(facemap_core.load(tmp_path / "first.obj"), path := tmp_path / "é b" / f"Head{suffix.upper()}")
    assert {*companions(path)} == {*facemap_core.load(path).files[1:]} == {*path.parent.iterdir()} - {path}
    assert len(companions(path)) >= fewest


@pytest.mark.parametrize("name", ["a.glb", "a.gltf", "a.obj", "a.ply", "a.png", "a.blend"])
def test_missing_damaged_and_other_files_have_no_companions(tmp_path, name):
    assert companions(tmp_path / name) == []
    (tmp_path / name).write_bytes(b"glTF[]")
    assert companions(tmp_path / name) == []
