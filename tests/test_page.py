"""The page, sent alone and opened in a real browser."""

import csv
import re
import shutil
from dataclasses import replace

import pytest
from test_report_records import CAVEAT, case, full_record, record

from claimbench.measures import Check, Items, Verdict
from claimbench.reporting import lookups
from claimbench.reporting.answers import answers as answered
from claimbench.reporting.report import write_report
from claimbench.results.compare import compare
from claimbench.results.model_differences import between, choose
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
    return write_report(RECORD, tmp_path_factory.mktemp("report"), all_figures=True).parent


@pytest.fixture
def opened(browser, report, tmp_path):
    page, surprises = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: surprises.append(error))
    page.on("request", lambda request: "alone.html" in request.url or surprises.append(request.url))

    def open_(folder=report, size=DESKTOP, view=""):
        page.set_viewport_size(size)
        page.goto("about:blank")
        page.goto(shutil.copy(folder / "index.html", tmp_path / "alone.html").as_uri() + view)
        page.wait_for_selector("body[data-ready]")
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


def choose_in(page, **choices):
    for name, label in choices.items():
        page.locator(f"select[name='{name.replace('_', ' ')}']").select_option(label=label)


def test_every_answer_and_caveat_is_on_the_first_screen(opened):
    page = opened()
    answers = page.locator(".answer:visible").all()
    claims = [each.finding for each in answered(RECORD) if each.comes_first]
    assert {each.claim for each in claims} == {each.claim for each in RECORD.findings} - {"erased-fresh"}
    assert len(answers) == len(claims) and all(map(is_on_screen, answers))
    assert page.locator(".answer").count() == len(RECORD.findings), "controls and further data are one click away"
    assert is_on_screen(page.locator(".caveat", has_text=CAVEAT))


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_cases_are_filtered_and_sorted_by_keyboard(opened, size):
    page = opened(size=size)
    page.locator("tr:has([title=separable]) .answer").first.press("Enter")
    page.get_by_role("link", name="List all cases of separable").press("Enter")
    assert page.locator("#shown").inner_text().startswith("18 of 18 cases") and is_on_screen(page.locator("#shown"))
    assert page.locator("#cases select[name=model] :checked").inner_text() == HOSTILE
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
    sideways = "all => all.filter(box => box.scrollWidth > box.clientWidth + 1).length"
    assert size is DESKTOP or page.locator(".scroll").evaluate_all(sideways) == 0
    for box in (page.locator("#cases .scroll"), page.get_by_role("region", name="Mean Euclidean distances"))[
        : 1 if size is PHONE else 2
    ]:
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
    page.get_by_role("link", name="why", exact=True).first.press("Enter")
    assert is_on_screen(page.locator(".why", has_text="the disk is full"))


def test_a_red_gate_comes_first(opened, tmp_path):
    old = record(case(accuracy=0.9), case(layer=2, accuracy=0.9))
    new = Record(old.run, (old.cases[0], replace(case(layer=2, accuracy=0.5), verdict=Verdict.FAILS)))
    page = opened(write_report(new, tmp_path / "out", compare(old, new)).parent)
    assert page.get_by_role("alert").first.inner_text() == "The gate fails."
    assert "accuracy 0.900 -> 0.500" in (row := page.locator("#gate tbody tr").first).inner_text() and is_on_screen(row)


def test_a_cell_opens_its_evidence_with_the_deciding_cases_and_a_new_tab_shows_the_same(opened):
    page = opened()
    cell, dialog = page.locator("tr:has([title=erased]) .answer").first, page.locator("dialog")
    cell.click()
    evidence, found = dialog.inner_text(), RECORD.finding("erased", HOSTILE)
    assert all(sentence in evidence for sentence in found.sentences) and "templ-pas: verb" in evidence
    assert dialog.locator(".opens").count() == len(found.cases) < len(found.every_case)
    control = dialog.locator("tr", has_text="erased-fresh").locator("a")
    links = [cell.get_attribute("href"), control.get_attribute("href")]
    control.press("Enter")
    shown = [evidence, dialog.inner_text()]
    page.go_back()
    assert dialog.inner_text() == evidence and control.evaluate("link => link == document.activeElement")
    assert [opened(view=link).locator("dialog").inner_text() for link in links] == shown and shown[0] != shown[1]


