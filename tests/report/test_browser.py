import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import reports
from tests.support.reports import SHAPES, outputs, pair

pytestmark = pytest.mark.browser

QUIET = "--disable-background-networking --disable-component-update --disable-sync --no-first-run --disable-quic"


@pytest.fixture(scope="module")
def browser():
    found = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    assert found, "put chromium on PATH, or set CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=QUIET.split())


@pytest.fixture
def open_report(browser):
    """Fails the test if the page loads anything else, or the browser has any complaint about it."""
    pages, trouble = [], []

    def start(folder, language="en", **options):
        outputs(folder, language)
        address = (folder.path / "report.html").as_uri()
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("console", trouble.append)
        page.on("pageerror", trouble.append)
        page.on("request", lambda request: request.url == address or trouble.append(request))
        page.goto(address)
        return page

    yield start
    for page in pages:
        page.close()
    assert trouble == []


def test_the_filter_narrows_the_errors_by_text_cause_and_stratum(tmp_path, open_report):
    page = open_report(pair(tmp_path, wrong=30, study={"report": {"causes": {"Colloquial": ["slang"]}}}))
    shown, count = page.locator("[data-item]:visible"), page.locator("output")
    expect(shown).to_have_count(10)
    page.get_by_role("button", name="Show more").click()
    expect(shown).to_have_count(30)

    page.get_by_label("Any cause").select_option(label="Colloquial")
    expect(count).to_have_text("15")
    page.get_by_label("Any stratum").select_option(label="x")
    expect(shown.locator(".quote")).to_have_text([f"message {n}" for n in (3, 9, 15, 21, 27)])
    page.get_by_role("searchbox").fill("MAIN/S21")
    expect(shown.locator(".quote")).to_have_text(["message 21"])
    page.get_by_role("searchbox").fill("no such text")
    expect(count).to_have_text("0")


def test_a_sample_with_a_script_tag_is_shown_and_not_run(tmp_path, open_report):
    page = open_report(reports.hostile(tmp_path))
    page.get_by_role("searchbox").fill("<script>")
    expect(page.locator("[data-item]:visible .quote").first).to_contain_text("<script>window.ran=1</script>")
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 1, 0]


def test_without_scripts_every_error_is_still_listed(tmp_path, open_report):
    page = open_report(pair(tmp_path, wrong=30), java_script_enabled=False)
    assert page.locator("[data-item]:visible").count() == 30


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("shape", ["full", "wide", "blocked", "corrected", "drifted", "hostile"])
def test_a_phone_never_scrolls_sideways(tmp_path, open_report, shape, language):
    page = open_report(SHAPES[shape](tmp_path), language, viewport={"width": 360, "height": 740})
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
