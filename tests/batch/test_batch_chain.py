"""What a batch makes, what it skips, and what it does with a bad asset."""

import csv
import json
import os
import shutil

import pytest

import facemap_core
from facemap_core import batch
from facemap_core.batching.chain import run_chain
from facemap_core.batching.job_file import read_job
from facemap_core.batching.results import STATE, Order
from facemap_core.image.codec import encode_picture
from facemap_core.perception.manifest import Manifest

LODS = "task = 'decimate'\ntriangles = [3000, 800]"
SMALL = "task = 'texture'\nsize = 64"


@pytest.fixture
def run(tmp_path):
    """One asset's chain in this process, which is quick. Gives each step's status."""

    def statuses(job_file, asset="a.glb", redo=False):
        job = read_job(job_file)
        (job.output / STATE).mkdir(parents=True, exist_ok=True)
        source, release = job.folder / "heads" / asset, facemap_core.__version__
        order = Order(source.stem, str(source), str(job.output), job.steps, job.anchors, redo, 60, release)
        return [result.error if result.status == "failed" else result.status for result in run_chain(order)]

    return statuses


def listing(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file() and STATE not in p.parts)


def test_a_chain_gives_what_the_commands_give_and_a_bad_asset_stops_no_other(cli, write_heads, write_job, tmp_path):
    write_heads("a.glb", "more/b é.GLB")
    (tmp_path / "heads" / "cut.glb").write_bytes((tmp_path / "heads" / "a.glb").read_bytes()[:9000])
    job = write_job([LODS, SMALL])
    finished = cli("batch", job, "--json")
    summary = json.loads(finished.out)
    assert finished.code == 2 and finished.err.count("\n") == 1 and "1 of 3 assets failed" in finished.err
    assert summary == json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["counts"] == {"done": 2, "skipped": 0, "failed": 1, "not run": 0}
    first, second = summary["assets"][1]["steps"]
    assert "cut short" in first["error"] and second["status"] == "not run"
    assets = ("a/a", "more/b é/b é")
    made = [f"{step}/{name}_LOD{n}.glb" for step in ("decimate", "texture") for name in assets for n in (1, 2)]
    assert listing(tmp_path / "out") == sorted([*made, "summary.json"])

    facemap_core.decimate(tmp_path / "heads" / "a.glb", tmp_path / "a.glb", triangles=[3000, 800])
    assert (tmp_path / "a_LOD2.glb").read_bytes() == (tmp_path / "out/decimate/a/a_LOD2.glb").read_bytes()
    (tmp_path / "heads" / "cut.glb").unlink()
    assert cli("batch", job).out.startswith("0 done, 2 already up to date, 0 failed")


def test_the_face_is_found_once(run, write_heads, write_job, monkeypatch):
    from facemap_core.pipelines import captures, inputs

    searches, find = [], inputs.find_face
    for module in (inputs, captures):
        monkeypatch.setattr(module, "find_face", lambda *args: searches.append(args) or find(*args))
    write_heads("a.glb")
    steps = [LODS, SMALL, "task = 'skin edit'\ntan = 1", "task = 'splats'\ncount = 200\nfrom = 'source'"]
    steps.append("task = 'splats'\nname = 'fewer'\ncount = 100\nsave_as = 'spz'")
    assert run(write_job(steps)) == ["done"] * 5
    assert run(write_job([LODS.replace("800", "700")])) == ["done"]
    assert len(searches) == 1


def test_work_is_skipped_by_content_and_options(run, write_heads, write_job, tmp_path):
    write_heads("a.glb", "b.glb")
    job, source, lod = write_job([LODS, SMALL]), tmp_path / "heads/a.glb", tmp_path / "out/decimate/a/a_LOD2.glb"
    assert run(job) == ["done", "done"]
    os.utime(source, (0, 0))
    assert run(write_job([LODS + "\nstrength = 1", SMALL])) == ["skipped", "skipped"]
    assert run(write_job([LODS, SMALL.replace("64", "32")])) == ["skipped", "done"]
    whole = lod.read_bytes()
    lod.write_bytes(whole[:100])
    assert run(job) == ["done", "skipped"] and lod.read_bytes() == whole
    shutil.copyfile(tmp_path / "heads/b.glb", source)
    os.utime(source, (0, 0))
    assert run(job) == ["done", "done"]
    assert run(job, redo=True) == ["done", "done"]
    moved = shutil.copytree(tmp_path, tmp_path.with_name(tmp_path.name + "-moved"))
    assert run(moved / "job.toml") == ["skipped", "skipped"]


