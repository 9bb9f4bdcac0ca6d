import csv
import shutil

import numpy as np
import pytest
from scipy.special import ndtr

import facemap_core
from facemap_core.sample.head import sample_head


@pytest.fixture(scope="session")
def small_head():
    return sample_head(0, texture_size=512, rigged=False)


@pytest.fixture(scope="session")
def anchors(small_head):
    return facemap_core.landmarks(small_head).document()["anchors"]


@pytest.fixture(scope="session")
def site_stimuli(small_head, anchors, tmp_path_factory):
    """One distortion at six levels and all 19 sites. Tests that serve it keep their answers elsewhere."""
    folder = tmp_path_factory.mktemp("sites")
    options = {"distortions": "noise", "sites": "all", "size": 256, "patch_files": False}
    facemap_core.stimuli(small_head, folder, anchors=anchors, **options)
    return folder


@pytest.fixture
def read_rows():
    return lambda path: list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture
def simulated_trials(tmp_path):
    """A trial file in which Thurstone observers compare conditions of known JOD. `contrary` ones prefer the worse."""

    def write(jod, observers=10, each=200, contrary=(), name="trials.csv", seed=0):
        random, names = np.random.default_rng(seed), list(jod)
        lines = ["observer,scene,condition_A,condition_B,is_A_selected"]
        for observer in range(observers):
            for trial in range(each):
                a, b = random.choice(names, 2, replace=False)
                chance = ndtr((jod[a] - jod[b]) / 1.4826 * (-1 if observer in contrary else 1))
                lines.append(f"{observer:03},scene{trial % 2},{a},{b},{int(random.random() < chance)}")
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("install Chromium to run the browser tests")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)
