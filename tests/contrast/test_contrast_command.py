"""The command: batches, scores, outputs and refusals."""

import csv
import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from contrast_portraits import portrait
from PIL import Image
from scipy import stats

from facemap_core import contrast

MARKUP = "</script><img src=x onerror=document.title='ran'> $data é"


@pytest.fixture(scope="module")
def renders(tmp_path_factory):
    folder, random, values = tmp_path_factory.mktemp("renders"), np.random.default_rng(0), portrait() / 255
    detail = values - cv2.GaussianBlur(values, (0, 0), 1.5)
    for number in range(13):
        power, sharpening, gain = random.uniform((0.7, -0.5, 0.7), (1.4, 1, 1))
        edited = gain * np.clip(values + sharpening * detail, 0, 1) ** power
        Image.fromarray(np.uint8(255 * edited)).save(folder / f"{number:02}.bmp")
    return folder


@pytest.fixture
def three_files(renders):
    return [renders / f"0{number}.bmp" for number in range(3)]


def test_one_picture_as_a_table_and_as_json(cli, three_files):
    (face,) = cli("contrast", three_files[0], "--json").json
    assert face["file"] == str(three_files[0]) and face["balanced"] is None
    header, row = cli("contrast", three_files[0]).out.splitlines()
    assert header.split() == ["file", "face", "overall", "eye", "micro", "rms", "michelson"]
    assert row.split()[2:5] == [f"{face[name]:.4f}" for name in ("overall", "eye", "micro")]


def test_a_batch_goes_on_past_bad_files_and_its_exit_code_shows_them(cli, three_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(three_files[0], "=good.BMP")
    Image.fromarray(portrait()).save("cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:9000])
    (tmp_path / "empty.png").touch()
    (tmp_path / "notes.txt").write_text("no picture")
    Image.new("RGB", (1, 30)).save("wall.png")
    finished = cli("contrast", ".", "missing.jpg", "--json", "-o", "out.csv", "-o", "out.json")
    faces = json.loads(finished.out)
    assert finished.code == 2 and "4 of 5" in finished.err and len(finished.err.splitlines()) == 1
    assert faces[0]["overall"] > 0 and faces[0]["error"] is None
    for face, cause in zip(faces[1:], ("damaged", "empty", "no face", "cannot be read"), strict=True):
        assert cause in face["error"] and face["overall"] is None
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert (rows[0]["file"], float(rows[0]["eye"]), rows[1]["eye"]) == ("'=good.BMP", faces[0]["eye"], "")
    stored = json.loads((tmp_path / "out.json").read_text())
    assert (stored["version"], stored["faces"]) == (1, faces)


def test_ranking_fitting_and_correlating(cli, renders, tmp_path):
    ranked = contrast(renders, rank=True, aligned=True)
    assert [one.rank for one in sorted(ranked, key=lambda one: -one.balanced)] == list(range(1, 14))
    assert len({str(one.crop) for one in ranked}) == 1 and "relative to this set" in ranked.notes[0]
    scores = [9 * one.micro - 40 * (one.overall - 0.15) ** 2 for one in ranked]
    lines = [f"{number};{score:.12f}".replace(".", ",") for number, score in enumerate(scores)]
    (tmp_path / "jod.csv").write_text("\n".join(["My study", "", "Condition;JOD", *lines[::-1], "other;1"]))
    faces = cli("contrast", renders, "--aligned", "--scores", tmp_path / "jod.csv", "--json").json
    assert [face["fitted"] for face in faces] == pytest.approx(scores, abs=1e-6)
    whole = faces[0]["set"]
    assert whole["agreement"]["held_out"]["plcc"] == pytest.approx(1) and "line 17" in whole["notes"][0]
    for name in ("overall", "eye", "micro", "rms", "michelson", "balanced"):
        values = [face[name] for face in faces]
        expected = {"plcc": stats.pearsonr(values, scores)[0], "srcc": stats.spearmanr(values, scores)[0], "count": 13}
        assert whole["agreement"][name] == pytest.approx(expected)


def test_few_scores_are_correlated_but_not_fitted(cli, three_files, tmp_path):
    (tmp_path / "s.csv").write_text("image,liking\nC:\\shots\\00.BMP,1\n01.bmp,3\n02,2\n")
    text = cli("contrast", *three_files, "--aligned", "--scores", tmp_path / "s.csv", "--score-column", "Liking").out
    assert "SRCC" in text and "No fit" in text and "relative to this set" in text


def test_mask_files_by_each_pictures_name(cli, three_files, tmp_path):
    for number, path in enumerate(three_files[:2]):
        Image.fromarray(np.full((640, 640), number, np.uint8)).save(tmp_path / f"{path.stem}_eyes.png")
    first, second = cli("contrast", *three_files[:2], "--eye-mask", tmp_path / "{name}_eyes.png", "--json").json
    assert first["eye"] is None and second["eye"] > 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("00.bmp --rank", "at least 3"),
        ("00.bmp --crop 1 2 3", "four numbers"),
        ("00.bmp --crop 900 0 100 100", "outside the picture"),
        ("00.bmp -o out.txt", ".csv, .json, .html"),
        ("00.bmp --face-mask small.png", "640 × 640"),
        ("00.bmp --skin-mask none.png", "none.png"),
        ("small.png", "small.png: no face"),
        ("twice.csv", "unknown kind"),
        ("void", "holds no pictures"),
        (". --scores twice.csv", "lines 2 and 3"),
        (". --scores twice.csv -o twice.csv", "never overwritten"),
        (". --scores others.csv", "no line names"),
        (". --scores twice.csv --score-column eye", "column eye is missing"),
    ],
)
def test_refusals(cli, three_files, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    for path in three_files:
        shutil.copy(path, ".")
    Image.new("L", (9, 9), 255).save("small.png")
    (tmp_path / "void").mkdir()
    (tmp_path / "twice.csv").write_text("file,jod\n00.bmp,1\n00,2\n")
    (tmp_path / "others.csv").write_text("file,jod\nx.png,1\n")
    assert cli("contrast", *arguments.split()).refused(words)


def test_pictures_do_not_wait_for_the_compiler():
    script = "import sys, facemap_core; facemap_core.contrast; print(*sys.modules)"
    assert not {"numba", "scipy"} & set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_report_in_a_browser(three_files, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("install chromium to test the report in a browser")
    pictures = dict(zip("abc", three_files, strict=True)) | {MARKUP: portrait(closed=True), "broken": b"?"}
    result, faults = contrast(pictures, tmp_path / "report.html", rank=True), []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=program).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.goto(result.files[0].as_uri())
        shown = set()
        for name in ("Picture", "Masks", "Overall", "Eye", "Micro"):
            page.get_by_role("radiogroup", name="Show").get_by_label(name).check()
            shown.add(page.locator("figure img").first.get_attribute("src"))
        best = next(reading for reading in result if reading.rank == 1)
        assert page.locator("figcaption b").first.inner_text() == f"1. {best.file}"
        assert (len(shown), page.locator("figure").count(), faults) == (5, 4, [])
        text = page.inner_text("main")
        assert all(part in text for part in (MARKUP, "absent", "damaged", "relative to this set", f"{best.eye:.4f}"))
