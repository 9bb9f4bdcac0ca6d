import numpy as np
from PIL import Image

from facemap_core import compare, load


def test_the_demo_writes_lods_that_beat_the_uniform_ones_on_the_face(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    document = cli("demo", "--triangles", 2000, "--json").json
    assert document["picture"].replace("\\", "/") == "facemap3d-demo/demo.jpg"
    source, uniform, ours = (load(model["file"]) for model in document["models"])
    assert all(1960 <= lod.triangle_count <= 2000 and lod.meshes[0].skin for lod in (uniform, ours))
    errors = compare(source, {"uniform": uniform, "ours": ours}, size=256).errors
    assert errors["ours"]["face"]["colour"] < 0.8 * errors["uniform"]["face"]["colour"]
    assert np.array(Image.open(document["picture"])).std() > 30


def test_a_file_in_place_of_the_folder_is_refused(cli, tmp_path):
    (tmp_path / "taken").write_text("mine")
    assert cli("demo", "-o", tmp_path / "taken").refused("taken", "not a writable folder")
