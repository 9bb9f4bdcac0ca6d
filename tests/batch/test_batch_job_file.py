"""Job files as people type them, and the assets that their patterns name."""

import pytest

from facemap_core import InputError, batch
from facemap_core.batching.job_file import read_job

CLEAN = """\
inputs = ["heads/*.glb"]
output = "out"

[[steps]]
task = "decimate"
screen_size = [256]
refit = false
saliency_map = "learned"
"""


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace('["heads/*.glb"]', r"'heads\*.glb'").encode(),
        CLEAN.replace("inputs", "Input").replace("[[steps]]", "[[Step]]").replace("decimate", " Decimate").encode(),
        CLEAN.replace("[[steps]]", "[steps]").encode(),
        CLEAN.replace("screen_size = [256]", "screen-size = 256.0").encode(),
        CLEAN.replace("refit = false", "no-refit = true").encode(),
        CLEAN.replace('saliency_map = "learned"', 'map = "Learned"').encode(),
        f"# Größen\n\nversion = 1\n{CLEAN}\n\n".encode(),
    ],
)
def test_a_job_as_people_save_it_is_the_same_job(tmp_path, data):
    (tmp_path / "clean.toml").write_text(CLEAN)
    (tmp_path / "job.TOML").write_bytes(data)
    assert read_job(tmp_path / "job.TOML") == read_job(tmp_path / "clean.toml")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"out"', "“out”", "curly quotes"),
        ('"out"', r'"C:\work\out"', "not a backslash"),
        ('"out"', r'"C:\temp\new"', "backslash for an escape"),
        ('"out"', "out", "line 2"),
        ('= "out"', '=\xa0"out"', "no-break space"),
        ('output = "out"', "", "it has no output"),
        ('"out"', '"."', "holds the inputs"),
        ('"out"', '"out"\nversion = 2', "format version 2"),
        ('"out"', '"out"\nanchors = "placed/{name}.json"', "there is no file"),
        ("*.glb", "*.fbx", "no file matches"),
        ("decimate", "shrink", "step 1: the task is 'shrink'"),
        ("screen_size", "screensize", "write screen_size"),
        ("[256]", '"256"', "without quotes"),
        ("[256]", "true", "a number"),
        ("[256]", "2", "at least 8"),
        ("false", '"false"', "true or false"),
        ("false", "False", "lower case"),
        ("false", "false\nno_refit = true", "given twice"),
        ("false", 'false\nexclude = "old"', "above the first"),
        ("false", 'false\nname = "../up"', "cannot be a step's folder"),
        ("false", 'false\nfrom = "later"', "set from to source"),
        ("false", 'false\nsave_as = "png"', "choose one of glb"),
        ('"learned"', '"learned"\n[[steps]]\ntask = "decimate"\nratio = 0.5', "step 2: an earlier step is called"),
        ('"learned"', '"learned"\n[[steps]]\ntask = "skin match"', "step 2: it has no photo"),
    ],
)
def test_a_slip_gets_one_line_before_anything_is_written(cli, tmp_path, old, new, words):
    (tmp_path / "heads").mkdir()
    (tmp_path / "heads" / "a.glb").write_text("-")
    (tmp_path / "job.toml").write_text(CLEAN.replace(old, new), "utf-8")
    assert cli("batch", tmp_path / "job.toml").refused("job.toml", words)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["heads", "job.toml"]


def test_a_job_in_a_legacy_encoding_is_refused_by_line(tmp_path):
    (tmp_path / "job.toml").write_bytes(CLEAN.replace("out", "Köpfe").encode("cp1252"))
    with pytest.raises(InputError, match="line 2 is not UTF-8"):
        read_job(tmp_path / "job.toml")


def test_a_step_reads_from_the_latest_that_makes_what_it_needs(write_job):
    steps = ["'decimate'\nratio = 0.5", "'splats'", "'texture'\nsize = 64", "'stimuli'\nfrom = 'Source'", "'contrast'"]
    job = read_job(write_job([f"task = {step}" for step in steps]))
    assert [step.source for step in job.steps] == ["source", "decimate", "decimate", "source", "stimuli"]


FILES = ("a/x.glb", "a/x.OBJ", "a/x.mtl", "a/._x.glb", "a/old/y.glb", "b/X.GLB", "b/[1] é.glb", "out/lod/z.glb")


@pytest.mark.parametrize(
    ("inputs", "exclude", "names"),
    [
        ("a/*.glb", [], ["x"]),
        ("a/*", [], ["x_glb", "x_obj"]),
        ("a", ["a/old"], ["x_glb", "x_obj"]),
        ("**/*.glb", [], ["a/old/y", "a/x", "b/X", "b/[1] é"]),
        (["a/*.glb", "b/*.glb", "b/*.fbx"], ["**/*é*"], ["a/x", "b/X"]),
        (["b/[1] é.glb", "b/gone.glb"], [], ["[1] é", "gone"]),
    ],
)
def test_patterns(tmp_path, monkeypatch, inputs, exclude, names):
    for name in FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    job = {"inputs": inputs, "exclude": exclude, "output": "out", "steps": [{"task": "decimate", "ratio": 0.5}]}
    assert sorted(asset.name for asset in batch(job, dry_run=True).assets) == names
    assert not (tmp_path / "out" / "summary.json").exists()
