"""The study's page in a real browser, against a real server process on loopback."""

import base64
import io
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.special import ndtr
from scipy.stats import spearmanr

import facemap_core
from facemap_core.importance.sites import SITES
from facemap_core.perception.manifest import Manifest

pytest.importorskip("waitress")

# Resolves, once a new question shows, to its pictures in the order of the page.
PICTURES = """async (number) => {
  const page = document.body.dataset;
  while (page.state !== "asking" || !document.getElementById("count").textContent.startsWith(number + " "))
    await new Promise((resolve) => setTimeout(resolve, 1));
  return [...document.querySelectorAll("canvas")].map((canvas) => canvas.toDataURL());
}"""


class Server:
    def __init__(self, folder, database):
        self.arguments, self.port, self.process = [folder, "--database", database], 0, None

    def start(self, *options):
        arguments = map(str, [*self.arguments, "--port", self.port, *options])
        command = [sys.executable, "-m", "facemap_core", "study", "serve", *arguments]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        self.address, self.port = re.search(r"http://127\.0\.0\.1:(\d+)/", self.process.stderr.readline()).group(0, 1)

    def kill(self):
        with self.process:
            self.process.kill()

    def export(self, path):
        facemap_core.study.export(self.arguments[0], path, database=self.arguments[2])
        return path


@pytest.fixture
def server(site_stimuli, tmp_path):
    server = Server(site_stimuli, tmp_path / "answers.sqlite")
    yield server
    server.kill()


@pytest.fixture
def join(browser, server):
    pages, errors = [], []

    def open_page(name, **screen):
        pages.append(page := browser.new_page(**screen))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.address)
        page.fill("#name", name)
        page.keyboard.press("Enter")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert errors == []


def pixels(source):
    return np.array(Image.open(source).convert("RGB"))


def pictures(page, number):
    return [pixels(io.BytesIO(base64.b64decode(url.split(",")[1]))) for url in page.evaluate(PICTURES, number)]


def patches_by_pixels(folder):
    (head,) = Manifest.read(folder).heads.values()
    shown = [(s, head.patches[s.view][s.patches[0]]) for s in head.stimuli if s.patches]
    return {pixels(folder / s.image)[p.y : p.y + 64, p.x : p.x + 64].tobytes(): s for s, p in shown}


def test_simulated_observers_give_back_their_map(server, join, site_stimuli, small_head, anchors, tmp_path):
    """They know a picture only by its pixels on the page, and answer by key. The map is not the published one."""
    random, stimulus_of, each = np.random.default_rng(0), patches_by_pixels(site_stimuli), 240
    known = dict(zip(SITES, random.permutation(np.linspace(0.1, 1, len(SITES))), strict=True))

    def loss(picture, reference):
        stimulus = None if np.array_equal(picture, reference) else stimulus_of[picture.tobytes()]
        return 2.5 * known[stimulus.site] * 1.5 ** (stimulus.level - 4) if stimulus else 0

    server.start("--trials", each, "--ratings", 0, "--blank", 0)
    pages = [join(f"simulated {number}") for number in range(5)]
    for number in range(1, each + 1):
        for page in pages:
            left_reference, right_reference, left, right = pictures(page, number)
            chance = ndtr((loss(right, right_reference) - loss(left, left_reference)) / 1.4826)
            page.keyboard.press("ArrowLeft" if random.random() < chance else "ArrowRight")
    for page in pages:
        page.wait_for_selector("#done")

    scale = facemap_core.study.scale(server.export(tmp_path / "t.csv"), tmp_path / "jod.csv", by="part", bootstrap=20)
    by_site = spearmanr([-scale.jod[site] for site in known], list(known.values())).statistic
    maps = [
        facemap_core.saliency(small_head, anchors=anchors, scores=scores).values[0]
        for scores in (tmp_path / "jod.csv", {"ref": 0} | {site: -value for site, value in known.items()})
    ]
    face = maps[1] > 0.11
    by_vertex = spearmanr(maps[0][face], maps[1][face]).statistic
    print(f"SROCC {by_site:.3f} over the sites and {by_vertex:.3f} over the face's vertices")
    assert scale.trials == 5 * each
    assert min(by_site, by_vertex) >= 0.9