def test_back_returns_the_focus_to_the_link_that_was_followed(opened):
    page = opened()
    (cell := page.locator(".answer").nth(3)).press("Enter")
    (link := page.get_by_role("link", name="List all cases")).press("Enter")
    for focused in (link, cell):
        page.go_back()
        assert focused.evaluate("link => link == document.activeElement") and is_on_screen(focused)


def test_a_figure_follows_the_chosen_measure_models_and_role(opened):
    page = opened()
    choose_in(page, plot_claim="transfer-role", plot_measure="after", plot_data_set="templ-neg", plot_role="object")
    assert page.evaluate("plot.series.length") == 3
    page.get_by_role("checkbox", name="bert").uncheck()
    variant = page.locator("select[name='plot variant']").input_value()
    own = [
        c
        for c in RECORD.cases
        if c.key._replace(layer=0) == ("transfer-role", HOSTILE, "templ-neg", "object", 0, variant)
    ]
    expected = [[1, 2, 10], [round(each.values["after"].value, 3) for each in own]]
    assert page.evaluate("plot.data") == expected and HOSTILE in page.locator("#plot .u-legend").inner_text()
    painted = (
        "plot.ctx.getImageData(0, 0, 800, 300).data.some((v, at, all) => !(at % 4) && v == 47 && all[at + 2] == 214)"
    )
    page.wait_for_function(painted, timeout=2000)
    assert opened(view="#" + page.url.partition("#")[2]).evaluate("plot.data") == expected


def test_a_filtered_list_survives_a_reload_going_back_and_a_link(opened):
    def seen():
        return page.locator("#shown").inner_text(), page.locator(".case").all_inner_texts()

    page = opened()
    whole = seen()
    choose_in(page, claim="erased", model=HOSTILE)
    page.get_by_role("button", name="value").click()
    chosen, link = seen(), "#" + page.url.partition("#")[2]
    assert chosen[0] == "18 of 18 cases, by value, ascending." and chosen != whole
    page.reload()
    page.wait_for_selector("body[data-ready]")
    assert seen() == chosen
    page.get_by_role("link", name="Terms").click()
    choose_in(page, role="verb")
    assert seen() != chosen
    page.go_back()
    assert seen() == chosen and page.locator("select[name=role]").input_value() == ""
    page = opened(view=link)
    assert seen() == chosen and is_on_screen(page.locator("#shown"))


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_the_list_keeps_its_place_on_return_and_a_new_list_starts_at_its_top(opened, size):
    page = opened(size=size)
    page.get_by_role("button", name="layer").click()
    box, link, dialog = page.locator("#cases .scroll"), page.locator(".opens").nth(60), page.locator("dialog")
    link.focus()
    place = box.evaluate("box => [box.scrollTop, scrollY]")
    for leave in (page.go_back, lambda: page.keyboard.press("Escape"), dialog.get_by_role("button").click):
        link.press("Enter")
        assert re.search(r"case=([\w-]+)", link.get_attribute("href"))[1] in dialog.locator("h2").inner_text()
        leave()
        dialog.wait_for(state="hidden")
        assert box.evaluate("box => [box.scrollTop, scrollY]") == place and place[0] > 500
        assert link.evaluate("link => link == document.activeElement") and is_on_screen(link)
    choose_in(page, model="bert")
    assert box.evaluate("box => box.scrollTop") == 0 and page.locator("#shown").inner_text().endswith("then the worst.")


