"""A model finds its own files however they are named, and can neither take nor replace any other."""

import base64
import json
import unicodedata
from urllib.parse import quote

import pytest
from format_files import all_bytes, glb, noise_picture, square, textured_square

import facemap_core
from facemap_core.formats.files import companions

KINDS = (".glb", ".obj", ".ply")
NAME = "peau été 100%.png"
DECOMPOSED = unicodedata.normalize("NFD", NAME)


def copied(source, tmp_path):
    """All that is written when the model is saved in each way that takes textures along."""
    for suffix in (".glb", ".gltf", ".obj", ".ply"):
        facemap_core.save(facemap_core.load(source), tmp_path / "out" / f"copy{suffix}")
    return all_bytes(tmp_path / "out")


@pytest.mark.parametrize("suffix", KINDS)
@pytest.mark.parametrize(
    ("place", "reference"),
    [
        (f"models/{NAME}", NAME),
        (f"models/{NAME}", quote(NAME)),
        (f"models/{NAME}", quote(DECOMPOSED)),
        (f"models/{DECOMPOSED}", NAME.upper()),
        ("models/a%20b.png", "a%20b.png"),
        ("models/maps/skin.png", r".\Maps\skin.png"),
        ("models/skin.png", r"C:\Users\Zoë\skin.png"),
        ("models/a b.png", "file:///D:/art/a%20b.png"),
        ("textures/skin.png", "../textures/skin.png"),
        ("Textures/4k/skin.png", r"..\textures\4K\skin.png"),
    ],
)
def test_honest_layouts(tmp_path, caplog, suffix, place, reference):
    picture = noise_picture(tmp_path / "hero" / place)
    source = textured_square(tmp_path / "hero" / "models" / f"a{suffix}", reference)
    assert picture in copied(source, tmp_path) and not caplog.text
    assert companions(source)[-1].samefile(tmp_path / "hero" / place)


def test_a_name_in_an_old_windows_encoding(tmp_path):
    picture = noise_picture(tmp_path / "in" / "tête.png")
    assert picture in copied(textured_square(tmp_path / "in" / "a.obj", "t\udceate.png"), tmp_path)


def test_a_model_and_its_files_as_links_into_a_store(tmp_path):
    (tmp_path / "view").mkdir()
    picture, (tree, blob) = noise_picture(tmp_path / "store" / "1"), square("skin.png", "a b é.bin")
    (tmp_path / "store" / "2").write_text(json.dumps(tree))
    (tmp_path / "store" / ("f" * 40)).write_bytes(blob)
    for name, stored in {"skin.png": "1", "a.gltf": "2", "a b é.bin": "f" * 40}.items():
        (tmp_path / "view" / name).symlink_to(tmp_path / "store" / stored)
    assert picture in copied(tmp_path / "view" / "a.gltf", tmp_path)


@pytest.mark.parametrize("suffix", KINDS)
@pytest.mark.parametrize(
    "reference",
    [
        "{}/private/me.png",
        "file://{}/private/me.png",
        "../private/me.png",
        r"..\private\me.png",
        "%2e%2e%2fprivate%2fme.png",
        "../textures/../private/me.png",
        "link.png",
        "linked/me.png",
    ],
)
def test_another_picture_is_left_out_unless_its_folder_is_trusted(tmp_path, caplog, monkeypatch, suffix, reference):
    picture = noise_picture(tmp_path / "private" / "me.png")
    source = textured_square(tmp_path / "in" / f"a{suffix}", reference.format(tmp_path))
    (tmp_path / "textures").mkdir()
    (tmp_path / "in" / "link.png").symlink_to(tmp_path / "private" / "me.png")
    (tmp_path / "in" / "linked").symlink_to(tmp_path / "private")
    assert picture not in copied(source, tmp_path) and "FACEMAP3D_ASSETS" in caplog.text
    assert not any(file.suffix == ".png" for file in companions(source))
    monkeypatch.setenv("FACEMAP3D_ASSETS", str(tmp_path / "private"))
    assert picture in copied(source, tmp_path)


@pytest.mark.parametrize("suffix", KINDS)
@pytest.mark.parametrize("start", ["", "%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n"])
def test_a_file_that_is_no_picture_is_not_copied(tmp_path, suffix, start):
    source = textured_square(tmp_path / "in" / f"a{suffix}", "notes.png")
    (tmp_path / "in" / "notes.png").write_text(start + "private words")
    assert b"private words" not in copied(source, tmp_path)


@pytest.mark.parametrize("uri", ["../private.bin", "{}/private.bin", "link.bin", "notes.txt", "notes.bin", ".key"])
def test_no_other_file_passes_for_a_buffer(cli, tmp_path, uri):
    (folder := tmp_path / "in").mkdir()
    tree, blob = square(buffer=uri.format(tmp_path))
    for name in ("private.bin", "in/notes.txt", "in/.key"):
        (tmp_path / name).write_bytes(blob)
    (folder / "link.bin").symlink_to(tmp_path / "private.bin")
    (folder / "notes.bin").symlink_to(folder / "notes.txt")
    (folder / "a.gltf").write_text(json.dumps(tree))
    assert cli("landmarks", folder / "a.gltf").refused("its buffer")


def test_another_folders_mtl_is_not_read(tmp_path):
    source = textured_square(tmp_path / "in" / "a.obj", "none.png")
    (tmp_path / "private.mtl").write_text("newmtl skin\nprivate words")
    source.write_text(source.read_text().replace("a.mtl", "../private.mtl"))
    assert b"private words" not in copied(source, tmp_path)


@pytest.mark.parametrize("is_picture", [True, False])
@pytest.mark.parametrize(
    "name",
    ["../escape.png", "{}/escape.png", "conftest.py", ".profile", "copy.obj", "mine.png", "NUL", "é" * 300, "\ud800"],
    ids=range(9),
)
def test_a_name_inside_a_file_picks_neither_the_place_nor_the_kind_of_an_output(tmp_path, name, is_picture):
    data = noise_picture(tmp_path / "skin.png") if is_picture else b"print('hello')"
    image = {"name": name.format(tmp_path), "uri": "data:image/png;base64," + base64.b64encode(data).decode()}
    (tmp_path / "a.glb").write_bytes(glb(*square(image)))
    mine = noise_picture(tmp_path / "out" / "mine.png", seed=1)
    before = set(tmp_path.rglob("*"))
    facemap_core.save(facemap_core.load(tmp_path / "a.glb"), tmp_path / "out" / "copy.obj")
    (new,) = set(tmp_path.rglob("*")) - before - {tmp_path / "out" / "copy.obj", tmp_path / "out" / "copy.mtl"}
    assert new.parent.name == "out" and new.suffix == (".png" if is_picture else ".bin") and new.read_bytes() == data
    assert new.stem.upper() != "NUL" and new.name[0] != "." and (tmp_path / "out" / "mine.png").read_bytes() == mine