def test_a_kill_and_a_reload_lose_nothing(server, join, read_rows, tmp_path):
    server.start("--trials", 8, "--ratings", 0, "--blank", 0)
    page, keys = join("Ann"), ["ArrowLeft", "ArrowRight", "ArrowRight", "ArrowLeft"] * 2
    for number in range(1, 5):
        pictures(page, number)
        page.keyboard.press(keys[number - 1])
    fifth = pictures(page, 5)
    page.reload()
    assert np.array_equal(pictures(page, 5), fifth)

    server.kill()
    assert len(read_rows(server.export(tmp_path / "early.csv"))) == 4
    page.keyboard.press(keys[4])
    page.wait_for_selector("text=Waiting for the study's server")
    page.keyboard.press("ArrowRight")  # nothing is being asked, so this is no answer
    server.start()
    for number in range(6, 9):
        pictures(page, number)
        page.keyboard.press(keys[number - 1])
    page.wait_for_selector("#done")
    rows = read_rows(server.export(tmp_path / "all.csv"))
    assert [row["is_A_selected"] for row in rows] == [str(int(key == "ArrowLeft")) for key in keys]


@pytest.mark.parametrize(("show", "zoom"), [("views", 1), ("patches", 3)])
def test_the_screen_shows_the_very_pixels(server, join, site_stimuli, show, zoom):
    server.start("--show", show, "--zoom", zoom)
    patches = patches_by_pixels(site_stimuli) if show == "patches" else {}
    for scaling in (1, 2):
        page = join("Ann", device_scale_factor=scaling, viewport={"width": 1001, "height": 701})
        shown = pictures(page, 1)
        screen = pixels(io.BytesIO(page.screenshot()))
        for picture, canvas in zip(shown, page.locator("canvas").all(), strict=True):
            x, y = (round(canvas.bounding_box()[axis] * scaling) for axis in "xy")
            near = [screen[y + j :, x + i :][: len(picture), : len(picture)] for i in (-1, 0, 1) for j in (-1, 0, 1)]
            assert any(np.array_equal(part, picture) for part in near)
        if show == "views":
            assert any(np.array_equal(shown[1], pixels(path)) for path in site_stimuli.glob("*/reference_*.png"))
        else:
            assert {picture[::zoom, ::zoom].tobytes() for picture in shown} & patches.keys()


def test_the_blank_the_slider_and_a_name_that_looks_like_code(server, join, read_rows, tmp_path):
    name = '=1+1<img src=x onerror="document.title=1">'
    server.start("--trials", 1, "--ratings", 1)
    page = join(name)
    pictures(page, 1)
    assert (page.text_content("#who"), page.locator("img").count()) == (name, 0)
    page.evaluate("""() => { window.changes = [];
      const note = () => changes.push([getComputedStyle(document.getElementById("stage")).opacity, performance.now()]);
      new MutationObserver(note).observe(document.body, { attributeFilter: ["data-state"] }); }""")
    page.click("figure[data-side='1']")
    assert len(pictures(page, 2)) == 2
    (hidden, since), (visible, until) = page.evaluate("changes")
    assert (hidden, visible) == ("0", "1")
    assert until - since >= 195

    assert page.locator("#anchors span").all_text_contents() == ["Bad", "Poor", "Fair", "Good", "Excellent"]
    for key in ["Enter", "ArrowRight", "ArrowRight", "Enter"]:  # an untouched slider cannot be sent
        page.keyboard.press(key)
    page.wait_for_selector("#done")
    (choice,), (rating,) = read_rows(server.export(tmp_path / "t.csv")), read_rows(tmp_path / "t_ratings.csv")
    assert (choice["observer"], choice["is_A_selected"], float(rating["rating"])) == (f"'{name}", "0", 52)
    assert facemap_core.study.scale(tmp_path / "t.csv", bootstrap=0).observers[0].name == name
