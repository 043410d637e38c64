"""Opens a page in headless Chromium, as its reader would."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
BLANK_CHARTS = """[...document.querySelectorAll(".chart")]
    .filter(chart => !chart.querySelector(".scatterlayer path, .barlayer path, image, td"))
    .map(chart => chart.ariaLabel)"""
CUT_OFF = """[...document.querySelectorAll("table, .main-svg")]
    .filter(x => x.getBoundingClientRect().right > x.closest("figure").getBoundingClientRect().right + 2)
    .map(x => x.closest("figure").querySelector("h3").textContent)"""  # noqa: E501
DEAD_LINKS = """[...document.querySelectorAll("nav a")]
    .filter(link => !document.querySelector(link.hash)).map(link => link.hash)"""


class Seen(NamedTuple):
    charts: int
    text: str  # all that is shown, the charts' labels included


@contextmanager
def opened(path, width=1280, **options):
    """Playwright's page, drawn. On leaving, asserts that it made no error, alert or request."""
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not installed")
    address, faults = Path(path).resolve().as_uri(), []
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True, **options)
        page.set_default_timeout(120_000)
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: faults.extend(outside(request.url, address)))
        page.goto(address)
        assert faults == []
        wait_until_drawn(page)
        yield page
        browser.close()
    assert faults == []


def wait_until_drawn(page):
    """Two frames pass first, in which the page hears of a new size or theme."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    page.wait_for_selector("body[data-drawn]")


def check_layout(page):
    """Asserts that every chart is drawn, with no stray NaN, and that nothing is cut off."""
    assert page.evaluate(BLANK_CHARTS) == []
    assert page.evaluate(CUT_OFF) == []
    assert page.evaluate(DEAD_LINKS) == []
    assert page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0
    text = page.inner_text("main")
    words = {word.strip("+-(),.") for word in text.lower().split()}
    assert not {"nan", "nan%", "inf", "undefined"} & words
    return Seen(page.locator(".chart").count(), text)


def check_page(path, width=1280):
    with opened(path, width) as page:
        return check_layout(page)


def outside(url, address):
    return [] if url == address or url.startswith(("data:", "blob:")) else [url]
