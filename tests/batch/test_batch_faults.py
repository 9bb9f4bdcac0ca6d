"""Workers and drivers that die, here and on a real Dask scheduler with two workers on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

import pytest

import facemap_core
from facemap_core import InputError, batch
from facemap_core.batching.results import STATE

psutil = pytest.importorskip("psutil")
distributed = pytest.importorskip("distributed")

NAMES = [f"head{number}.glb" for number in range(6)]
LODS = "task = 'decimate'\ntriangles = [3000, 1500]"


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def start():
    started = []

    def module(*arguments):
        command = [sys.executable, "-m", *map(str, arguments)]
        started.append(psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        return started[-1]

    yield module
    for process in started:
        process.kill() if is_alive(process) else None
        process.communicate()


@pytest.fixture
def scheduler(start, tmp_path):
    """Its address, and its process."""
    file = tmp_path / "scheduler.json"
    local = ("--host", "127.0.0.1", "--port", 0, "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
    process = start("distributed.cli.dask_scheduler", *local, "--scheduler-file", file)
    wait_for(lambda: file.is_file() and file.read_text().endswith("}"))
    return json.loads(file.read_text())["address"], process


@pytest.fixture
def workers(start, scheduler, tmp_path):
    local = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard", "--no-nanny")
    flags = (*local, "--nthreads", 1, "--local-directory", tmp_path / "dask")
    processes = [start("distributed.cli.dask_worker", scheduler[0], *flags) for _ in range(2)]
    with distributed.Client(scheduler[0], set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
    return processes


@pytest.fixture
def job(write_heads, write_job):
    write_heads(*NAMES)
    return write_job([LODS])


def outputs(job):
    files = (path for path in (job.parent / "out" / "decimate").rglob("*") if path.is_file())
    return {path.name: path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def unharmed():
    return {}


@pytest.fixture
def expected(job, unharmed):
    """What the same heads give with no batch at all."""
    for name in [] if unharmed else NAMES:
        for lod in facemap_core.decimate(job.parent / "heads" / name, job.parent / name, triangles=[3000, 1500]):
            unharmed[lod.file.name] = lod.file.read_bytes()
    return unharmed


def under_way(job):
    """Some asset is finished, and another is being worked on."""
    return outputs(job) and any(path.is_dir() for path in (job.parent / "out" / STATE).iterdir())


def assert_all_done(driver, job, expected):
    counts = json.loads(driver.communicate(timeout=300)[0])["counts"]
    assert driver.returncode == 0 and counts["done"] + counts["skipped"] == len(NAMES)
    assert outputs(job) == expected
    assert not any(path.is_dir() for path in (job.parent / "out" / STATE).iterdir())
    return counts


def test_a_dask_worker_killed_mid_run_loses_nothing(start, scheduler, workers, job, expected):
    driver = start("facemap_core", "batch", job, "--json", "--scheduler", scheduler[0])
    wait_for(lambda: under_way(job) and all(worker.children() for worker in workers))
    children = workers[0].children()
    workers[0].kill()
    assert len(outputs(job)) < len(expected)
    assert_all_done(driver, job, expected)
    assert not any(map(is_alive, children))


@pytest.mark.parametrize("place", ["cluster", "local"])
def test_a_killed_driver_leaves_whole_files_and_the_next_does_the_rest(request, start, job, expected, place):
    flags = ["--workers", 2]
    if place == "cluster":
        request.getfixturevalue("workers")
        flags = ["--scheduler", job.parent / "scheduler.json"]
    driver = start("facemap_core", "batch", job, "--json", *flags)
    wait_for(lambda: under_way(job) and list((job.parent / "out" / STATE).glob("*.decimate.json")))
    children = driver.children()
    driver.kill()
    wait_for(lambda: not any(map(is_alive, children)))
    left = outputs(job)
    assert left.items() < expected.items() and not (job.parent / "out/summary.json").exists()
    counts = assert_all_done(start("facemap_core", "batch", job, "--json", *flags), job, expected)
    assert counts["skipped"] and counts["done"]


def test_a_local_worker_killed_mid_run_is_replaced(start, job, expected):
    driver = start("facemap_core", "batch", job, "--json", "--workers", 2)
    wait_for(lambda: under_way(job))
    driver.children()[0].kill()
    assert_all_done(driver, job, expected)


def test_two_drivers_at_once_do_each_asset_once(start, job, expected):
    drivers = [start("facemap_core", "batch", job, "--json", "--workers", 1) for _ in range(2)]
    assert sum(json.loads(driver.communicate(timeout=300)[0])["counts"]["done"] for driver in drivers) == len(NAMES)
    assert outputs(job) == expected


@pytest.fixture
def stuck_job(write_heads, write_job, tmp_path):
    """Its first asset waits for ever, at an anchors file that is a pipe."""
    if not hasattr(os, "mkfifo"):
        pytest.skip("needs named pipes")
    write_heads("a.glb")
    os.mkfifo(tmp_path / "pipe")
    return write_job([LODS + "\nanchors = 'pipe'", "task = 'splats'"])


def test_an_asset_that_hangs_is_given_up(stuck_job):
    before = set(psutil.Process().children())
    (asset,) = batch(stuck_job, timeout=2).failures
    assert [step.status for step in asset.steps] == ["failed", "not run"] and "--timeout" in asset.errors[0]
    assert set(psutil.Process().children()) <= before


def test_an_asset_that_keeps_killing_its_worker_fails_alone(stuck_job):
    before = set(psutil.Process().children())

    def kill_workers(stage, done):
        for child in set(psutil.Process().children()) - before:
            with suppress(psutil.NoSuchProcess):
                child.kill()

    assert "died twice" in batch(stuck_job, progress=kill_workers).failures[0].errors[0]


def test_stopping_a_batch_stops_its_workers(start, stuck_job):
    driver = start("facemap_core", "batch", stuck_job)
    children = wait_for(driver.children)
    driver.terminate()
    assert driver.wait(60) == 143 and not any(map(is_alive, children))


def test_a_cluster_without_workers_is_given_up(scheduler, stuck_job):
    with pytest.raises(InputError, match="no workers"):
        batch(stuck_job, scheduler=scheduler[0], wait=1)


def test_a_scheduler_that_dies_is_reported(scheduler, stuck_job):
    with pytest.raises(InputError, match="was lost"):
        batch(stuck_job, scheduler=scheduler[0], progress=lambda *_: is_alive(scheduler[1]) and scheduler[1].kill())


def test_an_address_where_no_scheduler_answers(cli, stuck_job, monkeypatch):
    monkeypatch.setattr("facemap_core.batching.backends._CONNECT_SECONDS", 0.5)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert cli("batch", stuck_job, "--scheduler", address).refused("no Dask scheduler answers", address)
    assert cli("batch", stuck_job, "--scheduler", stuck_job.parent / "none.json").refused("no such scheduler file")