def test_a_texture_that_changes_or_turns_up_counts_as_content(run, write_heads, write_job, tmp_path):
    write_heads("a.obj")
    job, texture = write_job([LODS]), sorted((tmp_path / "heads").glob("*.[pj]*"))[0]
    pixels = facemap_core.load(tmp_path / "heads/a.obj").meshes[0].materials[0].colour_texture.image.preview
    texture.unlink()
    assert [run(job, "a.obj"), run(job, "a.obj")] == [["done"], ["skipped"]]
    assert texture.name in batch(job).assets[0].steps[0].notes[0]
    for shade in (pixels, pixels // 2):
        texture.write_bytes(encode_picture(shade[..., :3], texture.suffix))
        assert run(job, "a.obj") == ["done"]
        assert (tmp_path / "out/decimate/a" / texture.name).read_bytes() == texture.read_bytes()


def test_outputs_of_old_options_go_unless_somebody_changed_them(run, write_heads, write_job, tmp_path):
    write_heads("a.glb")
    run(write_job([LODS]))
    folder = tmp_path / "out/decimate/a"
    (folder / "a_LOD1.glb").write_text("touched up")
    (folder / "notes.txt").write_text("mine")
    run(write_job(["task = 'decimate'\nratio = 0.5"]))
    assert listing(folder) == ["a.glb", "a_LOD1.glb", "notes.txt"]


def test_anchors_are_used_where_an_asset_has_them(run, write_heads, write_job, small_head, tmp_path):
    write_heads("a.glb")
    (tmp_path / "heads/box.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 1 4 3\n")
    steps = [
        "task = 'decimate'\nratio = 1",
        "task = 'decimate'\nname = 'prop'\nratio = 1\nfrom = 'source'\nno_face = true",
    ]
    job = write_job(steps, 'inputs = "heads"\noutput = "out"\nanchors = "{name}.json"\n')
    assert run(job) == ["done", "done"]
    failed, prop = run(job, "box.obj")
    assert "no face was found" in failed and prop == "done"
    corners = {"eye_left": [1, 1, 0], "eye_right": [0, 1, 0], "mouth_left": [1, 0, 0], "mouth_right": [0, 0, 0]}
    (tmp_path / "box.json").write_text(json.dumps(corners))
    assert run(job, "box.obj") == ["done", "skipped"]


def test_stimuli_join_into_one_study_and_contrast_into_one_table(write_heads, write_job, tmp_path):
    write_heads("a.glb", "more/a.glb")
    stimuli = "task = 'stimuli'\ndistortions = 'smooth'\nlevels = 2\nsize = 256\npatch_files = false"
    assert not batch(write_job([stimuli, "task = 'contrast'"])).failures
    manifest = Manifest.read(tmp_path / "out/stimuli")
    assert list(manifest.heads) == ["a", "more/a"]
    assert len({manifest.picture(s.image) for head in manifest.heads.values() for s in head.stimuli}) == 6
    rows = list(csv.DictReader((tmp_path / "out/contrast/contrast.csv").read_text().splitlines()))
    assert [row["file"].rsplit("/")[-1] for row in rows] == ["reference_front.png", "smooth_2_whole_front.png"] * 2
    alone = facemap_core.contrast(tmp_path / "out" / rows[3]["file"])[0]
    assert float(rows[3]["overall"]) == alone.overall


def test_portraits_and_albedos(run, write_heads, write_job, shared, tmp_path):
    write_heads("a.glb")
    photo = sorted((shared / "portraits/london").glob("*.jpg"))[0]
    shutil.copyfile(photo, tmp_path / "heads/a.jpg")
    assert run(write_job(["task = 'contrast'", "task = 'skin correct'"]), "a.jpg") == ["done", "done"]
    assert run(write_job(["task = 'skin match'\nphoto = 'heads/{name}.jpg'", "task = 'skin maps'"])) == ["done", "done"]
    made = {"skin_correct/a/albedo.png", "skin_match/a/a.glb", "skin_maps/a/melanin.png", "contrast/a/contrast.json"}
    assert made <= set(listing(tmp_path / "out"))
    assert "reads a picture" in run(write_job(["task = 'contrast'"]))[0]
