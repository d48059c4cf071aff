import re

import pytest
from playwright.sync_api import expect

from tests.support import reports
from tests.support.reports import SHAPES, outputs, pair

pytestmark = pytest.mark.browser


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


def test_the_first_screen_has_the_plan_its_saving_and_its_risk_beside_today(tmp_path, open_report):
    page = open_report(reports.priced(tmp_path), viewport={"width": 1280, "height": 720})
    expect(page.locator(".headline")).to_have_text(re.compile("Replace old with new"))
    points = page.locator(".points dd")
    expect(points.nth(0)).to_contain_text("1,800")
    expect(points.nth(1)).to_contain_text("3")
    expect(page.get_by_role("row", name="USD a month")).to_have_text(re.compile(r"200.00\s*2,000.00"))
    for part in (*points.all(), page.locator(".today")):
        expect(part).to_be_in_viewport(ratio=1)
    assert not re.search(r"bound|interval|θ|Tango|Holm|\bpp\b", page.locator(".plan").inner_text())


def test_the_worst_label_leads_to_its_errors_and_back_undoes_each_filter(tmp_path, open_report):
    page = open_report(reports.many_labels(tmp_path))
    shown, count = page.locator("#rows .quote"), page.locator("output")
    expect(count).to_have_text("330 / 330")
    worst = page.locator("#labels tbody a").first
    expect(worst).to_have_text("label_7")
    worst.click()
    expect(count).to_have_text("30 / 330")
    expect(shown.first).to_be_in_viewport()
    page.get_by_role("button", name="Show more").click()
    assert {int(text.split()[1]) % 77 for text in shown.all_inner_texts()} == {7}
    expect(shown).to_have_count(30)

    page.get_by_label("Confidence", exact=True).select_option("0.9-1")
    expect(count).to_have_text("15 / 330")
    page.get_by_role("searchbox").press_sequentially("MESSAGE 161")
    expect(shown).to_have_text(["message 161"])
    page.reload()
    expect(shown).to_have_text(["message 161"])
    for earlier in (15, 30, 330):
        page.go_back()
        expect(count).to_have_text(f"{earlier} / 330")

    page.get_by_label("Model", exact=True).select_option(label="Only old is wrong")
    expect(count).to_have_text("148 / 330")
    page.get_by_role("searchbox").fill("label_1")
    expect(count).to_have_text("0 / 330")


def test_a_label_of_a_study_from_a_log_leads_to_its_disagreements(tmp_path, open_report):
    page = open_report(reports.from_log(tmp_path))
    for label in "cb":
        page.locator("#labels").get_by_role("link", name=label, exact=True).click()
        expect(page.get_by_label("Label", exact=True)).to_have_value(label)
        expect(page.locator("output")).to_have_text("100 / 100")


def test_a_sample_with_a_script_tag_is_shown_and_not_run(tmp_path, open_report):
    page = open_report(reports.hostile(tmp_path))
    page.get_by_role("searchbox").fill("<script>")
    expect(page.locator("#rows .quote").first).to_contain_text("<script>window.ran=1</script>")
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 2, 0]


def test_a_charts_values_can_be_read_exactly(tmp_path, open_report):
    page = open_report(pair(tmp_path, wrong=30))
    chart = page.locator("#cascade figure").first
    chart.get_by_text("Values").click()
    expect(chart.get_by_role("row", name="0.55")).to_contain_text("90.0%")


def test_a_wide_table_keeps_its_first_column_on_a_phone(tmp_path, open_report):
    page = open_report(reports.many_labels(tmp_path), viewport={"width": 360, "height": 740})
    box, first = page.locator("#labels .scroll").first, page.locator("#labels tbody th").first
    before = first.bounding_box()["x"]
    assert box.evaluate("box => { box.scrollLeft = 999; return box.scrollLeft; }") > 0
    assert first.bounding_box()["x"] == before


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("shape", ["full", "wide", "blocked", "corrected", "drifted", "hostile"])
def test_a_phone_never_scrolls_sideways(tmp_path, open_report, shape, language):
    page = open_report(SHAPES[shape](tmp_path), language, viewport={"width": 360, "height": 740})
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
