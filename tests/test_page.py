"""The page, sent alone and opened in a real browser."""

import shutil
from dataclasses import replace

import pytest
from test_report_records import CAVEAT, case, full_record, record

from claimbench.measures import Verdict
from claimbench.reporting import lookups
from claimbench.reporting.report import write_report
from claimbench.results.compare import compare
from claimbench.results.record import Record

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")]

HOSTILE = "</script><img src=x onerror=alert(1)>"
RECORD = full_record(("bert", HOSTILE), ("templ-pas", "templ-neg"), layers=(1, 2, 10))
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 640}


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return write_report(RECORD, tmp_path_factory.mktemp("report")).parent


@pytest.fixture
def opened(browser, report, tmp_path):
    page, surprises = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: surprises.append(error))
    page.on("request", lambda request: request.url.endswith("alone.html") or surprises.append(request.url))

    def open_(folder=report, size=DESKTOP):
        page.set_viewport_size(size)
        page.goto(shutil.copy(folder / "index.html", tmp_path / "alone.html").as_uri())
        return page

    yield open_
    page.close()
    assert not [each for each in surprises if not str(each).startswith(("data:", "blob:"))]


def is_on_screen(locator):
    box, size = locator.bounding_box(), locator.page.viewport_size
    box = {name: round(each) for name, each in box.items()}  # a browser scrolls by whole pixels
    return box["y"] >= 0 and box["y"] + box["height"] <= size["height"] and box["x"] + box["width"] <= size["width"]


def column(page, name):
    at = [text.strip() for text in page.locator(".cases th:visible").all_inner_texts()].index(name)
    return page.locator(f".case td:nth-child({at + 1})").all_inner_texts()


def test_every_answer_and_caveat_is_on_the_first_screen(opened):
    page = opened()
    answers = page.locator(".answer").all()
    claims = [finding for finding in RECORD.findings if finding.claim != "erased-fresh"]
    assert len(answers) == len(claims) and all(map(is_on_screen, answers))
    assert is_on_screen(page.locator(".caveat", has_text=CAVEAT))


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_cases_are_filtered_and_sorted_by_keyboard(opened, size):
    page = opened(size=size)
    page.locator(".answer[data-claim=separable]").first.press("Enter")
    assert page.locator("#shown").inner_text().startswith("18 of 18 cases") and is_on_screen(page.locator("#shown"))
    assert page.locator("select[name=model] :checked").inner_text() == HOSTILE
    page.locator("select[name=role]").press("v")
    page.get_by_role("button", name="layer").press("Enter")
    assert column(page, "layer") == ["1", "1", "2", "2", "10", "10"]
    for _ in range(2):
        page.get_by_role("button", name="value").press("Space")
    expected = [c for c in RECORD.cases if c.key[:2] == ("separable", HOSTILE) and c.key.role == "verb"]
    values = sorted((each.values["accuracy"] for each in expected), key=lambda value: -value.value)
    assert column(page, "value") == [f"accuracy {value}" for value in values]

    page.get_by_role("button", name="Clear").press("Enter")
    page.get_by_role("button", name="Show more").press("Enter")
    assert page.locator(".case").count() == len(RECORD.cases)
    for name, label in (("verdict", "fails"), ("data set", "templ-neg"), ("layer", "10")):
        page.locator(f"select[name='{name}']").select_option(label=label)
    failing = [c for c in RECORD.cases if (c.verdict, c.key.dataset, c.key.layer) == ("fails", "templ-neg", 10)]
    assert page.locator(".case").count() == len(failing) > 0
    page.locator("#to-top").press("Enter")
    assert is_on_screen(page.locator("h1"))


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_nothing_is_wider_than_the_screen_and_headings_stay_in_view(opened, size):
    page = opened(size=size)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for box in (page.locator("#cases .scroll"), page.get_by_role("region", name="Mean Euclidean distances")):
        box.evaluate("box => { box.scrollIntoView(); box.scrollTop = 300 }")
        assert box.evaluate("box => box.scrollTop") > 100 and is_on_screen(box.locator("thead th").first)


def test_every_table_and_figure_downloads_as_the_file_beside_the_page(opened, report):
    page = opened()
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    offered = page.locator("[data-file], [data-image]").evaluate_all(
        "all => all.map(b => b.dataset.file ?? b.dataset.image)"
    )
    files = {path.name: path for pattern in ("tables/*.csv", "figures/*.png") for path in report.glob(pattern)}
    assert files.keys() <= set(offered)
    files["table-1.tex"] = report / "tables" / "table-1.tex"
    for name in ("claim-separable.csv", "table-1.tex", "accuracy-templ-pas.png"):
        with page.expect_download() as download:
            page.locator(f"[data-file='{name}'], [data-image='{name}']").press("Enter")
        assert (download.value.suggested_filename, download.value.path().read_bytes()) == (
            name,
            files[name].read_bytes(),
        )


def test_terms_and_examples(opened):
    terms = opened().locator("#key").inner_text()
    assert all(term in terms for term in ("INLP", "It-2", "AMI", "removed", "templ-pas", "sick-neg", "did not"))


def test_errors_and_an_interruption_are_said_first_and_lead_to_their_reason(opened, tmp_path):
    errors = [case(layer=n, verdict=Verdict.ERROR, reason="the disk is full") for n in range(3)]
    unreached = case(layer=9, dataset="sick-pas", verdict=Verdict.NOT_RUN, reason="the run ended before this case")
    page = opened(write_report(record(*errors, unreached, complete=False), tmp_path / "out").parent, PHONE)
    alerts = page.get_by_role("alert").all()
    assert all(map(is_on_screen, alerts)) and alerts[0].inner_text() == lookups.INCOMPLETE
    assert "sick-pas" in alerts[2].inner_text() and alerts[3].inner_text() == "No claim was judged."
    page.locator(".case a").first.press("Enter")
    assert is_on_screen(page.get_by_text("the disk is full"))


def test_a_red_gate_comes_first(opened, tmp_path):
    old = record(case(accuracy=0.9), case(layer=2, accuracy=0.9))
    new = Record(old.run, (old.cases[0], replace(case(layer=2, accuracy=0.5), verdict=Verdict.FAILS)))
    page = opened(write_report(new, tmp_path / "out", compare(old, new)).parent)
    assert page.get_by_role("alert").first.inner_text().startswith("The gate fails: 1 regression")


def test_beside_another_model_a_value_opens_its_evidence(opened):
    cell = opened().locator("td").filter(has_text="wanted at least 0.7").first
    assert "wanted" not in cell.inner_text()
    cell.locator("summary").click()
    assert "wanted at least 0.7" in cell.inner_text() and "templ-pas: verb" in cell.inner_text()
