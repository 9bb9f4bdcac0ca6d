import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from facemap_core import compare
from facemap_core.sample.head import sample_head

MARKUP = "</script><img src=x onerror=document.title='ran'><!-- $data & é"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    head, dark = (sample_head(n, tone=n, texture_size=256) for n in (0, 1))
    marked = [replace(mesh, materials=(replace(mesh.materials[0], name=MARKUP),)) for mesh in head.meshes]
    return compare(head, {"dark": dark, MARKUP: marked}, tmp_path_factory.mktemp("report") / "report.html", size=128)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("install chromium to test the report in a browser")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, report):
    """The open report. It may raise no error and ask for no other file."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url == report.file.as_uri() or faults.append(request.url))
    page.goto(report.file.as_uri())
    yield page
    page.close()
    assert faults == []


def group(page, name):
    return page.get_by_role("radiogroup", name=name)


def brightness(page):
    return np.array(Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("L")).mean()


def test_dragging_the_slider_wipes_between_the_two(page):
    box, seen = page.locator("#stage").bounding_box(), []
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 3)
    page.mouse.down()
    for share in (0.02, 0.5, 0.98):
        page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 3)
        seen.append(brightness(page))
    assert seen[0] + 5 < seen[1] < seen[2] - 5


def test_every_choice_shows_its_own_picture(page):
    for name, count in (("Pose", 4), ("View", 6), ("Show", 6), ("Right", 2)):
        pictures = set()
        for radio in group(page, name).get_by_role("radio").all():
            radio.check()
            page.evaluate("Promise.all([...document.images].map((image) => image.decode()))")
            pictures.add(tuple(image.get_attribute("src") for image in page.locator("#stage img").all()))
        assert len(pictures) == count


def test_the_table_shows_the_measured_errors(page, report):
    group(page, "Over").get_by_label("Blink").check()
    cells = page.locator("#regions tr", has_text="cheeks").locator("td").all_text_contents()
    expected = report.document["others"][0]["poses"]["Blink"]["cheeks"]["colour"]
    assert [float(cell) for cell in cells] == [pytest.approx(expected, rel=0.01), 0]


def test_names_stay_text(page):
    assert page.locator("img").count() == 2
    assert page.title() == "Compared with source"
    assert page.locator("#files tbody tr").last.locator("th, td").all_text_contents()[::3] == [MARKUP, MARKUP]


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