def test_the_filtered_list_downloads_as_csv(opened, tmp_path):
    cases = [case(model=model, layer=n, accuracy=n / 200 - 0.1) for model in ('=a,"b"', "other") for n in range(150)]
    page = opened(write_report(record(*cases), tmp_path / "out").parent)
    choose_in(page, model='=a,"b"')
    page.get_by_role("button", name="layer").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download this list").click()
    rows = csv.DictReader(download.value.path().read_text(encoding="utf-8").splitlines())
    assert [(row["model"], int(row["layer"]), float(row["accuracy"]), float(row["accuracy high"])) for row in rows] == [
        ('\'=a,"b"', n, round(n / 200 - 0.1, 3), round(n / 200 - 0.08, 3)) for n in range(150)
    ]


@pytest.mark.parametrize("models", [2, 6])
def test_what_was_not_run_is_near_the_top_with_its_command_and_no_cell_is_blank(opened, tmp_path, models):
    names = [f"model-{number}" for number in range(models)]
    cases = [case(model=name, accuracy=0.9) for name in names] + [case("erased", "model-1", accuracy=0.5)]
    cases += [case("closer", "model-0", verdict=Verdict.NOT_RUN, reason="the data was not found")]
    cases += [case("erased", "german", verdict=Verdict.NOT_APPLICABLE, reason="it is German")]
    page = opened(write_report(record(*cases), tmp_path / "out").parent)
    assert is_on_screen(page.locator("#gaps > summary"))
    page.locator("#gaps > summary").click()
    said = page.locator("#gaps").inner_text()
    assert "closer, for model-0, on templ-pas: the data was not found" in said and "German" not in said
    assert "claimbench run --model=model-0 --claim=closer --dataset=templ-pas" in said
    assert "it is German" in page.locator("#not-applicable").text_content()
    assert not page.locator("#not-applicable .command").count()
    assert all(text.strip() for text in page.locator(".matrix td").all_text_contents())


def test_eight_models_fit_a_desktop_and_a_phone_shows_the_one_that_is_picked(opened, tmp_path):
    many = full_record([f"organization/bert-base-multilingual-{number}" for number in range(8)], layers=(1,))
    folder = write_report(many, tmp_path / "out").parent
    boxes = [each.bounding_box() for each in opened(folder).locator(".answer:visible").all()]
    assert len(boxes) >= 6 * 8 and all(box["x"] + box["width"] <= DESKTOP["width"] for box in boxes)
    page = opened(folder, PHONE)
    choose_in(page, pick="organization/bert-base-multilingual-5")
    links = [each.get_attribute("href") for each in page.locator(".answer:visible").all()]
    assert len(links) == len(boxes) // 8 and all(link.endswith("multilingual-5") for link in links)


@pytest.mark.parametrize(("models", "size"), [(2, PHONE), (8, PHONE), (20, DESKTOP)])
def test_the_focus_stays_in_view(opened, tmp_path, models, size):
    many = full_record([f"model-{number}" for number in range(models)], layers=(1,))
    page = opened(write_report(many, tmp_path / "out").parent, size)
    page.locator(".answer").first.focus()
    uncovered = """() => { const focus = document.activeElement, box = focus.getClientRects()[0];
        return focus.contains(document.elementFromPoint(box.x + 3, box.y + box.height / 2)) }"""
    steps = 45 if size is DESKTOP else 6
    for key in ["Tab"] * steps + ["Shift+Tab"] * steps:
        page.keyboard.press(key)
        assert is_on_screen(page.locator(":focus")) and page.evaluate(uncovered)


def test_a_top_number_has_its_measure_and_threshold(opened, tmp_path):
    assert "accuracy, between 0.4 and 0.6" in opened().locator(".matrix [title=erased]").first.inner_text()
    cases = [case(model=f"model-{n}", accuracy=0.9, checks=(Check("accuracy", 0.7 if n else 0.6),)) for n in range(6)]
    page = opened(write_report(record(*cases), tmp_path / "out").parent)
    assert "accuracy, at least 0.7" in page.locator(".matrix [title=separable]").inner_text()
    page.locator(".answer").first.click()
    assert "wanted at least 0.6" in page.locator("dialog").inner_text()


