import shutil

import pytest
from playwright.sync_api import sync_playwright

from ensemble import limits
from ensemble.reports import render
from ensemble.reports.graph import layout
from ensemble.results import ChangedFile, ChangeSummary, Finding, Step
from tests.reports.samples import plan, review, text

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and fails the test if the page logs an error or asks for anything but itself."""
    complaints, pages = [], []

    def show(result, **options):
        (file := tmp_path / "report.html").write_text(render(result, "html"), encoding="utf-8")
        pages.append(page := browser.new_page(**options))
        page.on("console", complaints.append)
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: request.url == file.as_uri() or complaints.append(request))
        page.goto(file.as_uri())
        return page

    yield show
    for page in pages:
        page.close()
    assert complaints == []


def test_findings_sit_under_their_lines_and_members_speak_for_themselves(show):
    page = show(review(), java_script_enabled=False)
    assert "break" in page.locator(".row:has(+ #f1)").inner_text()
    assert "self.db.lock" in page.locator(".row.removed:has(+ #f2)").inner_text()
    page.locator("#row-f1 summary").nth(1).click()
    assert "As beta put it" in page.locator("#row-f1").inner_text()


def test_filters_and_keys(show):
    page = show(review())

    def visible():
        return page.locator(".finding:visible").count(), page.locator(".grid tbody tr:visible").count()

    page.keyboard.type("jjk")
    assert "Two refunds" in page.locator(":focus").inner_text()
    page.get_by_label("Member").select_option("gamma")
    assert visible() == (3, 3)
    page.get_by_label("Standing").select_option("confirmed")
    assert visible() == (2, 2)
    page.keyboard.type("/LOCK")
    assert visible() == (1, 1)


def test_a_link_in_the_grid_opens_a_folded_finding(show):
    page = show(review())
    page.locator("#row-f5 a").press("Enter")
    page.locator("#f5[open] > summary:focus").wait_for(timeout=5000)
    assert "only an amount" in page.locator("#f5").inner_text()


@pytest.mark.parametrize("make", [review, plan, text])
def test_the_page_fits_a_phone_and_follows_its_theme(show, make):
    page = show(make(task="x" * 300), viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    background = "getComputedStyle(document.body).backgroundColor"
    dark = page.evaluate(background)
    page.emulate_media(color_scheme="light")
    assert page.evaluate(background) != dark


def test_model_text_is_shown_as_text(show):
    markup = '"></h3><script>console.log(1)</script><img src=x.png> ![a](x.png)'
    finding = Finding(title=markup, detail=f"{markup}\n\n| a |\n|--:|\n| b |", file=markup, quote=markup)
    page = show(review(findings=[finding]))
    assert page.locator("#f1 h3").inner_text() == f"1. {markup}"
    assert page.locator("main :is(img, script)").count() == 0


def test_a_huge_change_is_cut_down_to_its_findings_and_says_so():
    size = limits.HTML_DIFF_LINES * 2
    patch = f"@@ -0,0 +1,{size} @@\n" + "".join(f"+code {number};\n" for number in range(1, size + 1))
    change = ChangeSummary(description="", files=[ChangedFile(path=name, patch=patch) for name in ("a.py", "b.py")])
    findings = [Finding(title="Inside", file="b.py", line=size - 20), Finding(title="Outside", file="c.py", line=1)]
    page = render(review(change=change, findings=findings), "html")
    assert page.count('class="row') < 30
    for phrase in (f"code {size - 20};", "only the lines around findings", "1 file not shown", 'id="f1"', 'id="f2"'):
        assert phrase in page


def test_the_step_graph_drops_implied_arrows_and_leads_long_ones_round_the_boxes():
    needs = {"a": ["d"], "b": ["a"], "c": ["a", "b"], "d": ["missing"], "e": ["c", "d"]}
    slots = layout([(label, Step(title=label, depends_on=after)) for label, after in needs.items()]).slots
    boxes = {slot.label: slot for slot in slots if slot.step}
    assert {label: box.column for label, box in boxes.items()} == {"a": 0, "b": 1, "c": 2, "d": 0, "e": 3}
    assert boxes["c"].inputs == [boxes["b"]]
    assert [slot.column for slot in slots if not slot.step] == [1, 2]
