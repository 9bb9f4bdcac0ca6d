"""Every command, given each kind of wrong file and each kind of place that cannot be written."""

import json
import subprocess
import sys

import numpy as np
import pytest

import facemap_core
from facemap_core.image.codec import encode_picture
from facemap_core.sample.head import sample_head

# IN is the file under test, with the suffix that the command expects of it.
COMMANDS = [
    "landmarks IN.glb",
    "landmarks IN.jpg",
    "landmarks HEAD --anchors IN.json",
    "saliency IN.obj -o OUT.ply",
    "saliency HEAD -o OUT.ply --scores IN.csv",
    "saliency HEAD -o OUT.ply --model IN.zip",
    "decimate IN.gltf -o OUT.glb --ratio 0.5",
    "decimate IN.stl -o OUT.glb --ratio 0.5",
    "compare HEAD IN.ply -o OUT.html",
    "texture IN.vrm -o OUT.glb --size 64",
    "texture IN.fmqt -o OUT.png",
    "splats IN.ply -o OUT.ply",
    "splats IN.spz -o OUT.ply",
    "stimuli IN.glb -o OUT",
    "stimuli HEAD -o OUT --hdri IN.hdr",
    "study scale IN.csv -o OUT.csv",
    "study anova IN.csv",
    "study export IN -o OUT.csv",
    "contrast IN.heic",
    "contrast IN.tif -o OUT.csv",
    "skin maps IN.exr -o OUT",
    "skin edit HEAD -o OUT.glb --tan 1 --mask IN.png",
    "skin match HEAD IN.jpg -o OUT.glb",
    "skin correct IN.webp -o OUT",
    "skin audit IN.png -o OUT --no-plot",
    "batch IN.toml",
]
CONTENTS = {
    "empty": b"",
    "noise": np.random.default_rng(0).bytes(5000),
    "zeros": bytes(5000),
    "a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"a" * 64 + b"\nsize 12345\n",
    "a web page": b"<!DOCTYPE html>\n<html><body>Sign in</body></html>\n",
    "other JSON": json.dumps([1, {"a": None}]).encode(),
    "a cut-off picture": encode_picture(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))[:900],
}


@pytest.fixture(scope="module")
def head_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("head") / "head.glb"
    facemap_core.save(sample_head(0, texture_size=128, rigged=False), path)
    return path


@pytest.mark.parametrize("command", COMMANDS)
def test_a_wrong_file_gets_one_line_that_names_it_and_nothing_is_written(cli, head_file, tmp_path, command):
    for number, kind in enumerate([*CONTENTS, "missing", "a folder", "a broken link"]):
        folder = tmp_path / str(number)
        folder.mkdir()
        words = [
            head_file if w == "HEAD" else folder / w if w.startswith(("IN", "OUT")) else w for w in command.split()
        ]
        (path,) = (word for word in words if getattr(word, "stem", "") == "IN")
        if kind in CONTENTS:
            path.write_bytes(CONTENTS[kind])
        elif kind == "a folder":
            path.mkdir()
        elif kind == "a broken link":
            path.symlink_to("gone")
        finished = cli(*words)
        assert finished.refused(path.name), (kind, finished.err)
        assert set(folder.iterdir()) <= {path}, kind


WRITERS = ["saliency -o .ply", "decimate --ratio 0.5 -o .glb", "texture --size 32 -o .glb", "splats --count 99 -o .ply"]


@pytest.mark.parametrize("command", WRITERS)
def test_an_output_that_cannot_be_written(cli, head_file, tmp_path, command):
    task, *flags, suffix = command.split()
    (tmp_path / f"folder{suffix}").mkdir()
    for output in (head_file / f"in{suffix}", tmp_path / f"folder{suffix}", tmp_path / f"{'n' * 300}{suffix}"):
        assert cli(task, head_file, *flags, output).refused(output.name[:20])
    assert cli(task, head_file, *flags, tmp_path / "out.docx").refused("cannot write this kind")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_leaves_the_old_output_whole(cli, head_file, tmp_path):
    words = ["saliency", head_file, "-o", tmp_path / "map.glb"]
    assert cli(*words).code == 0
    before = (tmp_path / "map.glb").read_bytes()
    limited = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (9999, 9999)); import facemap_core.__main__"
    finished = subprocess.run([sys.executable, "-c", limited, *words], capture_output=True, text=True)
    assert finished.returncode == 2 and finished.stderr.count("\n") == 1 and "cannot be written" in finished.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
