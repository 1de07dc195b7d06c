"""Headless Chromium, for the page's tests."""

import csv
import io
import shutil

import pytest
from playwright.sync_api import sync_playwright

import pyquantbio as pqb

FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip


class Reader:
    """A page, with what a reader sees on it. Anything else is the page's own."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    @property
    def genes(self):
        return self.texts("[data-gene] .name button")

    def column(self, title):
        return self.texts(f"[data-gene] td:nth-child({self.texts('#table th').index(title) + 1})")

    @property
    def figures(self):
        return self.texts("figcaption strong")

    @property
    def points(self):
        """The chosen gene's values, by sample or group."""
        pairs = (text.rpartition(": ") for text in self.texts("#gene .sample title"))
        return {name: float(value) for name, _, value in pairs}

    def download(self):
        with self.page.expect_download() as started:
            self.page.click("#download")
        return list(
            csv.DictReader(io.StringIO(started.value.path().read_bytes().decode("utf-8-sig"), newline=""))
        )


@pytest.fixture(scope="module")
def browser():
    assert shutil.which("chromium"), "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


@pytest.fixture
def opened(browser, tmp_path):
    """Open a report, or write one first. It must raise no error, and ask for no other file."""
    events, pages = [], []

    def open_page(result, samples=None, **options):
        path = result if hasattr(result, "as_uri") else tmp_path / "report.html"
        if path is not result:
            pqb.report.write(result, path, samples=samples)
        pages.append(page := browser.new_page(offline=True, **options))
        own = ("data:", "blob:", path.as_uri())
        page.on("request", lambda request: request.url.startswith(own) or events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error))
        page.goto(path.as_uri())
        if options.get("java_script_enabled", True):
            page.wait_for_selector("[data-gene]")
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return Reader(page)

    yield open_page
    for page in pages:
        page.close()
    assert not events
