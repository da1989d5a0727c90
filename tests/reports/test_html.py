import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from ensemble import limits
from ensemble.reports import render
from ensemble.reports.graph import layout
from ensemble.results import ChangedFile, ChangeSummary, Finding, Step, TextResult
from tests.reports.samples import later_review, plan, review, text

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

    def show(result, fragment="", **options):
        (file := tmp_path / "report.html").write_text(render(result, "html"), encoding="utf-8")
        pages.append(page := browser.new_page(**options))
        page.on("console", complaints.append)
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: request.url.startswith(tmp_path.as_uri()) or complaints.append(request))
        page.goto(file.as_uri() + fragment)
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

    page.keyboard.type("jjjk")
    assert "Two refunds" in page.locator(":focus").inner_text()
    page.get_by_label("Member").select_option("gamma")
    assert visible() == (3, 3)
    page.get_by_label("Standing").select_option("confirmed")
    assert visible() == (2, 2)
    page.keyboard.type("/LOCK")
    assert visible() == (1, 1)


def shown(page):
    return page.locator(".grid tbody tr:visible").count()


def test_escape_and_the_button_lift_the_filters(show):
    page = show(review())
    page.keyboard.type("/no such thing")
    expect(page.get_by_text("No finding matches")).to_be_visible()
    page.keyboard.press("Escape")
    assert (page.get_by_label("Search findings").input_value(), shown(page)) == ("", 5)
    expect(page.get_by_text("No finding matches")).to_be_hidden()
    page.get_by_label("State").select_option("blocking")
    assert shown(page) == 2
    page.get_by_role("button", name="Clear filters").click()
    assert shown(page) == 5


def test_the_search_skips_confidence_and_labels(show):
    page = show(review())
    for query, matches in {"high": 2, "ruling": 1, "raised": 0, "gamma": 3, "as beta put it": 2}.items():
        page.get_by_label("Search findings").fill(query)
        assert shown(page) == matches, query


def test_back_restores_the_filters(show, tmp_path):
    page = show(review())
    page.get_by_label("Member").select_option("gamma")
    page.get_by_label("Search findings").fill("lock")
    matches = shown(page)
    (other := tmp_path / "other.html").write_text("Another page")
    page.goto(other.as_uri())
    page.go_back()
    expect(page.locator("output")).to_have_text(f"{matches} of 5 shown")
    assert page.get_by_label("Search findings").input_value() == "lock"
    page.evaluate("location.hash = 'f5'")  # a link to a finding that the filters hide
    expect(page.locator("#f5")).to_be_visible()
    page.go_back()
    expect(page.locator("output")).to_have_text(f"{matches} of 5 shown")
    assert matches < 3


def test_keys_go_on_from_a_link_in_the_grids_order_and_the_address_follows(show):
    page = show(later_review(), "#f2")
    for key, fragment in [("k", "#f7"), ("k", "#f7"), ("j", "#f2"), ("j", "#f3"), ("j", "#f4")]:
        page.keyboard.press(key)
        assert page.evaluate("location.hash") == fragment
        expect(page.locator(f"{fragment}[open] > summary")).to_be_focused()


@pytest.mark.parametrize("in_group", [False, True])
def test_a_cards_own_link_arrives_unfolded(show, in_group):
    result = TextResult(runs=[plan(), review()]) if in_group else review()
    link = show(result).locator("[id$=f4] .permalink").get_attribute("href")
    expect(show(result, link).locator(link).get_by_text("It is never read.")).to_be_in_viewport()


def test_copy_buttons_copy_the_fix_and_the_code(show):
    page = show(result := review(), permissions=["clipboard-read", "clipboard-write"])
    for card, expected in {"#f1": result.findings[0].fix, "#f3": result.findings[2].suggestion}.items():
        (button := page.locator(f"{card} .copy")).click()
        expect(button).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == expected


def wide_plan():
    steps = [Step(id=str(number), title="A step", depends_on=[str(number // 6)]) for number in range(12)]
    return plan(steps=steps)


@pytest.mark.parametrize("make", [later_review, wide_plan, text])
def test_print_unfolds_everything_and_cuts_nothing_off(show, make):
    page = show(make(), viewport={"width": 680, "height": 960})  # A4 within its margins
    page.emulate_media(media="print")
    folded = "details > :not(summary)"
    assert page.locator(f"{folded}:visible").count() == page.locator(folded).count()
    too_wide = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.className)"
    assert page.locator("html, .card").evaluate_all(too_wide) == []


def test_long_context_is_folded_and_a_skipped_file_is_not_shown_as_empty(show):
    patch = "@@ -1,800 +1,928 @@\n" + (" context\n" * 25 + "+added\n" * 4) * 32
    files = [ChangedFile(path=name, added=128, patch=patch) for name in ("a.py", "b.py")]
    change = ChangeSummary(description="", files=[*files, ChangedFile(path="uv.lock")])
    page = show(review(change=change, findings=[Finding(title="Here", file="a.py", line=433)]))
    assert page.evaluate("document.documentElement.scrollHeight") < 2_000
    assert page.locator(".row.quoted").is_visible()
    assert page.locator(".file", has_text="uv.lock").count() == 0
    page.locator(".fold > summary").first.click()
    assert page.locator(".row:visible").count() > 400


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
    assert {label: box.row for label, box in boxes.items()} == {"a": 0, "b": 1, "c": 2, "d": 0, "e": 3}
    assert boxes["c"].inputs == [boxes["b"]]
    assert [slot.row for slot in slots if not slot.step] == [1, 2]