def test_the_cases_that_decide_an_answer_are_marked(opened, tmp_path):
    cases = [case(layer=layer, accuracy=0.9, checks=(Check("accuracy", 0.7),)) for layer in range(13)]
    one = record(*cases, models={"bert": {"layers": 12}})
    page = opened(write_report(one, tmp_path / "out").parent)
    marked = [layer for layer, text in zip(column(page, "layer"), column(page, "verdict"), strict=True) if "◆" in text]
    assert marked == ["1", "6", "12"] and "Holm's correction" in page.locator("#cases").inner_text()
    choose_in(page, decides="yes")
    assert column(page, "layer") == marked


def test_table_1_has_the_papers_figure_in_the_next_column(opened):
    table = opened().locator("#tables table").first
    columns, row = (
        table.locator("th").all_inner_texts(),
        table.locator("tbody tr").first.locator("td").all_inner_texts(),
    )
    ours = [at for at, name in enumerate(columns) if name.endswith("It-0")]
    assert ours and all(columns[at + 1] == f"{columns[at]} paper" and float(row[at + 1]) == 0.99 for at in ours)
    assert all(0.8 <= float(row[at]) <= 0.98 for at in ours)


def test_a_case_shows_its_worst_items_as_text_and_its_tables(opened, tmp_path):
    def with_scores(*scores):
        items = Items("accuracy", tuple("abcd"), scores, rows=(2, 3, 4, 5), texts={"b": HOSTILE, "c": "It flipped."})
        details = {"tables": [{"title": "Its parts", "columns": ["part", "share"], "rows": [["first", 0.25]]}]}
        return record(case(accuracy=sum(scores) / 4, checks=(Check("accuracy", 0.7),), items=items, details=details))

    old, new = with_scores(1.0, 0.0, 1.0, 1.0), with_scores(1.0, 0.0, 0.5, 1.0)
    page = opened(write_report(new, tmp_path / "out", compare(old, new)).parent)
    page.locator(".opens").click()
    page = opened(tmp_path / "out", view="#" + page.url.partition("#")[2])
    assert page.locator("dialog tbody tr").all_inner_texts() == [
        "accuracy\t0.750\t0.625\t[0.605, 0.645]",
        "It flipped.\t1.000\t0.500\tyes\tline 4",
        f"{HOSTILE}\t0.000\t0.000\t\tline 3",
        "first\t0.250",
    ]


def test_a_case_shows_all_its_wrong_items_on_request(opened, tmp_path):
    items = Items("accuracy", tuple(map(str, range(100))), (0.0,) * 58 + (1.0,) * 42, rows=tuple(range(100)))
    results = record(case(accuracy=0.42, checks=(Check("accuracy", 0.7),), items=items))
    page = opened(write_report(results, tmp_path / "out").parent)
    page.locator(".opens").click()
    rows = page.get_by_role("region", name="58 of 100 items went wrong").locator("tbody tr")
    assert rows.count() == 20
    page.get_by_role("button", name="Show all 58 rows").click()
    assert rows.count() == 58


def test_two_models_are_compared_either_way_round(opened):
    page = opened()
    for first, second in (("bert", HOSTILE), (HOSTILE, "bert")):
        choose_in(page, first=first)
        rows = [row.split("\t")[:3] for row in page.locator("#differences tbody tr").all_inner_texts()]
        expected = between(*choose([RECORD], [first, second]))
        expected.sort(key=lambda each: each.verdict == "cannot tell")
        assert rows == [[each.name, each.verdict, str(each.lead)] for each in expected]
        assert {"cannot tell"} < {each.verdict for each in expected}
