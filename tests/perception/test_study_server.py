"""The questions, the database and the web application, without a browser."""

import json
import shutil
import socket
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

import facemap_core
from facemap_core.options.study import ServeOptions
from facemap_core.perception.answers import Answers
from facemap_core.perception.design import Answered, Design
from facemap_core.perception.manifest import Manifest
from facemap_core.perception.server import create_app

pytest.importorskip("waitress")


def session(folder, threshold, name="ann", **options):
    """The trials of a simulated observer who sees every level from `threshold` up, and none below."""
    design, history = Design(Manifest.read(folder), ServeOptions(ratings=0, **options)), []
    random = np.random.default_rng(0)
    while items := design.next(name, history):
        history.append(Answered(items, int(np.argmin([(i.level >= threshold) + random.random() for i in items]))))
    return [trial.items for trial in history]


@pytest.mark.parametrize("threshold", [2, 5])
def test_quest_settles_on_the_observers_threshold(site_stimuli, threshold):
    late = session(site_stimuli, threshold, trials=150)[90:]
    assert np.mean([max(item.level for item in items) for items in late]) == pytest.approx(threshold - 0.3, abs=0.8)


def test_sides_are_random_sites_are_balanced_and_a_seed_repeats(site_stimuli):
    trials = session(site_stimuli, 3, trials=240, method="random")
    assert {item.level for items in trials for item in items} == set(range(7))
    assert 28 < sum(items[0].part == "ref" for items in trials) < 52
    shown = Counter(item.part for items in trials for item in items)
    assert (shown.pop("ref"), len(shown)) == (80, 19)
    assert max(shown.values()) - min(shown.values()) <= 6
    assert trials[:9] == session(site_stimuli, 3, trials=9, method="random")
    assert trials[:9] != session(site_stimuli, 3, "bo", trials=9, method="random")


def test_patches_of_a_whole_head_take_the_nearest_site(small_head, anchors, tmp_path):
    facemap_core.stimuli(small_head, tmp_path, anchors=anchors, distortions="mip", levels=6, patch_files=False)
    patches = Manifest.read(tmp_path).heads["head"].patches
    shown = [item for items in session(tmp_path, 3, trials=60) for item in items if item.level]
    assert len({item.part for item in shown}) > 12
    assert all((i.x, i.y, i.part) in [(p.x, p.y, p.site) for p in patches[i.view]] for i in shown)


@pytest.fixture
def answers(tmp_path):
    return Answers(tmp_path / "answers.sqlite")


@pytest.fixture
def app(site_stimuli, answers):
    manifest = Manifest.read(site_stimuli)
    return create_app(manifest, Design(manifest, ServeOptions(trials=10, ratings=2)), answers)


def reply(client, trial, answer=0):
    return client.post(f"/trial/{trial['token']}", json={"answer": answer, "milliseconds": 5})


def test_observers_work_at_once(app, answers):
    def work(name):
        client = app.test_client()
        trial = client.post("/trial", json={"observer": name}).json
        while trial["kind"] != "done":
            trial = reply(client, trial).json

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, ["a", "b", "c", "d", "Zoë", " zoË "]))  # the last two are one person in two tabs
    assert list(Counter(trial.observer_key for trial in answers.answered()).values()) == [12] * 5


def test_an_answer_sent_twice_counts_once(app, answers):
    client = app.test_client()
    trial = client.post("/trial", json={"observer": "ann"}).json
    assert "noise" not in json.dumps(trial)
    assert reply(client, trial, 1).json == reply(client, trial, 0).json
    assert [stored.answer for stored in answers.answered()] == [1]


def test_bad_requests_store_nothing(app, answers):
    client = app.test_client()
    trial = client.post("/trial", json={"observer": "ann"}).json
    for name in ("", " ", "x" * 81, "a\0b", "\ud800", 7):
        assert client.post("/trial", json={"observer": name}).status_code == 400
    assert [reply(client, trial, answer).status_code for answer in (2, 0.5, "0", float("nan"))] == [400] * 4
    assert reply(client, {"token": "none"}).status_code == 404
    assert client.post("/trial", data={"observer": "a form"}).status_code == 415
    assert client.get(f"/trial/{trial['token']}/2/image.png").status_code == 404
    assert client.get("/", headers={"Host": "study.invalid"}).status_code == 400  # the test client opens no socket
    assert answers.answered() == []


def test_a_manifest_cannot_name_a_file_outside_its_folder(cli, site_stimuli, tmp_path):
    folder = shutil.copytree(site_stimuli, tmp_path / "copy")
    shutil.copy(folder / "head/reference_front.png", tmp_path / "private.png")
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace("head/reference_front.png", "../private.png"))
    assert cli("study", "serve", folder, "--port", 0).refused("does not hold ../private.png")


def test_what_cannot_be_served_or_exported(cli, site_stimuli, answers, app, tmp_path):
    serve = "study", "serve", site_stimuli, "--database", answers.path
    assert cli("study", "serve", tmp_path).refused("manifest.json", "`stimuli`")
    assert cli("study", "export", tmp_path, "-o", tmp_path / "t.csv").refused("no answers")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert cli(*serve, "--port", taken.getsockname()[1]).refused("cannot listen", "--port")

    answers.keep_settings({"zoom": 2})
    reply(app.test_client(), app.test_client().post("/trial", json={"observer": "ann"}).json)
    assert cli(*serve, "--port", 0, "--zoom", 3).refused("--zoom 2", "--database")
    with closing(sqlite3.connect(answers.path)) as database:
        database.execute("PRAGMA user_version = 2")
    assert cli(*serve, "--port", 0).refused("format version")


def test_the_default_is_loopback(site_stimuli, answers):
    def stop(address):
        raise KeyboardInterrupt(address)

    with pytest.raises(KeyboardInterrupt, match=r"http://127\.0\.0\.1:\d+/"):
        facemap_core.study.serve(site_stimuli, database=answers.path, port=0, ready=stop)
